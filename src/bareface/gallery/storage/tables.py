"""The queries about people: their names, scans, templates and search keys."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from bareface.core.errors import Remedy
from bareface.core.frames import Floats
from bareface.gallery.errors import UnknownNameError
from bareface.gallery.names import searchable
from bareface.gallery.storage.blocks import SPAN, Block, Entry
from bareface.gallery.storage.floats import decode_floats, encode_floats
from bareface.gallery.storage.versions import State, Version, Versions, statement

_ROWS_AT_ONCE = 2000  # far below the most parameters that either database takes
_BLOCKS_AT_ONCE = 32  # about a megabyte, which stays in the processor's cache
_EVERYONE = 2**62
_WITH_NAMES = "bareface_scans s JOIN bareface_people p ON p.id = s.person_id"
_FITS = "(:search = '' OR replace(p.searchable, :search, '') <> p.searchable)"


class StoredScan(NamedTuple):
    digest: str
    enrolled_at: str
    measured: bytes
    template: Floats | None  # None if the version asked for has made none


class Person(NamedTuple):
    name: str
    scans: int
    enrolled_at: str  # of the newest scan
    usable: bool  # False if the gallery's model finds a face in none of the scans


class Roll(NamedTuple):
    """One page of the people who fit a search."""

    people: list[Person]
    total: int  # on all pages
    next: int | None  # what the next page comes after; None on the last


class Tables(Versions):
    """The gallery within one transaction. People are known by their row's id."""

    def find(self, name: str) -> int | None:
        return self.value("SELECT id FROM bareface_people WHERE name = :name", name=name)

    def require(self, name: str) -> int:
        person = self.find(name)
        if person is None:
            remedy = Remedy(
                "check the name", command="`bareface gallery list` shows the names", python="see `Gallery.names`"
            )
            raise UnknownNameError(f"Nobody is enrolled as {name!r}", remedy=remedy)
        return person

    def namesakes(self, name: str) -> dict[int, str]:
        """Those whom a search cannot tell from `name`."""
        rows = self.rows("SELECT id, name FROM bareface_people WHERE searchable = :text", text=searchable(name))
        return dict(rows)

    def names(self, after: int = 0, limit: int = _EVERYONE) -> dict[int, str]:
        """Names by id, in the order of first enrolment, starting after the id `after`."""
        sql = "SELECT id, name FROM bareface_people WHERE id > :after ORDER BY id LIMIT :limit"
        return dict(self.rows(sql, after=after, limit=limit))

    def people(self, search: str = "", after: int = 0, offset: int = 0, limit: int | None = None) -> dict[int, Person]:
        rows = self.rows(
            f"""SELECT p.id, p.name,
                (SELECT count(*) FROM bareface_scans WHERE person_id = p.id),
                (SELECT max(enrolled_at) FROM bareface_scans WHERE person_id = p.id),
                EXISTS (SELECT 1 FROM bareface_scans s JOIN bareface_templates t ON t.scan_id = s.id
                        WHERE s.person_id = p.id AND t.version_id = :version)
                OR EXISTS (SELECT 1 FROM bareface_waiting WHERE person_id = p.id AND version_id = :version)
            FROM bareface_people p WHERE p.id > :after AND {_FITS} ORDER BY p.id LIMIT :limit OFFSET :offset""",
            version=self.latest().id,
            search=searchable(search),
            after=min(after, _EVERYONE),
            limit=_EVERYONE if limit is None else min(limit, _EVERYONE),
            offset=min(offset, _EVERYONE),
        )
        return {person: Person(name, scans, when, bool(usable)) for person, name, scans, when, usable in rows}

    def roll(self, search: str, after: int, offset: int, limit: int) -> Roll:
        found = self.people(search, after, offset, limit + 1)
        page = list(found)[:limit]
        return Roll([found[each] for each in page], self.count(search), page[-1] if 0 < limit < len(found) else None)

    def count(self, search: str = "") -> int:
        where = f"WHERE {_FITS}" if search else ""
        return int(self.value(f"SELECT count(*) FROM bareface_people p {where}", search=searchable(search)))

    def digests(self, person: int) -> dict[str, int]:
        """The id of each of the person's scans."""
        return dict(self.rows("SELECT digest, id FROM bareface_scans WHERE person_id = :id", id=person))

    def scans(self, person: int, version: Version | None) -> list[StoredScan]:
        made_by = version.id if version else 0
        rows = self.rows(
            f"""SELECT p.name, s.digest, s.enrolled_at, s.measured, t.template FROM {_WITH_NAMES}
            LEFT JOIN bareface_templates t ON t.scan_id = s.id AND t.version_id = :version
            WHERE s.person_id = :person ORDER BY s.id""",
            person=person,
            version=made_by,
        )
        return [
            StoredScan(
                digest,
                when,
                bytes(self.seal.open(measured, "face", name, digest)),
                None if template is None else self._template(template, name, digest, made_by),
            )
            for name, digest, when, measured, template in rows
        ]

    def templates(self, chosen: Sequence[int], version: Version) -> list[list[Floats]]:
        found: dict[int, list[Floats]] = {person: [] for person in chosen}
        people = list(found)
        for start in range(0, len(people), _ROWS_AT_ONCE):
            rows = self.rows(
                f"""SELECT s.id, p.id, p.name, s.digest, t.template FROM {_WITH_NAMES}
                JOIN bareface_templates t ON t.scan_id = s.id AND t.version_id = :version WHERE p.id IN :these""",
                these=people[start : start + _ROWS_AT_ONCE],
                version=version.id,
            )
            for _, person, name, digest, data in sorted(rows):  # SQLite would sort faces in a temporary file
                found[person].append(self._template(data, name, digest, version.id))
        return [found[person] for person in chosen]

    def blocks(self, version: Version, since: int) -> Iterator[tuple[int, Block]]:
        """Those changed after a revision, in order, with their numbers."""
        sql = "SELECT number, block FROM bareface_blocks WHERE version_id = :id AND revision > :since ORDER BY number"
        values, options = {"id": version.id, "since": since}, {"yield_per": _BLOCKS_AT_ONCE}
        for number, data in self.connection.execute(statement(sql), values, execution_options=options):
            yield number, self._block(data, version, number)

    def count_keys(self, version: Version) -> int:
        sql = "SELECT sum(people) FROM bareface_blocks WHERE version_id = :id"
        return int(self.value(sql, id=version.id) or 0)

    def waiting(self, version: Version, limit: int) -> dict[int, str]:
        """The names of the first people whom `version` has yet to go through."""
        sql = """SELECT p.id, p.name FROM bareface_waiting w JOIN bareface_people p ON p.id = w.person_id
            WHERE w.version_id = :id ORDER BY w.person_id LIMIT :limit"""
        return dict(self.rows(sql, id=version.id, limit=limit))

    def count_waiting(self, version: Version) -> int:
        return int(self.value("SELECT count(*) FROM bareface_waiting WHERE version_id = :id", id=version.id))

    def add_person(self, name: str) -> int:
        self.run(
            "INSERT INTO bareface_people (name, searchable) VALUES (:name, :text)", name=name, text=searchable(name)
        )
        return self.require(name)

    def add_scans(self, person: int, name: str, version: Version, new: Sequence[StoredScan]) -> None:
        """Follow with `set_keys`. The person joins the waiting list of every other version."""
        self.run_each(
            "INSERT INTO bareface_scans (person_id, digest, enrolled_at, measured) VALUES (:id, :digest, :at, :data)",
            [
                {"id": person, "digest": digest, "at": at, "data": self.seal.close(measured, "face", name, digest)}
                for digest, at, measured, _ in new
            ],
        )
        self.add_templates(person, name, version, new)
        if others := [each for each in self.versions() if each.id != version.id and each.state != State.RETIRED]:
            self.run_each(
                "INSERT INTO bareface_waiting (version_id, person_id) VALUES (:version, :id) ON CONFLICT DO NOTHING",
                [{"version": each.id, "id": person} for each in others],
            )
            self._revise_all()

    def add_templates(self, person: int, name: str, version: Version, made: Iterable[StoredScan]) -> None:
        """A scan keeps the template that it has."""
        ids, rows = self.digests(person), []
        for digest, _, _, template in made:
            if template is not None:
                data = self.seal.close(encode_floats(template), "template", name, digest, version.id)
                rows.append({"scan": ids[digest], "version": version.id, "data": data})
        self.run_each(
            """INSERT INTO bareface_templates (scan_id, version_id, template) VALUES (:scan, :version, :data)
            ON CONFLICT DO NOTHING""",
            rows,
        )

    def set_keys(self, version: Version, changes: Mapping[int, Entry | None]) -> None:
        """None is for someone whom a search is not to find."""
        self._change("UPDATE bareface_versions SET revision = revision + 1 WHERE id = :id", id=version.id)
        for number, people in groupby(sorted(changes), lambda person: person // SPAN):
            place = {"id": version.id, "number": number}
            sql = "SELECT block FROM bareface_blocks WHERE version_id = :id AND number = :number"
            data = self.value(sql, **place)
            before = {} if data is None else self._block(data, version, number).entries()
            merged = before | {person: changes[person] for person in people}
            block = Block.of({person: entry for person, entry in merged.items() if entry is not None})
            self.run(
                """INSERT INTO bareface_blocks (version_id, number, revision, people, block)
                VALUES (:id, :number, (SELECT revision FROM bareface_versions WHERE id = :id), :people, :data)
                ON CONFLICT (version_id, number)
                DO UPDATE SET revision = excluded.revision, people = excluded.people, block = excluded.block""",
                people=len(block.ids),
                data=self.seal.close(block.encode(), "block", version.id, number),
                **place,
            )

    def stop_waiting(self, version: Version, people: Sequence[int]) -> None:
        sql = "DELETE FROM bareface_waiting WHERE version_id = :id AND person_id IN :these"
        self.run(sql, id=version.id, these=people)

    def remove(self, people: Iterable[int]) -> None:
        nobody = dict.fromkeys(people)
        self.run_each("DELETE FROM bareface_people WHERE id = :id", [{"id": person} for person in nobody])
        for version in self.versions():
            if version.state != State.RETIRED:
                self.set_keys(version, nobody)

    def sweep(self, after: int) -> int | None:
        """Erase retired versions' templates of the next scans after this id. Returns the last, or None at the end."""
        sql = "SELECT max(id) FROM (SELECT id FROM bareface_scans WHERE id > :after ORDER BY id LIMIT :limit) AS chosen"
        last = self.value(sql, after=after, limit=_ROWS_AT_ONCE)
        if last is not None:
            self.run(
                "DELETE FROM bareface_templates WHERE scan_id > :after AND scan_id <= :last AND version_id IN :these",
                after=after,
                last=last,
                these=[each.id for each in self.versions() if each.state == State.RETIRED],
            )
        return last

    def _block(self, data: bytes, version: Version, number: int) -> Block:
        try:
            return Block.decode(self.seal.open(data, "block", version.id, number))
        except (struct.error, ValueError):
            raise self.seal.damaged("block") from None

    def _template(self, data: bytes, name: str, digest: str, version: int) -> Floats:
        return decode_floats(bytes(self.seal.open(data, "template", name, digest, version)))
