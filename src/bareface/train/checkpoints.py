"""Results of training steps, kept so that an interrupted run goes on where it stopped."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, **arrays)
    partial.replace(path)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def kept(path: Path, make: Callable[[], Mapping[str, Any]]) -> Path:
    """`path`, after writing the arrays of `make` to it unless an earlier run did."""
    if not path.exists():
        save_arrays(path, make())
    return path


def concatenate(paths: list[Path], prefix: str) -> dict[str, NDArray[Any]]:
    """The arrays of all files whose names start with `prefix`, joined without holding any of them twice."""
    pieces: dict[str, list[NDArray[Any]]] = {}
    for path in paths:
        with np.load(path, allow_pickle=False) as archive:
            for name in archive:
                if name.startswith(prefix):
                    pieces.setdefault(name, []).append(archive[name])
    joined = {}
    for name, arrays in pieces.items():
        end = sum(map(len, arrays))
        joined[name] = np.empty((end, *arrays[0].shape[1:]), dtype=arrays[0].dtype)
        while arrays:
            last = arrays.pop()
            joined[name][end - len(last) : end], end = last, end - len(last)
    return joined
