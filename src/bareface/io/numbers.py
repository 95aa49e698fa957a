"""Millions of numbers from text. NumPy's own parser takes five times as long as simdjson's."""

import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bareface.core.frames import Bools, Floats, Ints
from bareface.io.text import MICROSOFT_NAN, is_number

try:
    import simdjson
except ImportError:  # it has no wheels for the newest Python
    simdjson = None  # type: ignore[assignment]

Bytes = NDArray[np.uint8]

_BLOCK = 2**18  # bytes, so that each pass over a block finds it in the cache
_SPACE, _NEWLINE = ord(" "), ord("\n")
_local = threading.local()


class Numbers(NamedTuple):
    values: NDArray[Any]
    starts: Ints  # where each one is in the text


def blocks(data: bytes, start: int = 0, at: bytes = b"\n") -> Iterator[Bytes]:
    """The text in pieces that end with `at`."""
    while start < len(data):
        end = data.find(at, start + _BLOCK) + 1 or len(data)
        yield np.frombuffer(data, np.uint8, end - start, start)
        start = end


def parse_numbers(text: Bytes, *, whole: bool = False) -> Numbers:
    """The numbers between white space, as float64 or else int64. Raises ValueError if there is anything else."""
    values, is_start = _parsed(text, whole)
    return Numbers(values, np.flatnonzero(is_start))


def _parsed(text: Bytes, whole: bool = False) -> tuple[NDArray[Any], Bools]:
    """The numbers, and the bytes at which one starts."""
    framed = np.empty(len(text) + 2, np.uint8)
    framed[0], framed[1:-1], framed[-1] = _SPACE, text, _SPACE
    filled = framed > _SPACE
    is_start, kind = filled[1:] > filled[:-1], np.int64 if whole else np.float64
    if not (count := np.count_nonzero(is_start)):
        return np.zeros(0, kind), is_start
    if simdjson is not None:  # as a JSON list, which may not hold `.5`, `+1` or `nan`
        np.maximum(framed[:-1], is_start.view(np.uint8) * np.uint8(ord(",")), out=framed[:-1])
        framed[is_start.argmax()], framed[-1] = ord("["), ord("]")
        with suppress(ValueError, TypeError, RuntimeError):
            values = np.frombuffer(_parser().parse(framed.data).as_buffer(of_type="i" if whole else "d"), kind)
            if len(values) == count:
                return values, is_start
    if b"#" in (plain := text.tobytes()):
        plain = re.sub(MICROSOFT_NAN.encode(), b"nan", plain)
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # before 2.3, NumPy only warns and stops
        if len(values := np.fromstring(plain + b" 0", sep=" ")[:-1]) == count:
            return values.astype(kind), is_start
    word = next((word for word in plain.decode(errors="replace").split() if not is_number(word)), "")
    raise ValueError(f"{word[:40]!r} is not a number")


def counts_by_line(starts: Ints, ends: Ints) -> Ints:
    """How many of the numbers at `starts` are on each of the lines that end at `ends`."""
    width, left = divmod(len(starts), max(len(ends), 1))
    if (
        width
        and not left
        and len(ends)
        and (starts[width - 1 :: width] < ends).all()
        and (starts[width::width] > ends[:-1]).all()
    ):
        return np.full(len(ends), width)  # the usual case, which needs no search
    return np.diff(np.searchsorted(starts, ends), prepend=0)


def _parser() -> Any:
    """One for each thread, since it keeps its buffers."""
    if not hasattr(_local, "parser"):
        _local.parser = simdjson.Parser()
    return _local.parser


def all_numbers(data: bytes, start: int = 0) -> Floats:
    return np.concatenate([np.zeros(0), *(_parsed(block)[0] for block in blocks(data, start, b" "))])


def rows_of_numbers(data: bytes, start: int, width: int) -> Floats:
    """(lines, `width`), leaving out empty lines. Raises ValueError if a line holds anything else."""
    parts = [np.zeros((0, width))]
    for block in blocks(data, start):
        values, starts = parse_numbers(block)
        is_end = block == _NEWLINE
        # Usually each line starts with its first number, and then they need not be counted.
        if len(starts) != width * np.count_nonzero(is_end) or not (
            is_end[-1] and is_end[starts[width::width] - 1].all()
        ):
            counts = counts_by_line(starts, np.append(np.flatnonzero(is_end), len(block)))
            if ((counts != width) & (counts != 0)).any():
                raise ValueError(f"a line does not hold {width} numbers")
        parts.append(values.reshape(-1, width))
    return np.concatenate(parts)
