"""The part of a gallery that is held in memory: each person's name and key."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bareface.core.frames import Floats, Ints
from bareface.gallery.storage.blocks import FLOAT, SPAN, Block
from bareface.gallery.storage.database import Database
from bareface.gallery.storage.tables import Tables
from bareface.gallery.storage.versions import Version
from bareface.pipeline.contract import Method


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An `Enrolled`: those who can be matched, in the order of their first enrolment, at one revision."""

    database: Database
    method: Method
    version: Version | None = None  # None before anything has been read
    ids: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    names: Sequence[str] = ()
    keys: Floats = field(default_factory=lambda: np.zeros((0, 0), FLOAT))
    calibration: Mapping[str, Any] = field(default_factory=dict)
    behind: bool = False  # another release has enrolled scans that this version has yet to go through

    def templates(self, people: Sequence[int]) -> list[list[Floats]]:
        with self.database.reading() as tables:
            return tables.templates(self.ids[list(people)].tolist(), version_of(tables, self.method))

    def position(self, person_id: int | None) -> int | None:
        at = int(np.searchsorted(self.ids, person_id or 0))
        return at if at < len(self.ids) and self.ids[at] == person_id else None

    def extends(self, earlier: "Snapshot") -> bool:
        """Whether everyone in `earlier` is still in their place."""
        return np.array_equal(self.ids[: len(earlier.ids)], earlier.ids)

    def updated(self) -> "Snapshot":
        """The gallery as it is now; this same object if nothing has changed. Only the changes are read."""
        with self.database.reading() as tables:
            now, before = version_of(tables, self.method), self.version
            if now == before:
                return self
            continues = before is not None and before.id == now.id and before.revision <= now.revision
            base = self if continues else Snapshot(self.database, self.method)  # as after a backup was restored
            whole = _joined(base._with_changes(tables, now), tables.count_keys(now))
            calibration, behind = calibration_of(tables, self.method), bool(tables.waiting(now, 1))
        return Snapshot(self.database, self.method, now, *whole, calibration, behind)

    def _with_changes(self, tables: Tables, version: Version) -> Iterator[Block]:
        """In order: the stretches of this snapshot that still hold, and the blocks that have changed."""
        held, done = Block(self.ids, self.names, self.keys), 0
        for number, block in tables.blocks(version, -1 if self.version is None else self.version.revision):
            if done < len(self.ids):
                start, stop = np.searchsorted(self.ids, [number * SPAN, (number + 1) * SPAN])
                yield held.part(done, start)
                done = stop
            yield block
        yield held.part(done, None)


def version_of(tables: Tables, method: Method) -> Version:
    return tables.version(method.name, method.version)


def calibration_of(tables: Tables, method: Method) -> Mapping[str, Any]:
    """What was calibrated for this version, or else what it carries over from an earlier one."""
    calibration, own = tables.calibration(version_of(tables, method))
    return calibration if own or not calibration else method.carried_over(calibration)


def _joined(parts: Iterator[Block], people: int) -> Block:
    """Each part is copied straight to its place, so the keys are never held twice."""
    ids, names, keys = np.empty(people, np.int64), list[str](), np.zeros((0, 0), FLOAT)
    for part in parts:
        if len(part.ids):
            if not names:
                keys = np.empty((people, part.keys.shape[1]), FLOAT)
            rows = slice(len(names), len(names) + len(part.ids))
            ids[rows], keys[rows] = part.ids, part.keys
            names += part.names
    keys.flags.writeable = False
    return Block(ids, names, keys)
