"""The scans among the files and folders that a user names."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bareface.core.errors import InputError
from bareface.io.formats import IMAGES, READERS
from bareface.io.images import read_header
from bareface.io.source import PathLike, suffix_of


class ScanFile(NamedTuple):
    path: Path
    relative: Path  # from the folder that was named; just the name of a file that was named itself


class Listing(NamedTuple):
    scans: list[ScanFile]
    passed_over: int  # files in the folders that are not scans


def find_scans(inputs: Iterable[PathLike]) -> Listing:
    scans, passed_over = [], 0
    for given in map(Path, inputs):
        if not given.is_dir():
            scans.append(ScanFile(given, Path(given.name)))
            continue
        for path in _walk(given):
            if _is_scan(path):
                scans.append(ScanFile(path, path.relative_to(given)))
            else:
                passed_over += 1
    return Listing(scans, passed_over)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders.sort(key=_natural)
        yield from (Path(parent, name) for name in sorted(names, key=_natural))


def _natural(name: str) -> list[str]:
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _is_scan(path: Path) -> bool:
    if path.name.startswith(".") or suffix_of(path) not in READERS:
        return False
    if suffix_of(path) not in IMAGES:
        return True
    try:
        with path.open("rb") as file:
            return read_header(file).bits > 8
    except (InputError, OSError):
        return True
