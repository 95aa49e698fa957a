import sys

import numpy as np
import pytest

from bareface.core.errors import InputError
from bareface.io.folders import companion, find_scans


def names(*inputs, **options):
    return [scan.relative.as_posix() for scan in find_scans(inputs, **options).scans]


def test_what_is_not_a_scan_is_passed_over_and_counted(put, tmp_path, depth, viewer_csv):
    grey = depth.astype(np.uint8)
    scans = {
        "a_Depth.raw": depth.tobytes(),
        "bo mask.png": depth,
        "cloud.txt": "x y z\n" + "1.5 2.5 700.5\n" * 2000,
        "s/Zoë.OBJ": "v 0 0 0",
        "s/b.abs.gz": b"x",
        "s/depth.npy": depth,
    }
    others = {
        ".DS_Store": b"x",
        "._bo mask.png": b"x",
        ".cache/c.png": depth,
        "a_Depth.png": np.dstack([grey, grey, 255 - grey]),
        "a_Depth_metadata.csv": viewer_csv,
        "a_Color.raw": b"xx",
        "a_Color_metadata.csv": viewer_csv.replace("Depth", "Color"),
        "a_ir.png": depth,
        "camera.json": {},
        "k.txt": "58 58 31 24",
        "licence.txt": "Some words. " * 3000,
        "scores.csv": "ann,bo,1.5\n" * 3000,
        "s/K.npy": np.eye(3),
        "s/Zoë.jpg": grey,
        "s/Zoë.mtl": "newmtl a",
        "s/mask.npy": grey > 0,
        "s/mask.png": grey,
    }
    for name, content in (scans | others).items():
        put(name, content)
    assert names(tmp_path) == list(scans)
    assert find_scans([tmp_path]).passed_over == len(others)
    assert "s/mask.png" in names(tmp_path, range_images=True)


def test_damaged_and_missing_scans_are_listed_to_be_refused(put, tmp_path):
    put("empty.png", b"")
    put("cut.npy", b"\x93NUM")
    assert names(tmp_path, tmp_path / "absent.ply") == ["cut.npy", "empty.png", "absent.ply"]


def test_frames_are_in_the_order_of_their_numbers(put, tmp_path, depth):
    for number in (10, 9, 100):
        put(f"f{number}.png", depth)
    assert names(tmp_path) == ["f9.png", "f10.png", "f100.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_linked_folders_are_followed_but_not_in_circles(put, tmp_path, depth):
    put("store/a.png", depth)
    (tmp_path / "people").mkdir()
    (tmp_path / "people/ann").symlink_to(tmp_path / "store")
    (tmp_path / "store/back").symlink_to(tmp_path / "people")
    assert names(tmp_path / "people") == ["ann/a.png"]


def test_a_eurecom_bitmap_gives_way_to_its_millimetres(put, tmp_path):
    bitmap = put("Depth/DepthBMP/depth_0001_s1_Smile.bmp", np.zeros((4, 4), np.uint8))
    put("Depth/DepthKinect/depth_0001_s1_Smile.txt", "200 100 700\n")
    assert names(tmp_path) == ["Depth/DepthKinect/depth_0001_s1_Smile.txt"]
    assert names(bitmap.parent) == [bitmap.name]


def test_companions_have_the_same_relative_path_and_stem(put, tmp_path):
    put("scans/ann/a.1.abs.gz", b"x")
    picture = put("colour/ann/a.1.jpg", b"x")
    (scan,) = find_scans([tmp_path / "scans"]).scans
    assert companion(tmp_path / "colour", scan, "color") == picture
    assert companion(tmp_path / "colour", scan, "landmarks") is None
    assert [companion(given, scan, "color") for given in (picture, None, "auto")] == [picture, None, "auto"]
    with pytest.raises(InputError, match=r"a\.1\.abs\.gz: .* has no a\.1\.png"):
        companion(tmp_path, scan, "color")
