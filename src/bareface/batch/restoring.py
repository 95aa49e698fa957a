"""Restoring a list of files into a folder: where each goes, and what is done with it."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bareface.core.errors import InputError
from bareface.core.frames import Bools
from bareface.core.scan import Scan
from bareface.io.companions.attach import Kind
from bareface.io.companions.masks import read_mask
from bareface.io.folders import ScanFile, companion
from bareface.io.source import stem_of
from bareface.output.destination import is_output
from bareface.output.failure import failure_report
from bareface.output.naming import Namer, Places
from bareface.output.provenance import Origin, Report, digest, digests_beside
from bareface.output.save import outputs, suffixes_of
from bareface.pipeline.analysis import MAX_FACES, analyze_all
from bareface.pipeline.face import Face
from bareface.pipeline.method import load_method

Frames = Callable[[Sequence[ScanFile]], Iterable[ScanFile]]


class Task(NamedTuple):
    file: ScanFile
    places: Places


class Outcome(NamedTuple):
    report: dict[str, Any]
    # An earlier run had done it; its outputs took another name to spare files; it failed, and earlier ones stay.
    remark: Literal["resumed", "renamed", "kept"] | None = None


@dataclass(frozen=True)
class Restorer:
    """The settings of a run, all of which are picklable."""

    read: Callable[[ScanFile], Scan]
    intrinsics: Path | None  # these three are what `read` uses besides the scan
    landmarks: Path | str | None
    color: Path | str | None
    method: str
    model: Path | None
    mask: Path | None
    all_faces: bool
    neutral: bool
    normalised: bool
    clean: str | None
    bald: bool

    def tasks(self, files: Sequence[ScanFile], folder: Path, frames: Frames) -> Iterator[Task]:
        """Each file, and each of the `frames` of a recording, with places in `folder` that replace nothing."""
        # A folder has no suffix, though its name may have dots, as those of ROS 2 do.
        names = [
            (relative, relative.name if file.path.is_dir() else stem_of(relative))
            for file, relative in zip(files, _distinct_names(files), strict=True)
        ]
        inputs = (path for file in files for path in self._inputs(file))
        namer = Namer(folder, names, suffixes_of(normalised=self.normalised, clean=self.clean), inputs)
        # In a folder of landmarks or masks, `a.png.json` would be found before the user's corrected `a.json`.
        read_back = any(given.resolve() == folder.resolve() for given in self._companions().values())
        for whole, (relative, stem) in zip(files, names, strict=True):
            subfolder = None
            for file in frames([whole]):
                origin = Origin.of_scan(file.frame) if isinstance(file.frame, Scan) else Origin(str(file.path))
                if file.recording is None:
                    yield Task(file, namer.places(relative, stem, origin, keep_suffix=not read_back))
                else:
                    name = file.path.name
                    namer.protect(self._inputs(file))
                    subfolder = subfolder or namer.subfolder(relative, stem, name, origin)
                    yield Task(file, namer.places(subfolder / name, name, origin))

    def run(self, task: Task, *, resume: bool) -> Outcome:
        """Write the outputs of one scan or, whatever goes wrong, a report that says so."""
        fingerprint = None
        try:
            content = task.places.free.origin.content  # before it is read, so that a change meanwhile is noticed
            scan, mask = self.read(task.file), companion(self.mask, task.file, "mask")
            occluded = None if mask is None else read_mask(mask, scan)
            fingerprint = self._fingerprint(content, scan, occluded)
            if resume and (earlier := task.places.finished(fingerprint)) and _has_same_materials(earlier):
                return Outcome(earlier, "resumed")
            written = task.places.write(partial(self._outputs, self._faces(scan, occluded), fingerprint))
        except Exception as error:
            return self.fail(task, error, fingerprint)
        return Outcome(written, "renamed" if task.places.is_renamed(written) else None)

    def fail(self, task: Task, error: Exception, fingerprint: str | None = None) -> Outcome:
        report = failure_report(task.file.path, error)
        if task.places.free.holds_a_success():
            return Outcome(report, "kept")
        try:
            return Outcome(task.places.free.write(report | {"fingerprint": fingerprint}, {}))
        except (InputError, OSError) as unwritten:
            return Outcome(failure_report(task.file.path, unwritten))

    def _faces(self, scan: Scan, occluded: Bools | None) -> Face | list[Face]:
        most = MAX_FACES if self.all_faces else 1
        faces = analyze_all(scan, method=self.method, model=self.model, occluded=occluded, max_faces=most)
        if self.neutral:
            faces = [face.neutral() for face in faces]
        return faces if self.all_faces else faces[0]

    def _outputs(self, faces: Face | list[Face], fingerprint: str, name: str) -> tuple[Report, dict[str, bytes]]:
        report, files = outputs(
            faces, normalised=self.normalised, clean=self.clean, bald=self.bald, model=self.model, name=name
        )
        return report | {"fingerprint": fingerprint}, files

    def _companions(self) -> dict[Kind, Path]:
        given: dict[Kind, Path | str | None] = {"landmarks": self.landmarks, "color": self.color, "mask": self.mask}
        return {kind: path for kind, path in given.items() if isinstance(path, Path)}

    def _inputs(self, file: ScanFile) -> list[Path]:
        paths = [file.path, self.intrinsics]
        for kind, given in self._companions().items():
            with suppress(InputError):  # reported when the scan's turn comes
                paths.append(companion(given, file, kind))
        return [path for path in paths if path is not None]

    def _fingerprint(self, content: str | None, scan: Scan, occluded: Bools | None) -> str:
        """Of the settings, and of the scan as it was read: that covers every sidecar and companion."""
        settings = self.method, self.model, self.all_faces, self.neutral, self.normalised, self.clean, self.bald
        assumed = {name: assumption.value for name, assumption in scan.assumptions.items() if name != "picture"}
        marks = {name: point.tolist() for name, point in scan.landmarks.items()}
        version = load_method(self.method, self.model).version
        shape = scan.vertices_mm, scan.triangles  # which a glTF keeps in other files
        return digest(version, settings, content, scan.source, assumed, marks, scan.picture, occluded, *shape)


def _has_same_materials(report: Report) -> bool:
    """Only cleaning reads a mesh's materials and textures, so they are no part of the fingerprint."""
    materials = report.get("cleaning", {}).get("materials", {})
    return materials == digests_beside(report["source"], materials)


def without_outputs(files: Sequence[ScanFile], inputs: Sequence[Path], folder: Path) -> list[ScanFile]:
    """`files`, each once, less what earlier runs wrote into `folder` if that lies in an input folder."""
    out = folder.resolve()
    holding = [given for given in inputs if out.is_relative_to(given.resolve())]
    inner = [given / out.relative_to(given.resolve()) for given in holding]
    named = set(inputs)
    once: dict[str, ScanFile] = {}
    for file in files:
        if file.path in named or not (any(map(file.path.is_relative_to, inner)) and is_output(file.path)):
            once.setdefault(os.path.abspath(file.path), file)  # noqa: PTH100
    return list(once.values())


def _distinct_names(files: Sequence[ScanFile]) -> list[Path]:
    """The relative paths or, if two are the same, the paths from the folder that holds all the files."""
    relatives = [file.relative for file in files]
    if len(set(relatives)) < len(relatives):
        paths = [os.path.abspath(file.path) for file in files]  # noqa: PTH100
        with suppress(ValueError):  # on several drives
            common = os.path.commonpath(paths)
            return [Path(path).relative_to(common) for path in paths]
    return relatives
