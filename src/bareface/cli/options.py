"""The options that several commands share. Nothing here imports NumPy until a scan is read."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bareface.batch.workers import Workers
from bareface.core.errors import InputError

if TYPE_CHECKING:
    from bareface.core.scan import Scan
    from bareface.io.folders import Listing, ScanFile
    from bareface.io.options import ScanOptions

Command = Callable[..., Any]

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _length(ctx: click.Context, option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("give a positive number.")
    return value


def _path_or_auto(ctx: click.Context, option: click.Parameter, value: str | None) -> Any:
    return value if value in (None, "auto") else EXISTING_PATH.convert(value, option, ctx)


@dataclass(frozen=True)
class ScanReader:
    """The scan options of a command. Call it with a listed file, here or in a worker."""

    intrinsics: Path | None = None
    camera: str | None = None
    mm_per_unit: float | None = None
    mm_per_pixel: float | None = None
    mirrored: bool | None = None
    encoding: str | None = None
    stream: str | None = None
    landmarks: Path | str | None = None  # a file, a folder or "auto"
    color: Path | str | None = None

    def __call__(self, file: "ScanFile") -> "Scan":
        from bareface.io.sequences import read_listed

        return read_listed(file, self.options, self.landmarks, self.color)  # the command's own method finds the unit

    def frames(self, files: Sequence["ScanFile"]) -> Iterable["ScanFile"]:
        """`files`, with each recording replaced by its frames, which are decoded as they are drawn."""
        from bareface.io.recordings.table import is_recording
        from bareface.io.sequences import expanded, is_camera

        if not any(is_recording(file.path) or is_camera(file.path) for file in files):
            return files  # whose number is known, for the progress bar
        return expanded(files, self.options, self.color)

    @property
    def given(self) -> dict[str, Any]:
        """Those that were given, as keywords of `read_scan`."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def options(self) -> "ScanOptions":
        from bareface.io.options import ScanOptions

        return ScanOptions(**{field.name: getattr(self, field.name) for field in fields(ScanOptions)})


def list_scans(inputs: Sequence[Path], read: ScanReader | None = None, *, cameras: bool = False) -> "Listing":
    """The scans and recordings among these files and folders; an error if there is none."""
    from bareface.io.folders import find_scans
    from bareface.io.sequences import is_camera

    if not cameras and any(map(is_camera, inputs)):
        raise InputError("Only track and enroll take a camera; give this command a recording of it.")
    return find_scans(inputs, range_images=read is not None and read.mm_per_pixel is not None).required(inputs)


def _bundle(name: str, kind: type, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """A decorator that adds `options` and passes their values as one dataclass, in the argument `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(*args: Any, **values: Any) -> Any:
            bundle = kind(**{field.name: values.pop(field.name) for field in fields(kind)})
            return command(*args, **values, **{name: bundle})

        result: Command = bundled
        for option in reversed(options):
            result = option(result)
        return result

    return decorate


# A missing input is one failed scan, not bad usage, so that the rest of the batch is done.
inputs_argument = click.argument(
    "inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
scan_options = _bundle(
    "read",
    ScanReader,
    click.option(
        "--intrinsics", type=EXISTING_FILE, help="The camera's focal length and centre: JSON, YAML, XML or text."
    ),
    click.option("--camera", metavar="PRESET", help="A known camera, such as d435, azure-kinect or kinect-v2."),
    click.option("--mm-per-unit", type=float, callback=_length, help="Millimetres in one unit of the file."),
    click.option("--mm-per-pixel", type=float, callback=_length, help="Pixel size of an orthographic image."),
    click.option("--mirrored/--not-mirrored", default=None, help="Whether the scans are mirror images."),
    click.option(
        "--encoding",
        metavar="NAME",
        help="For depth that is not z: radial, disparity, depth16, ros-inverse, swapped or kinect-raw.",
    ),
    click.option("--stream", metavar="NAME", help="Which of a file's several cameras, arrays or streams."),
    click.option(
        "--landmarks",
        metavar="PATH",
        callback=_path_or_auto,
        help="Your own landmarks: a file, a folder of them, or 'auto' for the database's.",
    ),
    click.option(
        "--color",
        "--colour",
        metavar="PATH",
        callback=_path_or_auto,
        help="An aligned colour or infrared picture, a folder of them, or 'auto' for the scan's own.",
    ),
)
worker_options = _bundle(
    "workers",
    Workers,
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(min=0),
        metavar="N",
        default=1,
        callback=lambda ctx, option, jobs: jobs or os.cpu_count() or 1,
        help="Local worker processes; 0 for one a core.  [default: 1]",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
model_option = click.option("--model", type=EXISTING_FILE, help="A model file, in place of the bundled one.")


def method_option(default: str | None = "default") -> Callable[[Command], Command]:
    return click.option(
        "--method",
        metavar="NAME",
        default=default,
        help="default, colombo, alyuz, zohra, or your own as MODULE:OBJECT.",
    )
