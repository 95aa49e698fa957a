"""Connections, transactions and errors: all that differs between SQLite and PostgreSQL."""

import os
import re
import sqlite3
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, QueuePool, StaticPool, create_engine, event, exc, insert, inspect, make_url

from bareface.core.errors import InputError, Remedy, installing
from bareface.core.private import create_private, make_private
from bareface.gallery.errors import GalleryError
from bareface.gallery.storage import schema
from bareface.gallery.storage.encryption import Cipher, Secret, new_cipher, unlock
from bareface.gallery.storage.migrations import migrate, stored_format
from bareface.gallery.storage.resealing import reseal
from bareface.gallery.storage.sealing import PAGE_BYTES, Seal
from bareface.gallery.storage.tables import Tables
from bareface.gallery.storage.versions import Header, State, execute

LOCK_WAIT_S = 60
_URL = re.compile(r"postgres(ql)?(\+\w+)?:|[a-z][\w+]+://", re.IGNORECASE)

# A reader sees one moment of the gallery, and writers take turns.
_BEGIN_READING = {
    "sqlite": ["BEGIN"],
    "postgresql": ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"],
}
_BEGIN_WRITING = {
    "sqlite": ["BEGIN IMMEDIATE"],
    "postgresql": [
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
        f"SET LOCAL lock_timeout = '{LOCK_WAIT_S}s'",
        f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT_S}s'",  # frees a vanished client's lock
        f"SELECT pg_advisory_xact_lock({int.from_bytes(b'bareface')})",
    ],
}
# Without these, libpq waits for hours on a server that has vanished.
_TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
_PRAGMAS = f"""
    PRAGMA page_size = {PAGE_BYTES};
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA trusted_schema = OFF;
"""
# The rollback journal is deleted at each commit, so a gallery is one file and no journal outlives a removal.
# On macOS a plain fsync leaves the data in the drive's cache; elsewhere `fullfsync` changes nothing.
_DURABLE = "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;"
_GIVE_KEY = Remedy(
    "start the service with its key",
    command="give its key in BAREFACE_KEY, or in a file named by --key-file or BAREFACE_KEY_FILE",
    python="give its `key` or `key_file`, or set BAREFACE_KEY",
)
_GIVE_SOURCE_KEY = Remedy(
    "give `import_` its `key` or `key_file`, or set BAREFACE_SOURCE_KEY",
    command="give its key in BAREFACE_SOURCE_KEY, or in a file named by --source-key-file",
)


class Database:
    """The place where a gallery is, or is to be. Nothing is touched before the first use. Thread-safe.

    With a `scratch` connection, that stands in for the file, for one thread.
    """

    def __init__(
        self, location: str | os.PathLike[str], secret: Secret | None = None, scratch: sqlite3.Connection | None = None
    ) -> None:
        text = os.fspath(location)
        self.path = None if _URL.match(text) else Path(text).absolute()
        self._engine = _postgresql(text) if self.path is None else _sqlite(self.path, scratch)
        url = self._engine.url
        self.label = text if self.path else str(url.set(drivername="postgresql", query={}))
        self.secret, self._give_key = secret, _GIVE_KEY
        self._cipher: Cipher | None = None
        self._writer = threading.Lock()  # spares this process's threads SQLite's polling for the lock
        self._opened, self._is_scratch = False, scratch is not None

    @classmethod
    @contextmanager
    def as_source(cls, location: str | os.PathLike[str], secret: Secret | None) -> Iterator["Database"]:
        """A gallery that is only read, and need not be encrypted. A file in an older format is migrated in a copy."""
        with closing(cls(location, secret)) as database:
            database._give_key, found = _GIVE_SOURCE_KEY, database._format()
            if database.path is not None and found is not None and found < schema.FORMAT_VERSION:
                copy = sqlite3.connect("", isolation_level=None)  # a temporary file without a name
                try:
                    with closing(sqlite3.connect(database.path, timeout=LOCK_WAIT_S)) as original:
                        original.backup(copy)
                except sqlite3.Error as error:
                    raise database._explained(error) from None
                database.close()
                database._engine, database._is_scratch = _sqlite(database.path, copy), True
            with database._tables(_BEGIN_READING, may_be_plain=True) as tables:
                database.secret = secret if tables.seal.cipher else None
            yield database

    def exists(self) -> bool:
        """Whether there is a gallery here. One in an older format is migrated."""
        if not self._opened and (found := self._format()) is not None:
            if found < schema.FORMAT_VERSION:
                try:
                    with self._writer, self._transaction(_BEGIN_WRITING) as connection:
                        migrate(connection)
                except GalleryError as error:
                    raise GalleryError(f"{error} It is from an earlier release, and must be upgraded once.") from None
            self._opened = True
        return self._opened

    def create(self, header: Header, version: str) -> None:
        """Make an empty gallery, unless there is one already. It is encrypted if there is a key."""
        if self.exists():
            return
        cipher = new_cipher(self.secret) if self.secret else None
        if self.path is not None:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                _touch(self.path)
            except OSError as error:
                raise GalleryError(
                    f"{self.label}: cannot make a gallery here ({error.strerror}); choose another place."
                ) from None
        with self.creating() as connection:
            if not connection.execute(schema.header.select()).first():
                first = {"format_version": schema.FORMAT_VERSION, "key_check": cipher and cipher.check}
                connection.execute(insert(schema.header), first | header._asdict())
                tables = Tables(connection, header, Seal(self.label, self.path is not None, cipher))
                tables.begin_version(header.method, version, State.IN_USE)
                self._cipher = cipher

    @contextmanager
    def creating(self) -> Iterator[Connection]:
        """A transaction in which the tables exist, though they may be empty."""
        with self._writer, self._transaction(_BEGIN_WRITING) as connection:
            schema.metadata.create_all(connection)
            yield connection
        self._opened = True

    def reading(self) -> AbstractContextManager[Tables]:
        return self._tables(_BEGIN_READING)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """All of the block's changes are on disk when it ends, or none is.

        The block may call `reading` only before its first change, since SQLite can lock readers out.
        """
        self._require()
        with self._writer, self._tables(_BEGIN_WRITING) as tables:
            yield tables

    def change_key(self, secret: Secret | None) -> None:
        """Encrypt everything under this key, or decrypt it."""
        self._require()
        cipher = new_cipher(secret) if secret else None
        with self._writer:
            with self._tables(_BEGIN_WRITING, may_be_plain=True) as tables:
                reseal(tables, replace(tables.seal, cipher=cipher))
            self.secret, self._cipher = secret, cipher

    def close(self) -> None:
        self._engine.dispose()

    def _format(self) -> int | None:
        if self.path is not None and not self._is_scratch and not self.path.exists():
            return None
        with self._transaction(_BEGIN_READING) as connection:
            present = inspect(connection).get_table_names()
            if schema.header.name in present:
                return stored_format(connection)
        if present and self.path is not None:
            raise InputError(f"{self.label}: this is another program's database; give a gallery's path.")
        return None

    def _require(self) -> None:
        if not self.exists():
            raise InputError(f"{self.label}: there is no gallery here; check the spelling, or start one with `enroll`.")

    @contextmanager
    def _tables(self, begin: dict[str, list[str]], *, may_be_plain: bool = False) -> Iterator[Tables]:
        """The format and the key are checked each time, since another program may have changed them."""
        self._require()
        with self._transaction(begin) as connection:
            found = execute(connection, "SELECT * FROM bareface_gallery", {})
            columns = [column[0] for column in getattr(found, "cursor", found).description]
            [row] = (dict(zip(columns, values, strict=True)) for values in found.fetchall())
            if row["format_version"] != schema.FORMAT_VERSION:
                raise InputError(
                    f"{self.label}: gallery format {row['format_version']} is not one that this release reads; "
                    "upgrade bareface."
                )
            if row["key_check"] is None and self.secret is not None and not may_be_plain:
                remedy = Remedy(
                    "leave the key out",
                    command="encrypt it with `bareface gallery encrypt`, or leave the key out",
                    python="encrypt it with `Gallery.encrypt`, or leave the key out",
                )
                raise GalleryError(
                    f"{self.label}: a key is given, but the gallery is not encrypted", "not_encrypted", remedy
                )
            cipher = None if row["key_check"] is None else self._unlocked(row["key_check"])
            seal = Seal(self.label, self.path is not None, cipher)
            yield Tables(connection, Header(*(row[name] for name in Header._fields)), seal)

    def _unlocked(self, check: str) -> Cipher:
        """A key file is read again when the gallery's key changes, so a server follows a new one."""
        if self.secret is None:
            raise GalleryError(f"{self.label}: this gallery is encrypted", "no_key", self._give_key)
        cipher = self._cipher
        if cipher is None or cipher.check != check:
            cipher = self._cipher = unlock(self.secret, check)
        if cipher is None:
            raise GalleryError(f"{self.label}: the key is wrong for this gallery", "wrong_key", self._give_key)
        return cipher

    @contextmanager
    def _transaction(self, begin: dict[str, list[str]]) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                for statement in begin[connection.dialect.name]:
                    execute(connection, statement, {})
                if sys.platform == "win32" and begin is _BEGIN_WRITING and self.path and not self._is_scratch:
                    with suppress(OSError):  # else SQLite makes it, with the folder's access list
                        _touch(Path(f"{self.path}-journal"))
                yield connection
        except exc.DBAPIError as error:
            raise self._explained(error.orig) from None
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _explained(self, error: BaseException | None) -> Exception:
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
        if code == "SQLITE_NOTADB" or (self.path is not None and self.path.is_dir()):
            return InputError(f"{self.label}: this is not a gallery; the gallery comes before the scans.")
        cause = str(error).partition("\n")[0]
        remedy = next((text for codes, text in _REMEDIES if code.startswith(codes)), _LAST_REMEDY)
        return GalleryError(f"{self.label}: {cause}; {remedy}.")


_REMEDIES: Sequence[tuple[tuple[str, ...], str]] = (
    (
        ("SQLITE_FULL", "SQLITE_IOERR", "53100"),
        "the gallery is as it was, so free some disk space and try again",
    ),
    (("SQLITE_BUSY", "55P03"), f"another program has held it for {LOCK_WAIT_S} s, so try again later"),
    (("SQLITE_CORRUPT", "XX001"), "restore it from a backup"),
    (("SQLITE_",), "check that you may read and write this file and its folder"),
)
_LAST_REMEDY = "check the URL, the user's rights and that the server is running"


def _touch(path: Path) -> None:
    # Closing a descriptor of an existing file would drop the locks that SQLite holds on it.
    try:
        create_private(path)
    except FileExistsError:
        make_private(path)


def _sqlite(path: Path, scratch: sqlite3.Connection | None) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = scratch or sqlite3.connect(
            path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False
        )
        connection.executescript(_PRAGMAS if scratch else _PRAGMAS + _DURABLE)
        return connection

    pool = {"poolclass": StaticPool} if scratch else {"poolclass": QueuePool, "max_overflow": -1}
    return create_engine("sqlite://", creator=connect, hide_parameters=True, **pool)


def _postgresql(text: str) -> Engine:
    malformed = InputError(
        "A gallery's URL has the form postgresql://user:password@host:port/database, "
        "with any @ in the password written %40."
    )
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise malformed from None
    if url.get_backend_name() not in ("postgres", "postgresql") or "@" in f"{url.host}{url.database}":
        raise malformed
    url = url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query})
    try:
        engine = create_engine(url, pool_pre_ping=True, max_overflow=-1, hide_parameters=True)
    except ImportError:
        raise InputError("A PostgreSQL gallery needs an extra", "missing_extra", installing("postgres")) from None
    from psycopg.pq import Format

    @event.listens_for(engine, "before_cursor_execute")
    def in_binary(connection: Connection, cursor: Any, *_: object) -> None:
        if getattr(cursor, "name", None):  # one that streams blocks, which as text would be twice as large
            cursor.format = Format.BINARY

    return engine
