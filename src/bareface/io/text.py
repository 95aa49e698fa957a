"""Text, and the numbers in it, as people and spreadsheets write them."""

import io
import re
from collections.abc import Iterable
from typing import Literal

from bareface.core.errors import InputError

Commas = Literal["decimal", "thousands", "unknown"]

_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE | re.ASCII)
# What Microsoft's C prints for NaN and infinity: 1.#QNAN, -1.#IND00, 1.#INF, rounded as in 1.#J, and lately -nan(ind).
MICROSOFT_NAN = r"[-+]?(?:1[.,]#[\w$+]*|nan\(\w*\))"
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+),\d+(?:e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?", re.ASCII)
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:[ '\u2019\xa0\u202f]\d{3})+(?:[.,]\d+)?")
# Either a fraction or thousands. With three digits in front it would be 100,000 or more, which nothing here is.
_EITHER = re.compile(r"[-+]?[1-9]\d?[.,]\d{3}", re.ASCII)


def decode(data: bytes) -> str:
    """Text with plain line ends."""
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise InputError("it is not plain text. If it is UTF-16, save it as UTF-8.")
    return text


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_numeral(cell: str) -> bool:
    """Whether it is a number in anybody's spelling."""
    cell = _respelt(cell)
    return is_number(cell) or any(each.fullmatch(cell) for each in (_DECIMAL_COMMA, _THOUSANDS))


def use_of_commas(cells: Iterable[str]) -> Commas:
    """What the commas in these numbers are, if any one of them leaves no doubt."""
    numerals = [cell for cell in map(_respelt, cells) if is_numeral(cell)]
    with_commas = [cell for cell in numerals if "," in cell]
    clear = [cell for cell in with_commas if not _EITHER.fullmatch(cell)]
    if any(map(_DECIMAL_COMMA.fullmatch, clear)) or (not clear and len(with_commas) == len(numerals) > 2):
        return "decimal"
    return "thousands" if clear else "unknown"


def plain_number(cell: str, commas: Commas = "unknown") -> str:
    """A number as Python spells it, and anything else as it is."""
    number = _respelt(cell)
    if _EITHER.fullmatch(number) and commas == ("unknown" if "," in number else "decimal"):
        raise ambiguous(number)
    if commas == "decimal" and _DECIMAL_COMMA.fullmatch(number):
        return number.replace(".", "").replace(",", ".")
    if _THOUSANDS.fullmatch(number):
        return number.replace(",", "")
    return number if is_number(number) else cell


def ambiguous(number: str) -> InputError:
    whole, fraction = re.split("[.,]", number)
    return InputError(
        f"{number!r} is ambiguous: it may be {whole}{fraction} or {whole}.{fraction}",
        "ambiguous_number",
        "write numbers without thousands separators, and with a decimal point",
    )


def words_of(text: str) -> list[list[str]]:
    """The words and plain numbers of each line of free text, such as `fx = 580,5; size: [640, 480]`."""
    text = re.sub(r"\[[^\[\]\n.]*\]", lambda list_: list_[0].replace(",", " "), text)
    text = re.sub(r"(?<=\d)[\xa0\u202f](?=\d{3}(?!\d))", "", text)  # between thousands
    # Brackets stay around a single number, which to an accountant is negative.
    lines = [re.findall(r"\([\d.]+\)|[^\s:=;|\"\[\]()]+", line) for line in text.splitlines()]
    lines = [[part for word in line for part in _at_commas(word.strip(","))] for line in lines]
    commas = use_of_commas(word for line in lines for word in line)
    return [[plain_number(word, commas) for word in line] for line in lines]


def column_name(cell: str) -> str:
    """`x` for `X`, `//X` and `x (mm)`."""
    return re.sub(r"[\W_]|(?<=[\W_])(?:mm|cm|m|px)\b", "", cell.lower())


def _at_commas(word: str) -> list[str]:
    return [word] if word.count(",") == 1 and is_numeral(word) else [part for part in word.split(",") if part]


def _respelt(cell: str) -> str:
    cell = cell.replace("\N{MINUS SIGN}", "-").strip()
    if re.fullmatch(MICROSOFT_NAN, cell):
        return "nan"
    return re.sub(r"[^\d.,+-]", "", cell) if _SPACED_THOUSANDS.fullmatch(cell) else cell
