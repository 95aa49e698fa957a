"""The default method's template: its named parts, and the flat array in which a gallery stores them."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from bareface.core.errors import InputError
from bareface.core.frames import Floats
from bareface.facespace.space import GRID
from bareface.match.evidence import IDENTITY, SIZE, Evidence

_LOWER = np.ravel_multi_index(np.tril_indices(SIZE), (SIZE, SIZE))
_COARSENESS, _PULL = 0, slice(1, 1 + SIZE)
_PRECISION = slice(_PULL.stop, _PULL.stop + len(_LOWER))
_PATTERN = slice(_PRECISION.stop, _PRECISION.stop + GRID.rows * GRID.cols)
_JITTER = 1e-3 * IDENTITY  # gives a scan that shows nothing a Cholesky factor too


class Template(NamedTuple):
    shape: Evidence
    pattern: Floats | None = None  # of the skin, if the scan had a picture
    coarseness: float = 0.0  # of the camera's noise; see `match.error`

    def packed(self) -> Floats:
        """The precision goes as its Cholesky factor, which half precision cannot make indefinite."""
        factor = lapack.dpotrf(self.shape.precision + _JITTER, lower=1, overwrite_a=1)[0]
        parts = [np.array([self.coarseness]), blas.dtrsv(factor, self.shape.pull, lower=1), factor.take(_LOWER)]
        parts += [] if self.pattern is None else [self.pattern]
        return np.concatenate(parts, dtype=np.float16).astype(np.float32)

    @classmethod
    def unpack(cls, flat: Floats) -> "Template":
        if len(flat) not in (_PRECISION.stop, _PATTERN.stop):
            raise InputError(f"A template of {len(flat)} numbers is not the default method's; use its own matcher.")
        factor = lapack.dtpttr(SIZE, flat[_PRECISION])[0].T
        pattern = flat[_PATTERN] if len(flat) == _PATTERN.stop else None
        return cls(Evidence(factor @ factor.T, factor @ flat[_PULL]), pattern, float(flat[_COARSENESS]))


class Pooled(NamedTuple):
    """Several templates of one person."""

    shape: Evidence
    patterns: list[Floats]
    coarseness: list[float]

    @classmethod
    def of(cls, flats: Sequence[Floats]) -> "Pooled":
        return cls.of_templates([Template.unpack(flat) for flat in flats])

    @classmethod
    def of_templates(cls, templates: Sequence[Template]) -> "Pooled":
        patterns = [each.pattern for each in templates if each.pattern is not None]
        shape = reduce(add, (each.shape for each in templates))
        return cls(shape, patterns, [each.coarseness for each in templates])
