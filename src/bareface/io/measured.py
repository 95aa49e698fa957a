"""What a format's reader hands on: the file's own numbers, and whatever the format says about them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bareface.core.camera import Camera
from bareface.core.frames import Floats, Ints
from bareface.core.scan import Assumption

Picture: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Measured:
    """Either `depth` or `points` is set, in the file's unit."""

    format: str
    depth: NDArray[Any] | None = None  # (rows, cols)
    points: Floats | None = None  # (n, 3) or (rows, cols, 3)
    triangles: Ints | None = None
    mm_per_unit: float | None = None  # if the format fixes it
    axes: Assumption | None = None
    camera: Camera | None = None  # if the format implies one
    metric: bool = True  # False if the values cannot be turned into millimetres
    sidecar: Path | None = None  # the format's own file of intrinsics
    picture_file: Path | None = None  # where the format keeps the picture
    colours: Callable[[], Picture | None] | None = None  # those inside the file, one a sample
    uv: Callable[[], Floats | None] | None = (
        None  # each sample's place in a picture, from the top left, 0 to 1
    )

    @property
    def shape(self) -> tuple[int, ...]:
        if self.depth is not None:
            return self.depth.shape
        assert self.points is not None
        return self.points.shape[:-1]
