"""What format 1 stored must open in every later release. Never edit the `format1` files."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect, text

from bareface.core.errors import InputError
from bareface.gallery.storage import migrations, schema

FORMAT_2 = {
    "bareface_blocks": "version_id number revision people block",
    "bareface_calibrations": "version_id calibration",
    "bareface_gallery": "format_version method reference model model_digest key_check",
    "bareface_people": "id name searchable",
    "bareface_scans": "id person_id digest enrolled_at measured",
    "bareface_templates": "scan_id version_id template",
    "bareface_versions": "id method version state revision",
    "bareface_waiting": "version_id person_id",
}
pytestmark = pytest.mark.filterwarnings("ignore:.*calibrate again")


@pytest.fixture
def old_file(tmp_path):
    """A gallery, and so also an export, of ann (person 1) and Zoë (person 2, mirrored, with a picture)."""
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(Path(__file__).with_name("format1.sql").read_text("utf-8"))
    return tmp_path / "old.db"


@pytest.fixture
def old(old_file, location):
    """The same gallery in each database."""
    if isinstance(location, Path):
        return old_file.rename(location)
    import psycopg

    with psycopg.connect(location) as target, closing(sqlite3.connect(old_file)) as source:
        target.execute(Path(__file__).with_name("format1.postgresql.sql").read_text())
        for table in "gallery", "people", "scans", "templates", "keys", "removals", "calibrations":
            for row in source.execute(f"SELECT * FROM bareface_{table}"):
                unpadded = [value[1024:] if isinstance(value, bytes) else value for value in row]
                target.execute(f"INSERT INTO bareface_{table} VALUES ({', '.join(['%s'] * len(row))})", unpadded)
        target.execute("SELECT setval('bareface_people_id_seq', 3), setval('bareface_scans_id_seq', 3)")
    return location


def layout(gallery):
    with gallery._database._engine.connect() as connection:
        found = inspect(connection)
        return {
            table: (
                [(each["name"], str(each["type"]), each["nullable"]) for each in found.get_columns(table)],
                found.get_pk_constraint(table)["constrained_columns"],
                sorted(each["column_names"] for each in found.get_indexes(table)),
                sorted((each["constrained_columns"], each["referred_table"]) for each in found.get_foreign_keys(table)),
            )
            for table in found.get_table_names()
        }


@pytest.mark.parametrize("version", ["blocks-1", "a later model"])
def test_format_1_opens_whole(old, open_gallery, blocks, scan, version):
    analysed = []
    gallery = open_gallery(blocks(version, finds=lambda scan: not analysed.append(scan)))
    assert gallery.refresh().names == ["ann", "Zoë"] and len(analysed) == (0 if version == "blocks-1" else 2)
    assert [gallery.identify(scan(person, 1)).match for person in (1, 2, 3)] == ["ann", "Zoë", None]
    assert gallery.calibration == {"offset": 1.5} and gallery.roll("zoe").total == 1
    assert not gallery.enroll("ann", scan(1)).added and gallery.enroll("cy", scan(3)).added
    gallery.remove("ann")
    with gallery._database.reading() as tables:
        assert tables.value("SELECT count(*) FROM bareface_templates") == 2


def test_format_1_is_imported_and_stays_as_it_is(old_file, open_gallery, scan):
    before, gallery = old_file.read_bytes(), open_gallery()
    gallery.import_(old_file, with_calibration=True)
    assert [gallery.identify(scan(person, 1)).match for person in (1, 2, 3)] == ["ann", "Zoë", None]
    assert gallery.calibration == {"offset": 1.5} and old_file.read_bytes() == before


def test_a_migrated_gallery_has_the_tables_of_a_new_one(old, open_gallery, request, tmp_path):
    fresh = tmp_path / "new.db" if isinstance(old, Path) else request.getfixturevalue("postgres").new_url()
    new, migrated = layout(open_gallery(at=fresh).create()), layout(open_gallery().create())
    assert migrated == new
    columns = {table: " ".join(each[0] for each in found[0]) for table, found in new.items()}
    assert columns == FORMAT_2 or schema.FORMAT_VERSION > 2
    assert sorted(migrations.MIGRATIONS) == list(range(1, schema.FORMAT_VERSION))


def test_a_migration_is_applied_once_and_whole_or_not_at_all(gallery, open_gallery, monkeypatch):
    def add_column(connection):
        connection.execute(text("ALTER TABLE bareface_people ADD COLUMN note TEXT"))

    now = schema.FORMAT_VERSION
    with monkeypatch.context() as later:
        later.setattr(schema, "FORMAT_VERSION", now + 2)
        later.setattr(migrations, "MIGRATIONS", {now: add_column, now + 1: lambda connection: 1 / 0})
        with pytest.raises(ZeroDivisionError):
            open_gallery().names()
        migrations.MIGRATIONS[now + 1] = lambda connection: None
        assert open_gallery().names() == open_gallery().names() == ["ann", "bo"]
    for program in open_gallery(), gallery:
        with pytest.raises(InputError, match="upgrade bareface"):
            program.names()
