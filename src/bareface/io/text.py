"""Numbers and tables in text, as people and spreadsheets save them."""

import csv
import io
import re

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats
from bareface.io.limits import MAX_VERTICES, require_within
from bareface.io.source import parsing

_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
_SEPARATORS = str.maketrans(dict.fromkeys(',;|"[]\N{NO-BREAK SPACE}', " "))
_OTHER_SEPARATOR = re.compile(r'[;|\t]|[\w"] +"?[-+\d]|\d",')
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's #N/A or #DIV/0!
_HEAD = 100_000  # characters from which a file's layout is judged


def decode(data: bytes) -> str:
    """Text with plain line ends."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError("it is not plain text. If it is UTF-16, save it as UTF-8.")
    return text


def with_decimal_points(text: str) -> str:
    """Commas between digits are decimal where something else parts the cells and no point is used."""
    lines = [line for line in text[:_HEAD].splitlines() if re.search(r"\d[,.]\d", line)]
    commas = sum(bool(_OTHER_SEPARATOR.search(line)) and not re.search(r"\d\.\d", line) for line in lines)
    if 2 * commas > len(lines):
        text = re.sub(r",(?<=\d,)(?=\d)", ".", text)
    return text.replace("\N{MINUS SIGN}", "-")


def spaced(text: str) -> str:
    """Text whose cells are set apart by white space alone."""
    return with_decimal_points(text).translate(_SEPARATORS)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def column_name(cell: str) -> str:
    """`x` for `X`, `//X` and `x (mm)`."""
    return re.sub(r"[\W_]|(?<=[\W_])(?:mm|cm|m|px)\b", "", cell.lower())


def read_rows(text: str) -> list[list[str]]:
    """The stripped cells of a small table, without empty rows. The separator is the one most lines have."""
    lines = text.splitlines()
    separator = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    with parsing("a table"):
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


def read_table(text: str) -> tuple[Floats, list[str]]:
    """A table of numbers of any size, and the names in the line above it."""
    require_within(text.count("\n"), MAX_VERTICES + 1000, "lines")
    text = spaced(text)
    start, names = _first_row(text)
    try:
        return np.loadtxt(
            io.BytesIO(_COMMENT.sub("", text[start:]).encode()), ndmin=2, comments=None, encoding="utf-8"
        ), names
    except ValueError:
        raise _bad_row(text, start) from None


def starts_a_table(text: str) -> bool:
    """Whether the first part of a file is a table of numbers."""
    try:
        read_table(text[: text.rfind("\n")])
    except InputError:
        return False
    return True


def _first_row(text: str) -> tuple[int, list[str]]:
    """Where the numbers start, past titles, a header and a count of points."""
    names: list[str] = []
    for line in re.finditer(r".+", text[:_HEAD]):
        cells = _COMMENT.sub("", line[0]).split()
        counts = len(cells) < 3 and all(map(str.isdigit, cells))
        if not counts and 2 * sum(map(is_number, cells)) > max(len(cells), 2):
            return line.start(), names
        if len(words := [column_name(cell) for cell in line[0].split()]) >= 3:
            names = [word for word in words if word not in ("", "mm", "cm", "m")]
    raise InputError("it holds no rows of numbers. Give x y z on each line.")


def _bad_row(text: str, start: int) -> InputError:
    width = 0
    for number, line in enumerate(text[start:].split("\n"), start=text.count("\n", 0, start) + 1):
        cells = _COMMENT.sub("", line).split()
        if cells and not width:
            width = max(len(cells), 3)
        if cells and (len(cells) != width or not all(map(is_number, cells))):
            return InputError(
                f"line {number} reads {' '.join(cells)[:60]!r}, where {width} numbers are expected. "
                "If the file is cut off, copy it again; else correct that line."
            )
    return InputError("its numbers cannot be read. Export it again.")
