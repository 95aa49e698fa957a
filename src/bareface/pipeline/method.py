"""Finding a method by its name: one of ours, an installed package's, or `module:object`."""

import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from bareface.core.errors import InputError
from bareface.core.threads import one_thread
from bareface.model.file import Model, load_model
from bareface.pipeline import default
from bareface.pipeline.contract import Method
from bareface.pipeline.finding import Finder

ENTRY_POINTS = "bareface.methods"


# The papers' code is imported on first use, which keeps it out of every other command's start.
def _colombo(model: Model) -> Method:
    from bareface.pipeline import colombo

    return colombo.build(model, _build("default", model))


def _alyuz(model: Model) -> Method:
    from bareface.pipeline import alyuz

    return alyuz.build(model, _build("default", model))


def _zohra(model: Model) -> Method:
    from bareface.pipeline import zohra

    return zohra.build(model, _build("default", model))


_BUILDERS: dict[str, Callable[[Model], Method]] = {
    "default": default.build,
    "colombo": _colombo,
    "alyuz": _alyuz,
    "zohra": _zohra,
}
METHODS = tuple(_BUILDERS)


def load_method(name: str = "default", model: str | Path | None = None) -> Method:
    """A method with the trained parts of the file `model`, or the bundled ones. Safe to share between threads.

    `name` is one of bareface's own, an entry point in the group `bareface.methods`, or `module:object`.
    """
    if name in _BUILDERS:
        return _build(name, load_model(model))
    method = _outside(name)
    if model is not None and Path(model).absolute() != method.model:
        raise InputError(f"The method {name} brings its own trained parts; leave the model out.")
    return method


def bundled_finder() -> Finder:
    """The very one that the default method uses, which so finds what it has already seen."""
    return cast(Finder, cast(default.Default, load_method()).locate)


@lru_cache(maxsize=8)
@one_thread  # sums in another order would give the library other scores than the command
def _build(name: str, model: Model) -> Method:
    return _BUILDERS[name](model)


@lru_cache(maxsize=8)
def _outside(name: str) -> Method:
    from importlib.metadata import entry_points

    offered = {each.name: each.value for each in entry_points(group=ENTRY_POINTS)}
    if ":" not in name and name not in offered:
        choices = ", ".join([*METHODS, *offered])
        raise InputError(f"There is no method {name!r}; choose one of {choices}, or give module:object.")
    found = resolve(offered.get(name, name), installed=name in offered)
    if isinstance(found, type) and issubclass(found, Method):
        try:
            found = found()
        except TypeError as error:
            raise InputError(
                f"The method {name} cannot be made ({error}); complete it, or name an instance."
            ) from error
    if not isinstance(found, Method) or not all(isinstance(getattr(found, key, 0), str) for key in ("name", "version")):
        raise InputError(
            f"{name} is not a method; give a `bareface.FeatureMethod`, or a `bareface.Method` that has a name "
            "and a version."
        )
    return found


def resolve(reference: str, *, installed: bool = False) -> Any:
    """The object `module:name`, from an installed module or, unless it is `installed`, one in the working folder."""
    if not installed and str(Path.cwd()) not in sys.path:  # an installed command does not look in the working folder
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(reference)
    except Exception as error:
        raise InputError(
            f"{reference} cannot be loaded ({type(error).__name__}: {error}); "
            "give module:object, for a module in this folder or an installed one."
        ) from error
