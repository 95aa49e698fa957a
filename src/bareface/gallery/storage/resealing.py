"""Storing everything again under another key, or under none."""

from typing import NamedTuple

from tqdm import tqdm

from bareface.gallery.storage.sealing import Seal
from bareface.gallery.storage.versions import Versions

_ROWS_AT_ONCE = 100


class _Sealed(NamedTuple):
    kind: str
    table: str
    column: str
    ids: tuple[str, ...]  # the primary key
    place: str  # as `tables.py` and `versions.py` give it to the seal
    joins: str = ""


_NAMED = "JOIN bareface_people p ON p.id = {}.person_id"
_SEALED = (
    _Sealed("face", "bareface_scans", "measured", ("id",), "p.name, t.digest", _NAMED.format("t")),
    _Sealed(
        "template",
        "bareface_templates",
        "template",
        ("scan_id", "version_id"),
        "p.name, s.digest, t.version_id",
        "JOIN bareface_scans s ON s.id = t.scan_id " + _NAMED.format("s"),
    ),
    _Sealed("block", "bareface_blocks", "block", ("version_id", "number"), "t.version_id, t.number"),
    _Sealed("calibration", "bareface_calibrations", "calibration", ("version_id",), "t.version_id"),
)


def reseal(tables: Versions, seal: Seal) -> None:
    """Within one transaction, so that a gallery is never under two keys."""
    total = sum(tables.value(f"SELECT count(*) FROM {each.table}") for each in _SEALED)
    with tqdm(total=total, desc="Changing the key", unit="row", delay=1, disable=None) as bar:
        for kind, table, column, ids, place, joins in _SEALED:
            order, given = ", ".join(f"t.{each}" for each in ids), ", ".join(f":{each}" for each in ids)
            read = f"""SELECT {order}, {place}, t.{column} FROM {table} t {joins}
                WHERE ({order}) > ({given}) ORDER BY {order} LIMIT {_ROWS_AT_ONCE}"""
            write = f"UPDATE {table} SET {column} = :data WHERE ({', '.join(ids)}) = ({given})"
            last = dict.fromkeys(ids, -1)
            while rows := tables.rows(read, **last):
                changes = []
                for *values, data in rows:
                    last, whose = dict(zip(ids, values, strict=False)), (kind, *values[len(ids) :])
                    changes.append(last | {"data": seal.close(tables.seal.open(data, *whose), *whose)})
                tables.run_each(write, changes)
                bar.update(len(rows))
    tables.run("UPDATE bareface_gallery SET key_check = :check", check=seal.cipher and seal.cipher.check)
