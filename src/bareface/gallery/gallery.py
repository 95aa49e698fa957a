"""The public gallery: enrol people, then identify or verify them."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from bareface.core.errors import InputError, NoFaceError
from bareface.core.matching import LastingMatcher, Matcher
from bareface.core.scan import Scan
from bareface.core.threads import one_thread
from bareface.gallery import admission, trust, upkeep
from bareface.gallery.choice import Chosen, Wish
from bareface.gallery.importing import Imported, hand_over, import_people
from bareface.gallery.names import canonical_name
from bareface.gallery.records import Enrolment, Probe, make_enrolment, make_probe
from bareface.gallery.storage.database import Database
from bareface.gallery.storage.encryption import Secret
from bareface.gallery.storage.export import export
from bareface.gallery.storage.snapshot import Snapshot, calibration_of, version_of
from bareface.gallery.storage.tables import Person, Roll, StoredScan
from bareface.match import decision
from bareface.match.decision import DEFAULT_TOP, IDENTIFY_FMR, VERIFY_FMR, Identification, Verification
from bareface.pipeline.contract import Method
from bareface.pipeline.face import Face

StrPath = str | os.PathLike[str]
_CATCHING_UP = "try again soon: people whom another release enrolled are still being added"


class Receipt(NamedTuple):
    name: str
    added: bool  # False if the person already had this very scan
    scans: int  # how many they have now
    quality: float

    def to_json(self) -> dict[str, Any]:
        return {"status": "ok", **self._asdict(), "quality": round(float(self.quality), 3)}


class Gallery:
    """The people in a SQLite file or at a `postgresql://` URL. Threads and processes may share it.

    A gallery remembers its method and model, so `method` and `model` are needed only for a new one; others are an
    error. Only `create`, `enroll` and `import_` start a gallery where none is. With a key, from `key`, `key_file`,
    BAREFACE_KEY or BAREFACE_KEY_FILE, a new gallery is encrypted.
    """

    def __init__(
        self,
        location: StrPath,
        *,
        method: str | Method | None = None,
        model: StrPath | None = None,
        key: str | None = None,
        key_file: StrPath | None = None,
    ) -> None:
        self._database = Database(location, Secret.given(key, key_file, "BAREFACE_KEY"))
        self._wish = Wish(method, None if model is None else Path(model).absolute())
        self._chosen: Chosen | None = None
        self._snapshot: Snapshot | None = None
        self._matcher: Matcher | None = None
        self._follower: upkeep.Follower | None = None
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._forget()
        self._database.close()

    @property
    def path(self) -> Path | None:
        """The SQLite file; None for PostgreSQL."""
        return self._database.path

    @property
    def method(self) -> Method:
        """The gallery's method. If this release of it is new to the gallery, its templates are made first."""
        return self._open().method

    @property
    def reference(self) -> str:
        """The name by which `load_method` finds `method`."""
        return self._open().reference

    @property
    def model(self) -> str | None:
        """The file of `method`'s model; None for the bundled one."""
        return None if self.method.model is None else str(self.method.model)

    def create(self) -> Self:
        """Start an empty gallery, unless there is one already."""
        return self._create(self._database.label, "default")

    @one_thread
    def rebuild(self, *, method: str | Method | None = None, model: StrPath | None = None) -> None:
        """Change to another method or model. Without `model`, the bundled one is used."""
        with self._database.reading() as tables:
            reference = tables.header.reference
        wish = Wish(method or self._wish.method, None if model is None else Path(model).absolute())
        chosen = wish.settle(self._database.label, reference)
        upkeep.rebuild(self._database, chosen)
        with self._lock:
            self._wish, self._chosen, self._snapshot = wish, chosen, None
        self._forget()
        self._remember_wish()

    def prune(self) -> int:
        """Erase the templates of other releases, whose programs then stop. Returns the number of their versions."""
        return upkeep.prune(self._database, self.method)

    def encrypt(self, key: str | None = None, *, key_file: StrPath | None = None) -> None:
        """Add a key or change it, all at once or not at all. Without one, it is the key given to `Gallery`."""
        secret = Secret.given(key, key_file, "BAREFACE_NEW_KEY") or self._database.secret
        if secret is None:
            raise InputError("There is no key to encrypt with", "no_key", "set BAREFACE_KEY, or give --key-file")
        self._database.change_key(secret)

    def decrypt(self) -> None:
        """Take the key off, all at once or not at all."""
        self._database.change_key(None)

    @one_thread
    def enroll(
        self,
        name: str,
        scan: Scan | Face | Enrolment,
        *,
        force: bool = False,
        before_commit: Callable[[], None] = lambda: None,
    ) -> Receipt:
        """Add a scan of the person `name`. Raises NoFaceError, or RefusedError unless `force` is set.

        `before_commit` is called last, if there is a change to store. If it raises, nothing is stored.
        """
        name, method = canonical_name(name), self.create().method
        enrolment = make_enrolment(scan, method)
        compare = not force and self._can_compare()
        if compare:
            self.refresh()  # the bulk of the reading, before the lock is taken
        with self._database.writing() as tables:
            person = tables.find(name)
            earlier = tables.digests(person) if person else {}
            if enrolment.digest in earlier:
                return Receipt(name, False, len(earlier), enrolment.quality)
            admission.check_settings(enrolment, earlier)
            if not force:
                admission.check_scan(enrolment)
            if not force and person is None:
                admission.check_name(name, tables.namesakes(name).values())
            if compare and (snapshot := self._current()).names:
                admission.check_same_person(snapshot, self._matcher_of(snapshot), person, [enrolment.template])
                admission.check_no_other(snapshot, self._matcher_of(snapshot), name, [enrolment.template])
            now = datetime.now(UTC).isoformat(timespec="seconds")
            stored = StoredScan(enrolment.digest, now, enrolment.measured, enrolment.template)
            upkeep.add_scans(tables, {name: [stored]}, method)
            before_commit()
        return Receipt(name, True, len(earlier) + 1, enrolment.quality)

    @one_thread
    def identify(
        self, scan: Scan | Face | Probe, *, top: int = DEFAULT_TOP, fmr: float = IDENTIFY_FMR
    ) -> Identification:
        """Who the nearest face in `scan` is. A stranger is given a name in at most `fmr` of searches."""
        decision.check_rate(fmr)
        try:
            probe = make_probe(scan, self.method)
        except NoFaceError as error:
            return Identification.without_face(error.cause)
        snapshot = self.refresh()
        answer = Identification(decision="no_match", advice=("enrol someone first",))
        if people := len(snapshot.names):
            matcher = self._matcher_of(snapshot)
            answer = decision.identify(matcher, people, probe.template, top=top, fmr=fmr, advice=probe.advice)
        if snapshot.behind and answer.decision == "no_match":
            return replace(answer, decision="cannot_decide", advice=(_CATCHING_UP,))
        return answer

    @one_thread
    def verify(self, name: str, scan: Scan | Face | Probe, *, fmr: float = VERIFY_FMR) -> Verification:
        """Whether the nearest face in `scan` is `name`'s. Raises UnknownNameError."""
        decision.check_rate(fmr)
        name = self.require(name)
        try:
            probe = make_probe(scan, self.method)
        except NoFaceError as error:
            return Verification.without_face(name, error.cause)
        with self._database.reading() as tables:
            person = tables.require(name)
        snapshot = self.refresh()
        if (position := snapshot.position(person)) is None:
            advice = _CATCHING_UP if snapshot.behind else "enrol this person again"
            return Verification(name=name, decision="cannot_decide", advice=(advice,))
        matcher = self._matcher_of(snapshot)
        return decision.verify(matcher, position, probe.template, fmr=fmr, advice=probe.advice)

    def require(self, name: str) -> str:
        """`name` as it is stored. Raises UnknownNameError."""
        with self._database.reading() as tables:
            tables.require(name := canonical_name(name))
        return name

    def names(self) -> list[str]:
        """In the order of first enrolment."""
        with self._database.reading() as tables:
            return list(tables.names().values())

    def people(self, offset: int = 0, limit: int | None = None) -> list[Person]:
        """Everyone with their number of scans, in the order of first enrolment."""
        with self._database.reading() as tables:
            return list(tables.people(offset=offset, limit=limit).values())

    def roll(self, search: str = "", *, after: int = 0, offset: int = 0, limit: int = 1000) -> Roll:
        """A page of those whose name holds `search`. `after` is the last page's `next`, so no removal shifts it."""
        with self._database.reading() as tables:
            return tables.roll(search, after, offset, limit)

    def remove(self, *names: str, before_commit: Callable[[], None] = lambda: None) -> None:
        """Erase all that is stored of these people. If one is unknown, nobody is removed."""
        with self._database.writing() as tables:
            tables.remove([tables.require(canonical_name(name)) for name in names])
            before_commit()
        if self._snapshot is not None:
            self._current()

    def export(self, path: StrPath) -> int:
        """Copy the gallery to a new SQLite file, with the same key. Returns the number of people."""
        with closing(Database(path)) as target:
            if target.path is None:
                raise InputError("An export is a file; to fill a database, use `import` on that database.")
            return export(self._database, target.path)

    @one_thread
    def import_(
        self,
        location: StrPath,
        *,
        force: bool = False,
        with_calibration: bool = False,
        key: str | None = None,
        key_file: StrPath | None = None,
    ) -> Imported:
        """Add everyone in an export or another gallery, whose key may be its own. Scans that are here count once."""
        secret = Secret.given(key, key_file, "BAREFACE_SOURCE_KEY") or self._database.secret
        with Database.as_source(location, secret) as source:
            with source.reading() as tables:
                reference = tables.header.reference
            here = self._create(source.label, reference).refresh()
            if here.names and not force:
                self._can_compare()
            done = import_people(source, here, cache(partial(here.method.matcher, here)), force=force)
            hand_over(source, here, with_calibration=with_calibration)
        return done

    @property
    def calibration(self) -> Mapping[str, Any]:
        """What `bareface calibrate` found, as JSON, or what holds of it after an upgrade; empty if it has not run."""
        method = self.method
        with self._database.reading() as tables:
            return calibration_of(tables, method)

    @calibration.setter
    def calibration(self, calibration: Mapping[str, Any]) -> None:
        method = self.method
        with self._database.writing() as tables:
            tables.set_calibration(version_of(tables, method), calibration)

    @one_thread
    def refresh(self) -> Snapshot:
        """Take in what other programs have changed. Every search begins with this."""
        snapshot = self._current()
        if not snapshot.behind:
            return snapshot
        with self._lock:
            follower = self._follower = self._follower or upkeep.Follower(self._database, snapshot.method)
        follower.wait()
        return self._current()

    @one_thread
    def searcher(self) -> tuple[Snapshot, Matcher]:
        """The people enrolled now, and the method's matcher for them."""
        snapshot = self.refresh()
        return snapshot, self._matcher_of(snapshot)

    def _matcher_of(self, snapshot: Snapshot) -> Matcher:
        with self._lock:
            if snapshot is not self._snapshot:  # overtaken by another thread
                return self.method.matcher(snapshot)
            if self._matcher is None:
                self._matcher = self.method.matcher(snapshot)
            return self._matcher

    def _current(self) -> Snapshot:
        with self._lock:
            current = (self._snapshot or Snapshot(self._database, self.method)).updated()
            if current is not self._snapshot:
                earlier, matcher = self._snapshot, self._matcher
                self._snapshot, self._matcher = current, None
                if earlier is not None and hasattr(matcher, "hand_over") and current.extends(earlier):
                    cast(LastingMatcher, matcher).hand_over(self._matcher_of(current))
            return current

    def _create(self, label: str, reference: str) -> Self:
        if not self._database.exists():
            chosen = self._wish.settle(label, reference)
            self._database.create(chosen.header(), chosen.method.version)
        return self

    def _open(self) -> Chosen:
        with self._lock:
            if self._chosen is None:
                with self._database.reading() as tables:
                    header = tables.header
                chosen = self._wish.settle(self._database.label, header.reference, header.model)
                upkeep.upgrade(self._database, chosen)
                self._remember_wish()
                self._chosen = chosen
            return self._chosen

    def _remember_wish(self) -> None:
        if isinstance(self._wish.method, str):
            trust.remember(self._wish.method)

    def _forget(self) -> None:
        if self._follower is not None:
            self._follower.stop()
        self._snapshot = self._matcher = self._follower = None

    def _can_compare(self) -> bool:
        if not self.method.can.calibrated:
            warnings.warn(
                f"The scores of the method {self.method.name} are not calibrated, so nothing checks whether a face is "
                "enrolled under another name, or is the same as its name's earlier ones.",
                stacklevel=1,  # once for a program, not once for each line that enrols
            )
        return self.method.can.calibrated
