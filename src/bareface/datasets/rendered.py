"""A folder that `bareface simulate` wrote, with its ground truth."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats
from bareface.datasets.records import Dataset, OnDisk, ReadOptions, Record, Sample, Truth
from bareface.io.folders import ScanFile
from bareface.io.images import decode_image
from bareface.io.masks import read_mask
from bareface.io.source import naming, open_source, parsing

INDEX = Path("truth", "index.json")
_BARE_MM_PER_UNIT = 0.1


@dataclass(frozen=True, eq=False)
class _WithTruth:
    scan: OnDisk
    stem: Path  # of the files of truth
    landmarks: Mapping[str, Floats]

    def __call__(self) -> Sample:
        scan, bare_file = self.scan().scan, Path(f"{self.stem}.bare.png")
        if not bare_file.exists():
            return Sample(scan)
        with naming(bare_file):
            bare_mm = decode_image(open_source(bare_file).data) * np.float32(_BARE_MM_PER_UNIT)
            if bare_mm.shape != scan.shape:
                raise InputError(
                    f"it has shape {bare_mm.shape}, but its scan {scan.shape}. Simulate it again."
                )
        occluded = read_mask(f"{self.stem}.mask.png", scan)
        return Sample(scan, Truth(occluded, bare_mm > 0, bare_mm, self.landmarks))


def read_rendered(folder: Path, options: ReadOptions) -> Dataset:
    """Pictures are used only if `options` asks for them: "auto" stands for the folder's own."""
    with naming(folder / INDEX), parsing("an index of simulated scans"):
        index = json.loads(open_source(folder / INDEX).data)
        own: ReadOptions = {"intrinsics": folder / "intrinsics.json", "mm_per_unit": index["mm_per_unit"]}
        own |= options
        if options.get("color") == "auto":
            own["color"] = folder / "color"
        records = [_record(folder, entry, own) for entry in index["scans"] if entry["person"]]
    simulated = all(entry.get("population") != "real" for entry in index["scans"])
    return Dataset(
        folder.resolve().name, "simulate", records, "user" if options.get("landmarks") else "", simulated
    )


def _record(folder: Path, entry: Mapping[str, Any], options: ReadOptions) -> Record:
    file = Path(entry["file"])
    landmarks = {name: np.array(point, dtype=float) for name, point in entry["landmarks"].items()}
    return Record(
        name=file.as_posix(),
        person=entry["person"],
        load=_WithTruth(
            OnDisk(ScanFile(folder / file, file), options), folder / "truth" / file.stem, landmarks
        ),
        role="gallery" if file.parts[0] == "gallery" else "probe",
        occluder="" if entry["occluder"] == "none" else entry["occluder"],
        columns={"population": entry.get("population", "")},
    )
