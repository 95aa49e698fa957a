"""A CSV file that lists scans, for any other database or a user's own captures."""

import csv
import io
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from bareface.core.errors import InputError
from bareface.datasets.records import NEUTRAL, Dataset, OnDisk, ReadOptions, Record
from bareface.io.folders import ScanFile
from bareface.io.source import naming, open_source, parsing
from bareface.io.text import column_name, decode

MAX_MANIFEST_BYTES = 256 * 2**20

# Our name for a column, then the other names that it is known by. Ours wins where both are present.
_COLUMNS = {
    "path": ("file", "filename", "filepath", "scan"),
    "subject": ("person", "subjectid", "personid", "identity", "name"),
    "role": ("split", "set"),
    "occluder": ("occlusion",),
    "condition": (),
    "sitting": ("session",),
    "colour": ("color", "picture"),
    "mask": (),
    "landmarks": (),
    "intrinsics": (),
}
_ROLES: dict[str, Literal["gallery", "probe", ""]] = {
    **dict.fromkeys(("gallery", "enrol", "enroll", "reference", "train"), "gallery"),
    **dict.fromkeys(("probe", "probes", "query", "test"), "probe"),
    "": "",
}
_NOTHING = {"", "none", "no", "n/a", "na", "null", "nan", "-", "0", "false", "clear", "free"}
_HEADER_WITHIN = 100  # rows


def read_manifest(path: Path, options: ReadOptions) -> Dataset:
    """One row a scan, with at least `path` and `subject`. Paths start from the manifest's folder."""
    records: list[Record] = []
    lines: dict[Path, int] = {}
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    marked = bool(options.get("landmarks"))
    with naming(path):
        for line, row in _rows(decode(open_source(path, limit=MAX_MANIFEST_BYTES).data)):
            with naming(f"line {line}"):
                if not row["path"] or not row["subject"]:
                    raise InputError("it lacks a path or a subject. Give both on every row.")
                file = _beside(path, row["path"])
                if (first := lines.setdefault(file.resolve(), line)) != line:
                    raise InputError(f"{row['path']} is already on line {first}. List each scan once.")
                # Labels that differ only in letter case or spacing are one label, spelt as it first was.
                labels = {key: spellings[key].setdefault(_folded(text), text) for key, text in row.items()}
                records.append(_record(path, row, labels, options))
                marked |= _folded(row.get("landmarks", "")) not in _NOTHING
        if not records:
            raise InputError("it lists no scans. Add a row for each.")
        if len({bool(record.role) for record in records}) > 1:
            line = next(line for line, record in zip(lines.values(), records, strict=True) if not record.role)
            raise InputError(f"line {line} has no role. Give gallery or probe on every row, or on none.")
    return Dataset(path.name, "manifest", records, "user" if marked else "")


def _record(manifest: Path, row: dict[str, str], labels: dict[str, str], options: ReadOptions) -> Record:
    role, occluder, condition = (_folded(row.get(key, "")) for key in ("role", "occluder", "condition"))
    if role not in _ROLES:
        raise InputError(f"{row['role']!r} is not a role. Give gallery or probe.")
    colour, mask, landmarks, intrinsics = (
        None if _folded(row.get(key, "")) in _NOTHING else _beside(manifest, row[key])
        for key in ("colour", "mask", "landmarks", "intrinsics")
    )
    own: ReadOptions = {
        "color": colour or options.get("color"),
        "landmarks": landmarks or options.get("landmarks"),
        "intrinsics": intrinsics or options.get("intrinsics"),
    }
    file, relative = _beside(manifest, row["path"]), Path(row["path"].replace("\\", "/"))
    return Record(
        name=relative.as_posix(),
        person=labels["subject"],
        load=OnDisk(ScanFile(file, Path(file.name) if relative.is_absolute() else relative), options | own, mask),
        role=_ROLES[role],
        occluder="" if occluder in _NOTHING else occluder,
        condition=condition or NEUTRAL,
        sitting=labels.get("sitting", ""),
        columns={key: text for key, text in labels.items() if key not in _COLUMNS},
    )


def _beside(manifest: Path, cell: str) -> Path:
    return manifest.parent / cell.replace("\\", "/")


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _rows(text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, by column name, with its line number."""
    separator, header_line, header = _find_header(text)
    names = _names(header)
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are called {repeated[0]!r}. Rename one.")
    for line, cells in _cells(text, separator):
        if line <= header_line or not any(cells) or cells == header or cells[0].startswith("#"):
            continue
        if any(cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header. Quote text that holds {separator!r}.")
        if any("\N{REPLACEMENT CHARACTER}" in cell for cell in cells):
            raise InputError(f"line {line} is not UTF-8. Save the file as CSV UTF-8.")
        if "\n" in "".join(cells) and text.count('"') % 2:
            raise InputError(f"a quote that opens before line {line} is never closed. Close or remove it.")
        padded = cells + [""] * len(names)
        yield line, {name: cell for name, cell in zip(names, padded, strict=False) if name}


def _find_header(text: str) -> tuple[str, int, list[str]]:
    """The separator under which some row names both required columns, and that row."""
    for line, row in enumerate(text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN], 1):
        for separator in ",;\t|":
            for _, cells in _cells(row, separator):
                if {"path", "subject"} <= set(_names(cells)):
                    return separator, line, cells
    raise InputError("no row names the columns path and subject. Give a CSV file with such a header.")


def _cells(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    with parsing("a CSV file"):
        return [(reader.line_num, [cell.strip() for cell in row]) for row in reader]


def _names(header: list[str]) -> list[str]:
    """The header with our names for the columns that we know."""
    names, plain = list(header), [column_name(cell) for cell in header]
    for ours, others in _COLUMNS.items():
        best = next((name for name in (ours, *others) if name in plain), None)
        names = [ours if key == best else name for name, key in zip(names, plain, strict=True)]
    return names
