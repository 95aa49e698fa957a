"""`bareface train`"""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from bareface.batch.workers import Workers
from bareface.cli.options import (
    EXISTING_PATH,
    ScanReader,
    list_scans,
    method_option,
    model_option,
    scan_options,
    worker_options,
)
from bareface.cli.tally import Tally, map_scans, say
from bareface.core.errors import InputError


@click.command()
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The model file to write."
)
@click.option("--sources", type=EXISTING_PATH, help="The material that the model card lists: rebuild the whole model.")
@click.option(
    "--scans", type=EXISTING_PATH, help="Your own bare faces, as a folder or a manifest, to fit the model to."
)
@click.option(
    "--work", type=click.Path(file_okay=False, path_type=Path), help="For checkpoints.  [default: OUTPUT.work]"
)
@click.option(
    "--size",
    type=click.FloatRange(0, 20, min_open=True),
    default=1.0,
    help="Scale the data and the steps.  [default: 1]",
)
@click.option("--leave-out", metavar="NAME", multiple=True, help="A kind of occluder, ict, makehuman or a real person.")
@click.option("--seed", type=click.IntRange(0, 99), default=0, show_default=True, help="Of scenes and weights.")
@method_option()
@model_option
@scan_options
@worker_options
def train(
    output: Path,
    sources: Path | None,
    scans: Path | None,
    work: Path | None,
    size: float,
    leave_out: tuple[str, ...],
    seed: int,
    method: str,
    model: Path | None,
    read: ScanReader,
    workers: Workers,
) -> None:
    """Make a model file, for other commands' --model. An interrupted run resumes when run again."""
    from bareface.core.scan import Scan
    from bareface.model.file import load_model
    from bareface.train import building
    from bareface.train.recipe import Recipe

    if not output.absolute().parent.is_dir():
        raise InputError(f"{output}: its folder does not exist; create it first.")
    if output.exists():
        try:
            load_model(output)
        except InputError:
            raise InputError(f"{output}: this file exists and is not a model; give another name.") from None
    tally = Tally()

    def readable(listing: Path) -> Iterator[Scan]:
        if listing.suffix.lower() in (".csv", ".tsv", ".txt"):
            load, files = _training_rows(listing, read)
        else:
            load, files = read, read.frames(list_scans([listing], read).scans)
        for result in map_scans(load, files, workers):
            if isinstance(result, Scan):
                yield result
            else:
                tally.add(result)

    own = None if scans is None else readable(scans)
    if method != "default":
        building.build_method(method, own, output, model, sources=sources, seed=seed)
    elif own is not None and sources is None:
        building.build_from_scans(own, output, model)
    elif sources is not None and own is None:
        recipe = Recipe(
            sources,
            work or output.with_name(f"{output.name}.work"),
            seed,
            size,
            (*Recipe.leave_out, *leave_out),
            workers,
        )
        building.build_from_sources(recipe, output)
    else:
        raise InputError("Give either --sources, to rebuild the model, or --scans, to fit its face space to your own.")
    say(f"Wrote {output}; use it with --model.", err=True)
    raise click.exceptions.Exit(tally.exit_status)


def _training_rows(manifest: Path, read: ScanReader) -> tuple[Callable[..., Any], Iterable[Any]]:
    """The files of a manifest to learn from, and what reads each with its row's own camera and marks."""
    from bareface.datasets.manifest import read_manifest
    from bareface.io.folders import ScanFile

    bare = read_manifest(manifest, read.given).bare_training_scans()
    records = {ScanFile(record.path, Path(record.name)): record for record in bare if record.path}
    return lambda file: records[file].load().scan, list(records)
