"""Any supported file as a `Scan`, with a record of what was assumed."""

import math
import os
from typing import Any

import numpy as np

from bareface.core.camera import Camera
from bareface.core.errors import InputError
from bareface.core.scan import Assumption, Scan
from bareface.io.formats import measure
from bareface.io.presets import find_preset
from bareface.io.settings import Settings, describe
from bareface.io.source import File, PathLike, naming, open_source
from bareface.io.units import depth_units, point_units


def read_scan(path: PathLike, **options: Any) -> Scan:
    return _read(path, os.fspath(path), **options)


def read_scan_bytes(data: bytes, name: str, **options: Any) -> Scan:
    return _read(data, name, **options)


def _read(
    file: File,
    name: str,
    *,
    intrinsics: Camera | File | None = None,
    camera: str | None = None,
    mm_per_unit: float | None = None,
    mirrored: bool = False,
    landmarks: Any = None,
    color: Any = None,
    mm_per_pixel: float | None = None,
) -> Scan:
    if mm_per_unit is not None and not 0 < mm_per_unit < math.inf:
        raise InputError(f"A unit of {mm_per_unit} mm is not possible; give a positive --mm-per-unit.")
    mirrored = mirrored or (camera is not None and find_preset(camera).mirrored)
    with naming(name):
        source = open_source(file, name)
        measured = measure(source)
        settings = Settings(source, measured, intrinsics, camera, mm_per_unit, mm_per_pixel)
        units = depth_units(measured.depth) if measured.points is None else point_units(measured.points)
        stated = settings.unit()
        unit, origin = stated or (units[0], "a guess")
        assumptions = {
            "format": Assumption(measured.format, "the file"),
            "mm_per_unit": Assumption(unit, origin),
        }
        details: dict[str, Any] = {
            "mirrored": mirrored,
            "mm_per_unit": unit,
            "unit_candidates": () if stated else units,
            "source": name,
            "assumptions": assumptions,
        }
        if measured.points is not None:
            return Scan.from_points(measured.points * unit, measured.triangles, **details)
        if (found := settings.camera()) is None:
            raise InputError("its intrinsics are missing. Give --intrinsics FILE or --camera PRESET.")
        assumptions["intrinsics"] = describe(*found)
        return Scan.from_depth(
            measured.depth * np.float32(unit),
            found[0],
            integer_depth=measured.depth.dtype.kind != "f",
            **details,
        )
