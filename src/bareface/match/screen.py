"""The first pass of a search, over everybody's key."""

import itertools
import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Floats, Ints
from bareface.core.network import open_session
from bareface.match.evidence import SIZE, Evidence, KeyForm

_SAMPLED = 1500  # people, for the middle of the keys and their spread
# The keys that suit a probe best are like keys that have been drawn toward it by this share of its evidence: all of
# it for its owner, and less for the best of many strangers.
_DRAWN = 0.5
# Bytes are read seven times as fast as floats. Making them pays only for so many people, and so many searches of
# them before the gallery changes.
_BYTES_FROM_PEOPLE, _BYTES_FROM_SEARCH = 10_000, 16
_ROWS_AT_ONCE = 1024  # which stay in the processor's cache
_HALF = 64  # a direction has seven bits, since AVX2 adds pairs of products in sixteen


class Screened(NamedTuple):
    people: Ints
    ratios: Floats  # by the probe's own `KeyForm`
    aims: Floats  # how nearly each key points the probe's way, whatever its length


class Screen:
    """A probe's `KeyForm` is stood in for by one that is equally curved every way, and so takes one product a key."""

    def __init__(self, keys: Floats) -> None:
        some = keys[:: math.ceil(len(keys) / _SAMPLED)]
        self._keys, self._middle = keys, some.mean(axis=0)
        self._variance = float(np.mean((some - self._middle) ** 2)) + 1e-3
        squares = np.einsum("ij,ij->i", keys, keys) - keys @ (2 * self._middle) + self._middle @ self._middle
        self._squares = squares.clip(1e-6)  # of each key's distance from the middle
        self._searches = itertools.count()

    def best(self, form: KeyForm, count: int) -> Screened:
        step = _DRAWN * self._variance
        drawn = Evidence(form.curvature, form.slope - form.curvature @ self._middle).softened(step)
        bend, way = float(drawn.precision.trace()) / SIZE, drawn.pull.astype(np.float32)
        ratios = self._products(way * (1 + bend * step))
        ratios -= np.float32(bend / 2) * self._squares
        people = highest(ratios, count)
        keys = self._keys.take(people, axis=0)
        return Screened(people, form.ratios(keys), (keys @ way - self._middle @ way) / np.sqrt(self._squares[people]))

    def _products(self, direction: Floats) -> Floats:
        if len(self._keys) < _BYTES_FROM_PEOPLE or next(self._searches) < _BYTES_FROM_SEARCH:
            return self._keys @ direction
        columns, steps, offsets = self._bytes
        direction = direction * steps
        unit = float(np.abs(direction).max()) / (_HALF - 1) or 1.0
        row = (np.rint(direction / unit) + _HALF).astype(np.uint8)
        products = _byte_product().run(None, {"a": row[None], "b": columns})[0][0]
        return (products - offsets).astype(np.float32) * np.float32(unit)

    @cached_property
    def _bytes(self) -> tuple[NDArray[np.int8], Floats, NDArray[np.int32]]:
        """The keys as columns; what one step of each row is; and what `_HALF` adds to each product."""
        keys, columns = self._keys, np.empty(self._keys.shape[::-1], np.int8)
        steps = np.maximum(np.maximum(keys.max(axis=0), -keys.min(axis=0)), 1e-6) / 127
        for start in range(0, len(keys), _ROWS_AT_ONCE):
            columns[:, start : start + _ROWS_AT_ONCE] = np.rint(keys[start : start + _ROWS_AT_ONCE] / steps).T
        return columns, steps, _HALF * columns.sum(axis=0, dtype=np.int32)


def highest(values: Floats, count: int) -> Ints:
    """The places of the `count` highest values, in no order."""
    return np.argpartition(values, -count)[-count:] if count < len(values) else np.arange(len(values))


@cache
def _byte_product() -> Any:
    """NumPy has no quick product of bytes. This is the ONNX file of `c = MatMulInteger(a, b)`, field by field."""

    def field(number: int, *parts: bytes) -> bytes:
        return bytes([8 * number + 2, sum(map(len, parts))]) + b"".join(parts)

    def tensor(name: bytes, kind: int) -> bytes:
        return field(1, name) + field(2, field(1, bytes([8, kind])))

    uint8, int8, int32, format_8, operators_13 = 2, 3, 6, bytes([8, 8]), field(8, bytes([16, 13]))
    node = field(1, field(1, b"a"), field(1, b"b"), field(2, b"c"), field(4, b"MatMulInteger"))
    ends = field(11, tensor(b"a", uint8)), field(11, tensor(b"b", int8)), field(12, tensor(b"c", int32))
    return open_session(format_8 + field(7, node, field(2, b"product"), *ends) + operators_13)
