import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bareface import Gallery, GalleryError, InputError
from bareface.gallery.records import make_enrolment
from bareface.gallery.storage import encryption, resealing
from bareface.gallery.storage.encryption import Secret
from bareface.gallery.storage.sealing import Seal

pytest.importorskip("cryptography", reason="the encryption extra is not installed")
KEY, OTHER = "a key that is long enough", "another key, also long enough"


@pytest.fixture(autouse=True)
def quick_keys(monkeypatch):
    monkeypatch.setitem(encryption._SCRYPT, "n", 16)


@pytest.fixture
def with_key(location, blocks):
    with ExitStack() as stack:
        yield lambda key=None, at=location, **more: stack.enter_context(Gallery(at, method=blocks(), key=key, **more))


def stored(gallery):
    """Every byte of a file and what lies beside it, or of a database's rows."""
    if gallery.path is not None:
        return b"".join(path.read_bytes() for path in gallery.path.parent.glob(f"{gallery.path.name}*"))
    with gallery._database.reading() as tables:
        rows = [row for each in resealing._SEALED for row in tables.rows(f"SELECT {each.column} FROM {each.table}")]
    return b"".join(row[0] for row in rows)


def traces(enrolment):
    """Pieces of the face, its picture, the template and the search key, which is the template's start."""
    whole = enrolment.measured, enrolment.template.tobytes()
    pieces = {data[start : start + 24] for data in whole for start in range(0, len(data) - 24, 24)}
    return {piece for piece in pieces if len(set(piece)) > 8}


@pytest.mark.filterwarnings("ignore:.*calibrate again")
def test_a_key_leaves_nothing_of_a_face_in_a_gallery_or_its_export(with_key, blocks, scan, tmp_path, monkeypatch):
    monkeypatch.setattr(resealing, "_ROWS_AT_ONCE", 3)
    picture = np.random.default_rng(0).integers(0, 256, (32, 32), np.uint8)
    faces = [make_enrolment(replace(scan(person), picture=picture), blocks()) for person in range(9)]
    gallery, pieces = with_key(), set().union(*map(traces, faces))
    for person in range(8):
        gallery.enroll(f"p{person}", faces[person])
    gallery.remove("p3")
    gallery.calibration = {"offset": -2}
    before, plain = gallery.identify(scan(1, 1)), stored(gallery)
    assert sum(piece in plain for piece in pieces) > len(pieces) / 2

    gallery.encrypt(KEY)
    assert with_key(KEY).identify(scan(1, 1)) == before
    gallery.enroll("p8", faces[8])
    gallery.export(tmp_path / "copy.db")

    for each in with_key(KEY), with_key(KEY, tmp_path / "copy.db"):
        data = stored(each)
        assert not any(piece in data for piece in pieces)
        each.rebuild(method=blocks("blocks-1+other", scale=2))
        assert each.identify(scan(8, 1)).match == "p8" and each.calibration == {"offset": -2}


def test_a_changed_key_leaves_nothing_that_the_old_one_opens(with_key, scan):
    gallery = with_key(KEY)
    gallery.enroll("ann", scan(1))
    with gallery._database.reading() as tables:
        ends = [row[0][-200:-180] for row in tables.rows("SELECT measured FROM bareface_scans")]
    gallery.encrypt(OTHER)
    assert gallery.identify(scan(1, 1)) and with_key(OTHER).identify(scan(1, 1))
    assert not any(end in stored(gallery) for end in ends)
    gallery.decrypt()
    assert with_key().identify(scan(1, 1))


def test_a_wrong_missing_or_needless_key_is_a_clear_error(with_key, scan):
    door = with_key()
    door.enroll("ann", scan(1))
    with pytest.raises(GalleryError, match="not encrypted"):
        with_key(KEY).enroll("bo", scan(2))
    with_key(KEY).encrypt()
    for program, cause in (door, "no_key"), (with_key(OTHER), "wrong_key"):
        for use in program.refresh, program.decrypt, lambda program=program: program.enroll("bo", scan(2), force=True):
            with pytest.raises(GalleryError) as error:
                use()
            assert error.value.cause == cause and OTHER not in str(error.value)


def test_a_stopped_change_of_key_changes_nothing(with_key, scan, monkeypatch):
    gallery = with_key(KEY)
    gallery.enroll("ann", scan(1))
    close = Seal.close

    def stop_at_the_keys(seal, data, *place):
        if place[0] == "block":
            raise KeyboardInterrupt
        return close(seal, data, *place)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Seal, "close", stop_at_the_keys)
        gallery.encrypt(OTHER)
    assert gallery.identify(scan(1, 1)) and with_key(KEY).identify(scan(1, 1))


def test_a_running_program_follows_its_key_file(with_key, scan, tmp_path):
    (tmp_path / "key").write_text(KEY)
    door = with_key(key_file=tmp_path / "key")
    door.enroll("ann", scan(1))
    with_key(KEY).encrypt(OTHER)
    (tmp_path / "key").write_text(OTHER)
    assert door.identify(scan(1, 1))


def test_a_face_cannot_be_moved_to_another_name(with_key, scan):
    gallery = with_key(KEY)
    gallery.enroll("ann", scan(1))
    with gallery._database.writing() as tables:
        tables.run("UPDATE bareface_people SET name = 'bo'")
    with pytest.raises(GalleryError, match="tampered"):
        with_key(KEY).verify("bo", scan(1, 1))


def test_import_crosses_keys_and_says_when_faces_lose_theirs(with_key, location, scan, tmp_path):
    with_key(KEY).enroll("ann", scan(1))
    with pytest.warns(UserWarning, match="plain.db is not"):
        with_key(at=tmp_path / "plain.db").import_(location, key=KEY)
    for name, source, key in ("a.db", location, KEY), ("b.db", tmp_path / "plain.db", None):
        with_key(OTHER, tmp_path / name).import_(source, key=key)
        assert with_key(OTHER, tmp_path / name).identify(scan(1, 1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_is_read_as_editors_save_it(tmp_path, monkeypatch, encoding):
    (tmp_path / "key").write_bytes(f"{KEY}é\r\n\r\n".encode(encoding))
    monkeypatch.setenv("BAREFACE_KEY_FILE", str(tmp_path / "key"))
    assert Secret.given(None, None, "BAREFACE_KEY").read() == f"{KEY}é"


def test_no_gallery_is_started_with_an_unusable_key(tmp_path, blocks, monkeypatch):
    (tmp_path / "bytes").write_bytes(bytes(range(128, 160)))
    monkeypatch.setenv("BAREFACE_KEY", "")
    for given in {}, {"key": "short"}, {"key_file": tmp_path / "bytes"}, {"key_file": Path("missing")}:
        with pytest.raises(InputError, match=r"at least 16|cannot be read"):
            Gallery(tmp_path / "g.db", method=blocks(), **given).create()
    monkeypatch.setitem(sys.modules, "cryptography.exceptions", None)
    with pytest.raises(InputError, match=r"bareface\[encryption\]"):
        Gallery(tmp_path / "g.db", method=blocks(), key=KEY).create()
    assert not (tmp_path / "g.db").exists()
