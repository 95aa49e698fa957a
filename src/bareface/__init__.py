"""Find, uncover, restore and recognise partly covered faces in 3D scans and depth frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bareface.core.camera import Intrinsics as Intrinsics
    from bareface.core.camera import Orthographic as Orthographic
    from bareface.core.errors import BarefaceError as BarefaceError
    from bareface.core.errors import InputError as InputError
    from bareface.core.errors import NoFaceError as NoFaceError
    from bareface.core.rangeface import Label as Label
    from bareface.core.scan import Scan as Scan
    from bareface.gallery.errors import GalleryError as GalleryError
    from bareface.gallery.errors import RefusedError as RefusedError
    from bareface.gallery.errors import UnknownNameError as UnknownNameError
    from bareface.match.decision import Identification as Identification
    from bareface.match.decision import Verification as Verification
    from bareface.pipeline.analysis import analyze as analyze
    from bareface.pipeline.analysis import analyze_all as analyze_all
    from bareface.pipeline.calibration import calibrate_gallery as calibrate_gallery
    from bareface.pipeline.cleaning import clean as clean
    from bareface.pipeline.face import Face as Face
    from bareface.pipeline.gallery import Gallery as Gallery
    from bareface.pipeline.method import load_method as load_method
    from bareface.pipeline.simulation import load_simulator as load_simulator
    from bareface.pipeline.tracker import Tracked as Tracked
    from bareface.pipeline.tracker import Tracker as Tracker
    from bareface.pipeline.units import read_scan as read_scan
    from bareface.report.save import save_face as save_face

# Names load on first use, so that `bareface --help` does not wait for NumPy.
_HOMES = {
    "BarefaceError": "core.errors",
    "Face": "pipeline.face",
    "Gallery": "pipeline.gallery",
    "GalleryError": "gallery.errors",
    "Identification": "match.decision",
    "InputError": "core.errors",
    "Intrinsics": "core.camera",
    "Label": "core.rangeface",
    "NoFaceError": "core.errors",
    "Orthographic": "core.camera",
    "RefusedError": "gallery.errors",
    "Scan": "core.scan",
    "Tracked": "pipeline.tracker",
    "Tracker": "pipeline.tracker",
    "UnknownNameError": "gallery.errors",
    "Verification": "match.decision",
    "analyze": "pipeline.analysis",
    "analyze_all": "pipeline.analysis",
    "calibrate_gallery": "pipeline.calibration",
    "clean": "pipeline.cleaning",
    "load_method": "pipeline.method",
    "load_simulator": "pipeline.simulation",
    "read_scan": "pipeline.units",
    "save_face": "report.save",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bareface' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bareface.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
