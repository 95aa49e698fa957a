"""Numbers in text, as people and spreadsheets save them."""

import io
import re

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats

NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_NUMBER = re.compile(NUMBER, re.IGNORECASE | re.ASCII)
_SEPARATORS = str.maketrans(dict.fromkeys(',;|"[]()\N{NO-BREAK SPACE}', " "))
_DECIMAL_COMMA = re.compile(r"\d,\d")
_OTHER_SEPARATOR = re.compile(r'[;|]|\d"?[ \t]+"?[-+\d]|\d",')
_LONGEST_HEADER = 100  # lines


def decode(data: bytes) -> str:
    """Text with plain line ends."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError("it is not plain text. If it is UTF-16, save it as UTF-8.")
    return text


def spaced(text: str) -> str:
    """Text whose cells are set apart by spaces. Commas are decimal where something else parts the cells."""
    sample = [line for line in text[:20_000].splitlines() if _DECIMAL_COMMA.search(line)]
    numeric = [line for line in sample if len(numbers_in(line.translate(_SEPARATORS))) > 1]
    decimal = sum(bool(_OTHER_SEPARATOR.search(line)) and not re.search(r"\d\.\d", line) for line in numeric)
    if 2 * decimal > len(numeric):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    return text.translate(_SEPARATORS).replace("\N{MINUS SIGN}", "-")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def numbers_in(line: str) -> list[float]:
    return [float(cell) for cell in line.split() if is_number(cell)]
