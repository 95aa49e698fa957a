"""Reading a scan with its unit settled."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from bareface.core.errors import NoFaceError
from bareface.core.scan import Scan
from bareface.io import read
from bareface.pipeline.analysis import analyze


def settle_unit(scan: Scan) -> Scan:
    """`scan` in the unit that gives its face a human size; unchanged if the unit was stated or there is no face."""
    with suppress(NoFaceError):
        return analyze(scan).scan if scan.unit_candidates else scan
    return scan


def read_scan(path: str | Path, **options: Any) -> Scan:
    """Read a depth image, mesh or cloud, in millimetres and in its own axes.

    The options are `intrinsics`, `camera`, `mm_per_unit`, `mm_per_pixel`, `mirrored`, `landmarks` and `color`,
    as on the command line. If nothing states the unit, the size of the head settles it, at the cost of one analysis.
    """
    return settle_unit(read.read_scan(path, **options))
