"""Which reader takes which suffix. A reader is imported when its first file is met."""

from importlib import import_module

from bareface.core.errors import InputError
from bareface.io.measured import Measured
from bareface.io.source import Source

IMAGES = (".png", ".tif", ".tiff", ".pgm", ".bmp", ".jpg", ".jpeg", ".ppm", ".webp")
MESHES = (".ply", ".obj", ".stl", ".glb")
READERS = {
    **dict.fromkeys(IMAGES, ("images", "read_depth_image")),
    **dict.fromkeys(MESHES, ("mesh", "read_mesh")),
}


def measure(source: Source) -> Measured:
    if source.suffix not in READERS:
        known = " ".join(suffix for suffix in READERS if suffix not in IMAGES[4:])
        raise InputError(f"its suffix is not that of a known format. Give one of {known}.")
    module, function = READERS[source.suffix]
    measured: Measured = getattr(import_module(f"bareface.io.{module}"), function)(source)
    return measured
