"""`bareface simulate`"""

from functools import partial
from operator import length_hint
from pathlib import Path
from typing import Any

import click

from bareface.batch.workers import Workers
from bareface.cli.options import EXISTING_PATH, ScanReader, list_scans, model_option, scan_options, worker_options
from bareface.cli.tally import Tally, counted, say

_COUNT = click.IntRange(0, 500_000)


@click.command()
@click.option(
    "-o", "--output", "folder", type=click.Path(file_okay=False, path_type=Path), required=True, help="A new folder."
)
@click.option("--people", type=_COUNT, default=10, show_default=True, help="How many to simulate.")
@click.option("--enrolments", type=_COUNT, default=2, show_default=True, help="Bare scans of each person.")
@click.option("--probes", type=_COUNT, default=4, show_default=True, help="Scans to recognise, for each person.")
@click.option("--empty", type=_COUNT, default=0, help="Scenes with nobody in them.")
@click.option(
    "--sensor",
    default="structured_light",
    show_default=True,
    help="Or laser, time_of_flight, stereo, coded_light, phone, fused.",
)
@click.option(
    "--occluder", "occluders", metavar="KIND", multiple=True, help="hand, mask, none, hat+scarf...  [default: all]"
)
@click.option("--mesh", "meshes", type=EXISTING_PATH, multiple=True, help="Your own occluders: the kind 'mesh'.")
@click.option(
    "--distance",
    "distance_mm",
    metavar="MM",
    type=click.FloatRange(200, 2500),
    help="From the camera.  [default: as the sensor is used]",
)
@click.option("--picture", is_flag=True, help="Also write aligned grey pictures.")
@click.option("--bystanders", is_flag=True, help="Put a second person in each probe.")
@click.option("--video", is_flag=True, help="Film each person as they are enrolled and as they walk up to a door.")
@click.option("--scans", type=EXISTING_PATH, help="Cover these bare scans of yours in place of simulated people.")
@click.option(
    "--sources", type=EXISTING_PATH, help="The model's training material, for finer heads and more occluders."
)
@click.option(
    "--seed", type=click.IntRange(0, 999), default=0, show_default=True, help="The same gives the same files."
)
@scan_options
@model_option
@worker_options
def simulate(
    people: int, empty: int, video: bool, scans: Path | None, read: ScanReader, workers: Workers, **settings: Any
) -> None:
    """Render covered faces, with their true masks and bare faces."""
    from bareface.simulate.sets import SimulatedSet

    made, entries, tally = SimulatedSet(**settings), [], Tally()
    made.check()
    if video and (scans or made.picture or made.bystanders):
        raise click.UsageError("--video goes with none of --scans, --picture and --bystanders.")
    if video:
        results = workers.map(made.write_videos, range(-1, people), unit="person")
    elif scans is None:
        results = workers.map(made.write_person, range(people), unit="person")
    else:
        files = read.frames(list_scans([scans], read).scans)
        results = workers.map(
            partial(_cover, made, read), enumerate(files), unit="scan", total=length_hint(files) or None
        )
    for result in results:
        if isinstance(result, list):
            entries += result
        else:
            tally.add(result)
    list(workers.map(made.write_empty, range(0 if scans else empty), unit="scene"))
    made.finish(entries, own_scans=scans is not None)
    say(f"Wrote {counted(len(entries), 'simulated scan')} and their truth to {made.folder}.", err=True)
    raise click.exceptions.Exit(tally.exit_status)


def _cover(made: Any, read: ScanReader, numbered: Any) -> Any:
    from bareface.core.errors import BarefaceError
    from bareface.output.failure import failure_report

    try:
        return made.write_covered(read, numbered)
    except BarefaceError as error:
        return failure_report(numbered[1].path, error)
