"""PLY in the forms that its specification allows, each as text and in both byte orders."""

import struct
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bareface.io.meshes.load import load_mesh
from bareface.io.read import read_scan
from bareface.io.source import Source

CODES = {"uchar": "B", "short": "h", "int": "i", "uint32": "I", "float": "f", "float64": "d"}
XYZ = ["float x", "float y", "float z"]
POINTS = [[0, 0, 0], [200, 0, 0], [0, 200, 0], [200, 200, 0], [0, 400, 0.5]]
encodings = pytest.mark.parametrize("order", ["", "<", ">"])


def ply(order, **elements):
    """Each element is its properties, as in a header, and its rows."""
    form = {"": "ascii", "<": "binary_little_endian", ">": "binary_big_endian"}[order]
    header, body = f"ply\nformat {form} 1.0\n", b""
    for name, (properties, rows) in elements.items():
        header += f"element {name} {len(rows)}\n" + "".join(f"property {each}\n" for each in properties)
        for row in rows:
            cells = []
            for (*kinds, _), value in zip(map(str.split, properties), row, strict=True):
                listed = kinds[0] == "list"
                cells += (
                    [(kinds[1], len(value)), *((kinds[2], each) for each in value)] if listed else [(kinds[0], value)]
                )
            packed = [
                struct.pack(order + CODES[kind], value) if order else f"{value} ".encode() for kind, value in cells
            ]
            body += b"".join(packed) + b"\n" * (not order)
    return f"{header}end_header\n".encode() + body


def loaded(data):
    return load_mesh(Source(data, "a.ply"))


@encodings
@given(st.lists(st.lists(st.integers(0, 4), max_size=6), min_size=1, max_size=6))
def test_polygons_of_any_sizes_between_other_properties(order, polygons):
    faces = ["short flags", "list uchar int vertex_indices", "float quality"], [[7, each, 0.5] for each in polygons]
    mesh = loaded(ply(order, vertex=(XYZ, POINTS), face=faces, edge=(["int a", "int b"], [[0, 1]])))
    fanned = [[each[0], b, c] for each in polygons for b, c in pairwise(each[1:])]
    assert mesh.vertices.tolist() == POINTS
    assert ([] if mesh.triangles is None else mesh.triangles.tolist()) == fanned


@encodings
def test_strips_keep_their_winding_and_lose_their_degenerate_joints(order):
    runs = ["list int int vertex_indices"], [[[0, 1, 2, 3, -1, 2, 3, 4]], [[0, 0, 0, 1, 2]]]
    mesh = loaded(ply(order, vertex=(XYZ, POINTS), tristrips=runs))
    assert mesh.triangles.tolist() == [[0, 1, 2], [2, 1, 3], [2, 3, 4], [0, 1, 2]]


@encodings
def test_lists_on_vertices_and_elements_in_any_order(order):
    vertex = ["list uchar uint32 views", "float64 z", "float x", "float y", "uchar red", "uchar green", "uchar blue"]
    rows = [[list(range(at)), z + 5e9, x, y, 9, 8, 7] for at, (x, y, z) in enumerate(POINTS)]
    camera, face = (["float focal"], [[1]]), (["list uchar int vertex_index"], [[[0, 1, 2]]])
    mesh = loaded(ply(order, camera=camera, face=face, vertex=(vertex, rows)))
    np.testing.assert_array_equal(mesh.vertices, np.add(POINTS, [0, 0, 5e9]))
    assert mesh.triangles.tolist() == [[0, 1, 2]] and (mesh.colours == (9, 8, 7)).all()


def test_text_is_a_stream_of_numbers_with_either_decimal_mark(put, refusal):
    header, body = ply("", vertex=(XYZ, POINTS)).split(b"end_header\n")
    for changed in body.replace(b" ", b"\n"), body.replace(b"\n", b" "), body.replace(b".", b","):
        assert loaded(header + b"end_header\n" + changed).vertices.tolist() == POINTS
    assert "more values" in refusal(put("a.ply", header + b"end_header\n" + body.replace(b"\n", b"255\n")))


def test_meshlabs_textures_go_by_face(put):
    put("red.png", np.full((2, 2, 3), (0, 0, 255), np.uint8))
    put("blue.png", np.full((2, 2, 3), (255, 0, 0), np.uint8))
    properties = ["list uchar int vertex_indices", "list uchar float texcoord", "int texnumber"]
    rows = [[[0, 1, 3, 2], [0.5] * 8, 0], [[2, 3, 4], [0.25] * 6, 1]]
    data = ply("<", vertex=(XYZ, POINTS), face=(properties, rows))
    path = put(
        "a.ply", data.replace(b"element", b"comment TextureFile red.png\ncomment TextureFile blue.png\nelement", 1)
    )
    assert read_scan(path, color="auto").picture[[0, 4]].tolist() == [[255, 0, 0], [0, 0, 255]]
    assert [part.uv.shape for part in load_mesh(path).parts] == [(2, 3, 2), (1, 3, 2)]


@pytest.mark.parametrize("word", ["1.#QNAN", "-1.#IND00", "1.#INF", "-1.#INF00e+000", "1,#QNAN0", "-1.#J", "-nan(ind)"])
def test_what_microsofts_c_prints_for_no_number_is_a_hole_in_any_text_format(put, word):
    rows = [[word] * 3, *POINTS, [word, 0, word]]
    files = {
        "a.ply": ply("", vertex=(XYZ, rows)),
        "a.obj": "".join(f"v {x} {y} {z}\n" for x, y, z in rows).replace(",", "."),
        "a.xyz": "".join(f"{x} {y} {z}\n" for x, y, z in rows),
        "a.csv": "x;y;z;remark\n" + "".join(f"{x};{y};{z};seen\n" for x, y, z in rows),
    }
    for name, content in files.items():
        read = read_scan(put(name, content), mm_per_unit=1)
        np.testing.assert_array_equal(read.vertices_mm, [[np.nan] * 3, *POINTS, [np.nan] * 3], err_msg=name)
