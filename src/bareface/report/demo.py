"""The whole job on a few simulated people, through the same files and calls that a user has."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from bareface.core.errors import InputError
from bareface.io.read import read_scan
from bareface.match.decision import Identification
from bareface.pipeline.analysis import analyze
from bareface.pipeline.face import Face
from bareface.pipeline.gallery import Gallery
from bareface.pipeline.simulation import load_simulator
from bareface.report import shading
from bareface.report.destination import is_marked
from bareface.report.encoding import encode_png
from bareface.report.preview import panels
from bareface.report.save import save_face
from bareface.report.shading import INVENTED, OCCLUDER, TEXT, Image
from bareface.report.simulated import _camera_json, _depth_png
from bareface.simulate.simulator import Capture

PEOPLE, PROBES, RESTORED, GALLERY, PICTURE = "people", "probes", "restored", "demo.db", "demo.png"

_PANEL = 216, 270  # width and height, in pixels
_MARGIN, _GAP, _HEADER, _FOOTER = 28, 10, 96, 104
_DIM, _RIGHT, _WRONG = (140, 148, 164), (120, 220, 150), (255, 110, 110)


class Visitor(NamedTuple):
    name: str | None  # None for someone who is not enrolled
    seed: int
    occluder: str
    yaw_deg: float


VISITORS = (
    Visitor("ann", 1, "hand", -10),
    Visitor("bo", 2, "mask", 14),
    Visitor("cy", 3, "glasses", -16),
    Visitor("di", 4, "cup", 8),
    Visitor(None, 5, "scarf", -6),
)


class Visit(NamedTuple):
    visitor: Visitor
    scan_path: Path
    face: Face
    answer: Identification

    @property
    def verdict(self) -> str:
        return f"recognised as {self.answer.match}" if self.answer else self.answer.decision.replace("_", " ")


def run_demo(folder: Path) -> list[Visit]:
    """Write scans, a gallery, results and a picture into `folder`, replacing nobody's files."""
    files = {folder / name: content for name, content in _scans()}
    strange = [path for path, content in files.items() if path.exists() and path.read_bytes() != content]
    if (folder / PICTURE).exists() and not is_marked(folder / PICTURE):
        strange.append(folder / PICTURE)
    if strange:
        raise InputError(f"{strange[0]} is not this demo's; choose another folder with -o.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    visits = []
    with Gallery(folder / GALLERY) as gallery:
        for path in files:
            if path.suffix == ".png" and path.parent.parent == folder / PEOPLE:
                gallery.enroll(path.parent.name, read_scan(path))
        for visitor in VISITORS:
            path = folder / PROBES / f"{visitor.occluder}.png"
            face = analyze(read_scan(path))
            save_face(face, folder / RESTORED)
            visits.append(Visit(visitor, path, face, gallery.identify(face)))
    (folder / PICTURE).write_bytes(encode_png(draw(visits), marked=True))
    return visits


def _scans() -> Iterator[tuple[str, bytes]]:
    """Two clear scans of each enrolled person and a covered one of everybody, with their intrinsics."""
    simulator = load_simulator()

    def files(name: str, capture: Capture) -> Iterator[tuple[str, bytes]]:
        scan = capture.scan
        assert scan.depth_mm is not None
        yield name, _depth_png(scan.depth_mm / scan.mm_per_unit)
        yield (
            str(Path(name).with_name("camera.json")),
            _camera_json(scan.camera, scan.shape, scan.mm_per_unit),
        )

    for name, seed, occluder, yaw_deg in VISITORS:
        shots = {f"{PEOPLE}/{name}/{number}.png": ((), yaw) for number, yaw in ((1, -6), (2, 6)) if name}
        for shot, (file, (occluders, yaw)) in enumerate(
            {f"{PROBES}/{occluder}.png": ((occluder,), yaw_deg), **shots}.items()
        ):
            capture = simulator.capture(
                simulator.person(seed),
                10 * seed + shot,
                sensor="laser",
                occluders=occluders,
                angles_deg=(yaw, 2, 0),
                expression=0.1,
            )
            yield from files(file, capture)


def draw(visits: list[Visit]) -> Image:
    """A column for each visit: the scan, what hides the face, the restored face and the decision."""
    width, height = _PANEL
    image = shading.blank(
        _HEADER + 3 * height + 2 * _GAP + _FOOTER, 2 * _MARGIN + len(visits) * (width + _GAP) - _GAP
    )
    middle = image.shape[1] / 2
    shading.write(image, "bareface", middle, 46, 30)
    for text, shift, colour in (
        ("depth scan", -250, TEXT),
        ("what hides the face", -45, OCCLUDER),
        ("restored surface", 205, INVENTED),
    ):
        shading.write(image, text, middle + shift, 76, 16, colour)
    for column, visit in enumerate(visits):
        left = _MARGIN + column * (width + _GAP)
        for row, panel in enumerate(panels(visit.face, 3 * width)[:3]):
            top = _HEADER + row * (height + _GAP)
            image[top : top + height, left : left + width] = cv2.resize(
                panel, _PANEL, interpolation=cv2.INTER_AREA
            )
        x, y = left + width / 2, image.shape[0] - _FOOTER
        right = visit.answer.match == visit.visitor.name
        shading.write(image, visit.verdict, x, y + 18, 18, _RIGHT if right else _WRONG)
        truth = "" if visit.visitor.name else ", not enrolled"
        shading.write(image, f"{visit.face.occluded_fraction:.0%} hidden{truth}", x, y + 42, 14, _DIM)
    note = "These people and their scans are simulated."
    shading.write(image, note, middle, image.shape[0] - 22, 15, _DIM)
    return np.asarray(image)
