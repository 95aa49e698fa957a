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
    from bareface.pipeline.analysis import analyze as analyze
    from bareface.pipeline.analysis import analyze_all as analyze_all
    from bareface.pipeline.face import Face as Face

# Names load on first use, so that `bareface --help` does not wait for NumPy.
_HOMES = {
    "BarefaceError": "core.errors",
    "Face": "pipeline.face",
    "InputError": "core.errors",
    "Intrinsics": "core.camera",
    "Label": "core.rangeface",
    "NoFaceError": "core.errors",
    "Orthographic": "core.camera",
    "Scan": "core.scan",
    "analyze": "pipeline.analysis",
    "analyze_all": "pipeline.analysis",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bareface' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"bareface.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
