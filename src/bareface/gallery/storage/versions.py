"""The queries about a gallery as a whole: its method, the versions of it that have templates, and calibrations."""

import json
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, TextClause, bindparam, text

from bareface.gallery.errors import GalleryError
from bareface.gallery.storage.sealing import Seal


class Header(NamedTuple):
    method: str
    reference: str
    model: str | None = None
    model_digest: str | None = None


class State(StrEnum):
    BUILDING = "building"  # its templates are being made
    IN_USE = "in use"
    INHERITED = "inherited"  # from format 1: whole, but no program that can read the gallery has used it yet
    RETIRED = "retired"  # only its calibration is kept


class Version(NamedTuple):
    id: int
    method: str
    version: str
    state: str
    revision: int

    @property
    def is_whole(self) -> bool:
        return self.state in (State.IN_USE, State.INHERITED)


@lru_cache(maxsize=256)
def statement(sql: str) -> TextClause:
    """The same SQL serves both databases. The parameter `:these` is a list."""
    return text(sql).bindparams(bindparam("these", expanding=True)) if ":these" in sql else text(sql)


def execute(connection: Connection, sql: str, values: Mapping[str, Any]) -> Any:
    """A cursor. SQLite's is its driver's own, since SQLAlchemy takes several times as long as a query there."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement(sql), values)
    if ":these" in sql:
        these = {f"this{at}": each for at, each in enumerate(values["these"])}
        sql, values = sql.replace(":these", f"({', '.join(f':{name}' for name in these)})"), {**values, **these}
    return connection.connection.execute(sql, values)


class Versions:
    """Within one transaction."""

    def __init__(self, connection: Connection, header: Header, seal: Seal) -> None:
        self.connection, self.header, self.seal = connection, header, seal
        self._versions: list[Version] | None = None

    def run(self, sql: str, **values: Any) -> None:
        execute(self.connection, sql, values)

    def run_each(self, sql: str, rows: Sequence[Mapping[str, Any]]) -> None:
        if len(rows) == 1:
            self.run(sql, **rows[0])
        elif rows:
            self.connection.execute(statement(sql), rows)

    def rows(self, sql: str, **values: Any) -> list[Any]:
        return list(execute(self.connection, sql, values).fetchall())

    def value(self, sql: str, **values: Any) -> Any:
        """The first of the first row; None if there is no row."""
        return next((row[0] for row in self.rows(sql, **values)), None)

    def versions(self) -> list[Version]:
        """Oldest first."""
        if self._versions is None:
            rows = self.rows("SELECT id, method, version, state, revision FROM bareface_versions ORDER BY id")
            self._versions = [Version(*row) for row in rows]
        return self._versions

    def latest(self) -> Version:
        """The last version to have come into use."""
        return [each for each in self.versions() if each.is_whole][-1]

    def find_version(self, method: str, version: str) -> Version | None:
        """Unless it is retired."""
        live = (each for each in self.versions() if each.state != State.RETIRED)
        return next((each for each in live if (each.method, each.version) == (method, version)), None)

    def version(self, method: str, version: str) -> Version:
        if (found := self.find_version(method, version)) is None:
            raise GalleryError(
                f"{self.seal.label}: another program has rebuilt the gallery for another model, or pruned it; "
                "start again with the same release and model as that program.",
                "rebuilt",
            )
        return found

    def begin_version(self, method: str, version: str, state: State = State.BUILDING) -> None:
        """Put everyone on its waiting list, unless it is here already. If it once was, it gets its calibration back."""
        if self.find_version(method, version):
            return
        retired = [each.id for each in self.versions() if (each.method, each.version) == (method, version)]
        calibration = self._calibration(retired[0]) if retired else None
        self.run("DELETE FROM bareface_versions WHERE id IN :these", these=retired)
        self._change(
            "INSERT INTO bareface_versions (method, version, state, revision) VALUES (:method, :version, :state, 0)",
            method=method,
            version=version,
            state=state.value,
        )
        new = self.version(method, version)
        self.run("INSERT INTO bareface_waiting (version_id, person_id) SELECT :id, id FROM bareface_people", id=new.id)
        if calibration is not None:
            self.set_calibration(new, calibration)

    def adopt(self, version: Version, header: Header) -> None:
        self._set_state(version, State.IN_USE)
        self.run(
            "UPDATE bareface_gallery SET method = :method, reference = :reference, model = :model, "
            "model_digest = :model_digest",
            **header._asdict(),
        )
        self.header = header

    def retire(self, version: Version) -> None:
        """Programs that use it stop. Its templates stay until `Tables.sweep`."""
        self._set_state(version, State.RETIRED)
        self.run("DELETE FROM bareface_blocks WHERE version_id = :id", id=version.id)
        self.run("DELETE FROM bareface_waiting WHERE version_id = :id", id=version.id)

    def calibration(self, version: Version) -> tuple[dict[str, Any], bool]:
        """Its own calibration, or else that of the last earlier version to have one; and whether it is its own."""
        for each in reversed(self.versions()):
            counts = each.id <= version.id and each.method == version.method
            if counts and (found := self._calibration(each.id)) is not None:
                return found, each.id == version.id
        return {}, True

    def set_calibration(self, version: Version, calibration: Mapping[str, Any]) -> None:
        data = self.seal.close(json.dumps(dict(calibration)).encode(), "calibration", version.id)
        self.run("DELETE FROM bareface_calibrations WHERE version_id = :id", id=version.id)
        self.run(
            "INSERT INTO bareface_calibrations (version_id, calibration) VALUES (:id, :data)", id=version.id, data=data
        )
        self._revise_all()

    def _calibration(self, version: int) -> dict[str, Any] | None:
        data = self.value("SELECT calibration FROM bareface_calibrations WHERE version_id = :id", id=version)
        return None if data is None else dict(json.loads(bytes(self.seal.open(data, "calibration", version))))

    def _set_state(self, version: Version, state: State) -> None:
        self._change("UPDATE bareface_versions SET state = :state WHERE id = :id", state=state.value, id=version.id)

    def _revise_all(self) -> None:
        self._change("UPDATE bareface_versions SET revision = revision + 1")

    def _change(self, sql: str, **values: Any) -> None:
        self.run(sql, **values)
        self._versions = None
