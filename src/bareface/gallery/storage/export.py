"""Copying a gallery. An export is itself a gallery file, so there is one format to keep readable."""

import glob
import os
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Executable, Table, insert, select
from tqdm import tqdm

from bareface.core.errors import InputError
from bareface.core.private import create_private
from bareface.gallery.errors import GalleryError
from bareface.gallery.storage import schema
from bareface.gallery.storage.blocks import SPAN
from bareface.gallery.storage.database import Database
from bareface.gallery.storage.tables import Tables
from bareface.gallery.storage.versions import State

_BYTES_AT_ONCE = 1 << 22

Rows = dict[Table, list[dict[str, object]]]


def export(database: Database, path: Path) -> int:
    """Write the gallery to a new file, which appears whole or not at all. Returns the number of people.

    No lock is held between blocks of people, so doors keep working. The key, if there is one, stays the same.
    """
    with database.reading() as tables:
        total, started = tables.count(), _identity(tables)
        first = _read(tables, {each: select(each) for each in (schema.header, schema.versions, schema.calibrations)})
    if path.exists():
        raise InputError(f"{path}: this file exists; export to a new name.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist; export to a file in a folder that does.")
    with (
        _appearing(path) as connection,
        closing(Database(path, database.secret, connection)) as copy,
        tqdm(total=total, desc="Copying", unit="person", delay=1, disable=None) as bar,
    ):
        with copy.creating() as empty:
            for table, rows in first.items():
                if rows:
                    empty.execute(insert(table), rows)
        last = 0
        while True:
            with database.reading() as tables:
                if _identity(tables) != started:
                    raise GalleryError(f"{database.label}: its model or key changed during the export; export again.")
                if not (following := tables.names(last, 1)):
                    break
                number = min(following) // SPAN
                read = _read(tables, _block_of_people(number, [each.id for each in tables.versions()]))
            with copy.writing() as tables:
                _write(tables, read)
            last = (number + 1) * SPAN - 1
            bar.update(len(read[schema.people]))
        with copy.writing() as tables:
            # Blocks that changed during the export have later revisions than the versions copied at its start.
            tables.run("UPDATE bareface_blocks SET revision = 0")
            return tables.count()


def _identity(tables: Tables) -> object:
    live = [each.id for each in tables.versions() if each.state != State.RETIRED]
    return live, tables.seal.cipher and tables.seal.cipher.check


def _block_of_people(number: int, versions: list[int]) -> dict[Table, Executable]:
    people, scans, templates, waiting = schema.people, schema.scans, schema.templates, schema.waiting
    ids = number * SPAN, (number + 1) * SPAN - 1
    return {
        people: select(people).where(people.c.id.between(*ids)),
        scans: select(scans).where(scans.c.person_id.between(*ids)),
        templates: select(templates).join(scans).where(scans.c.person_id.between(*ids)),
        waiting: select(waiting).where(waiting.c.person_id.between(*ids)),
        schema.blocks: select(schema.blocks).filter_by(number=number).where(schema.blocks.c.version_id.in_(versions)),
    }


def _read(tables: Tables, queries: dict[Table, Executable]) -> Rows:
    """The rows as SQLite stores them, still encrypted."""
    return {
        table: [
            {
                column: tables.seal.for_sqlite(value) if isinstance(value, bytes) else value
                for column, value in row.items()
            }
            for row in tables.connection.execute(query).mappings()
        ]
        for table, query in queries.items()
    }


def _write(tables: Tables, read: Rows) -> None:
    # Someone may have been removed and enrolled anew since their block was copied.
    names = [row["name"] for row in read[schema.people]]
    tables.remove(
        person for (person,) in tables.rows("SELECT id FROM bareface_people WHERE name IN :these", these=names)
    )
    for table, rows in read.items():
        if rows:
            tables.connection.execute(insert(table), rows)


@contextmanager
def _appearing(path: Path) -> Iterator[sqlite3.Connection]:
    """An empty database that becomes `path` if the block ends well.

    On Linux it has no name until then, so not even a killed process leaves anything. Elsewhere it lies in plain
    sight beside `path`, and the next export to that name deletes it.
    """
    for left in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        left.unlink()
    partial = Path(f"{path}.{secrets.token_hex(4)}.partial")
    with ExitStack() as stack:
        create_private(partial)
        stack.callback(partial.unlink, missing_ok=True)
        written = stack.enter_context(partial.open("r+b", buffering=0))
        with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            if nameless := _nameless(path.parent):
                stack.enter_context(nameless)
                partial.unlink()
            yield connection
        if nameless:
            _move(written, nameless, path)
        else:
            os.fsync(written.fileno())
            written.close()
            partial.rename(path)


def _nameless(folder: Path) -> BinaryIO | None:
    """A file that can be given a name later. SQLite cannot open one, and an unlinked file gets no new name."""
    if not hasattr(os, "O_TMPFILE") or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o600), "wb")
    except OSError:  # not every file system has them
        return None


def _move(source: BinaryIO, nameless: BinaryIO, path: Path) -> None:
    """From the end, shrinking `source`, so that the disk needs room for one copy only."""
    for start in reversed(range(0, source.seek(0, os.SEEK_END), _BYTES_AT_ONCE)):
        nameless.seek(source.seek(start))
        nameless.write(source.read())
        source.truncate(start)
    nameless.flush()
    os.fsync(nameless.fileno())
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.link(f"/proc/self/fd/{nameless.fileno()}", path.name, dst_dir_fd=folder)
        os.fsync(folder)
    finally:
        os.close(folder)
