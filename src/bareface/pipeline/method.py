"""What every method provides, and the table of methods."""

from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Protocol

from bareface.core.errors import InputError
from bareface.core.frames import Bools, Floats
from bareface.core.matching import Enrolled, Matcher
from bareface.core.scan import Scan
from bareface.model.file import Model, load_model
from bareface.pipeline.face import Face

# Each is a module beside this one, with `build(model: Model) -> Method`.
METHODS = ("default", "colombo", "alyuz", "zohra")


class Method(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str:
        """Changes whenever templates made before can no longer be compared with new ones."""

    def analyze(self, scan: Scan, *, max_faces: int = 1, occluded: Bools | None = None) -> list[Face]:
        """The nearest `max_faces` faces, nearest first, or NoFaceError.

        `occluded`, of the scan's shape, replaces the detected occlusion.
        """

    def key(self, templates: Sequence[Floats]) -> Floats:
        """A short float32 summary of one person, of a fixed size that may be 0."""

    def matcher(self, enrolled: Enrolled) -> Matcher:
        """Built anew whenever the gallery changes."""


def load_method(name: str = "default", model: str | Path | None = None) -> Method:
    """A method with the trained parts of the file `model`, or the bundled ones. Safe to share between threads."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}; choose one of {', '.join(METHODS)}.")
    return _build(name, load_model(model))


@lru_cache(maxsize=8)
def _build(name: str, model: Model) -> Method:
    return import_module(f"bareface.pipeline.{name}").build(model)
