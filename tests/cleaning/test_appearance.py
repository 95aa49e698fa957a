import io
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree

import bareface
from bareface.core.rangeface import Grid, grid_triangles
from bareface.geometry.raster import rasterize
from bareface.geometry.rigid import turn
from bareface.geometry.topology import boundary
from bareface.io.meshes.load import load_mesh
from bareface.io.read import read_scan
from bareface.output.save import save_face
from bareface.simulate.loading import load_simulator

SKIN, BROW = (200, 140, 110), (70, 40, 30)


@cache
def relief(closed):
    """A face with a green box fused over its mouth and no skin under that, as an open sheet or a solid."""
    person, grid = load_simulator().person(31), Grid(96, 72, 2.0, 100.3)
    z = rasterize(*grid.project(person.neutral_mm), person.neutral_mm[:, 2], person.model.triangles, grid.shape)
    x, y = np.moveaxis(grid.xy_mm, -1, 0)
    bare = grid.points_mm(z.clip(-110)).reshape(-1, 3).astype(float)
    box = ((np.abs(x - 5) < 28) & (np.abs(y + 42) < 18)).ravel()
    vertices, triangles = bare.copy(), grid_triangles(np.ones(grid.shape, bool))
    vertices[box, 2] = 20
    if closed:
        rim = boundary(triangles)
        triangles = np.vstack([triangles, np.column_stack([rim[:, ::-1], np.full(len(rim), len(vertices))])])
        vertices, box = np.vstack([vertices, [0, 0, -220]]), np.append(box, False)
    return SimpleNamespace(vertices=vertices, triangles=triangles, box=box, bare=bare)


def is_closed(vertices, triangles):
    mesh = trimesh.Trimesh(vertices, triangles, process=False)
    return mesh.is_watertight and mesh.is_winding_consistent


def jpeg(colour):
    pixels = np.random.default_rng(0).normal(colour, 3, (64, 64, 3)).clip(0, 255).astype(np.uint8)
    pixels[:, 48:] = (0, 255, 0)
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


def uv_of(mesh):
    """The box lies in a green stripe of the texture."""
    return np.where(mesh.box[:, None], (0.9, 0.5), mesh.vertices[:, :2] / (400, 300) + (0.3, 0.5)).round(6)


@pytest.fixture
def two_materials(tmp_path):
    """A closed OBJ in metres, whose left and right halves have textures of their own."""
    mesh = relief(True)
    lines = ["mtllib head.mtl", *(f"v {x} {y} {z}" for x, y, z in (mesh.vertices / 1000).round(7))]
    lines += [f"vt {u} {v}" for u, v in uv_of(mesh)]
    left = mesh.vertices[mesh.triangles[:, 0], 0] > 0
    for name, chosen, colour in (("left", left, SKIN), ("right", ~left, np.add(SKIN, 12))):
        lines += [f"usemtl {name}", *(f"f {a}/{a} {b}/{b} {c}/{c}" for a, b, c in mesh.triangles[chosen] + 1)]
        (tmp_path / f"{name}.jpg").write_bytes(jpeg(colour))
    (tmp_path / "head.mtl").write_text("".join(f"newmtl {n}\nKd 1 1 1\nmap_Kd {n}.jpg\n" for n in ("left", "right")))
    (tmp_path / "head.obj").write_text("\n".join(lines))
    return tmp_path / "head.obj"


def save_clean(path, kind=True, unit=1000):
    scan = read_scan(path, mm_per_unit=unit)
    face = bareface.analyze(scan, occluded=scan.vertices_mm[:, 2] > 19)
    return save_face(face, path.parent / "out", clean=kind)


@pytest.mark.parametrize("kind", ["obj", "glb"])
def test_several_materials_keep_their_textures_and_uvs(two_materials, kind):
    mesh, out = relief(True), two_materials.parent / "out"

    report = save_clean(two_materials, kind)

    written = load_mesh(out / f"head.clean.{kind}")
    assert (
        len(written.parts) == 3 and all(part.texture for part in written.parts) and not report["cleaning"]["warnings"]
    )
    everything = b"".join(path.read_bytes() for path in out.iterdir())
    assert jpeg(SKIN) in everything and jpeg(np.add(SKIN, 12)) in everything
    corners = np.vstack(
        [np.dstack([written.vertices[part.triangles], part.uv]).reshape(-1, 5) for part in written.parts]
    )
    distance, _ = KDTree(corners).query(np.hstack([mesh.vertices / 1000, uv_of(mesh)]))
    assert (distance[~mesh.box] < 1e-6).mean() > 0.98 and distance[mesh.box].min() > 1e-3
    colours = read_scan(out / f"head.clean.{kind}", mm_per_unit=1000, color="auto").picture
    assert np.abs(colours.astype(int) - SKIN).max() < 30
    if kind == "obj":
        assert is_closed(written.vertices, written.triangles)


def test_a_loss_of_texture_is_reported(two_materials):
    (two_materials.parent / "left.jpg").unlink()

    warnings = save_clean(two_materials, "stl")["cleaning"]["warnings"]

    assert "left.jpg" in warnings[0] and "STL" in warnings[1]
    assert trimesh.load(two_materials.parent / "out/head.clean.stl").is_watertight


def test_a_ply_keeps_a_texture(two_materials):
    two_materials.write_text(two_materials.read_text().replace("usemtl right\n", ""))

    save_clean(two_materials, "ply")

    colours = read_scan(two_materials.parent / "out/head.clean.ply", mm_per_unit=1000, color="auto").picture
    assert np.abs(colours.astype(int) - SKIN).max() < 20


def test_node_transforms_are_applied(tmp_path):
    mesh, placed = relief(True), np.eye(4)
    placed[:3] = np.column_stack([turn(0, 90, 20) * 1000, [40, -7, 300]])
    local = trimesh.transform_points(mesh.vertices, np.linalg.inv(placed))
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.Trimesh(local, mesh.triangles, process=False), transform=placed)
    scene.export(tmp_path / "head.glb")

    save_clean(tmp_path / "head.glb", unit=1)

    distance, _ = KDTree(load_mesh(tmp_path / "out/head.clean.glb").vertices).query(mesh.vertices)
    assert (distance[~mesh.box] < 1e-3).mean() > 0.98 and distance[mesh.box].min() > 5


def test_vertex_colours_and_coordinates_are_exact_and_the_patch_blends_in(tmp_path):
    mesh = relief(False)
    colours = np.where(mesh.box[:, None], (0, 255, 0), SKIN + mesh.vertices[:, :1] // 4).astype(np.uint8)
    trimesh.Trimesh(mesh.vertices / 10, mesh.triangles, vertex_colors=colours, process=False).export(tmp_path / "a.ply")

    save_clean(tmp_path / "a.ply", unit=10)

    before, after = (trimesh.load(tmp_path / name, process=False) for name in ("a.ply", "out/a.clean.ply"))
    new = after.metadata["_ply_raw"]["vertex"]["data"]["restored"] == 1
    distance, source = KDTree(before.vertices).query(after.vertices[~new])
    assert not distance.any() and np.array_equal(after.visual.vertex_colors[~new, :3], colours[source])
    assert new.any() and np.abs(after.visual.vertex_colors[new, :3] - (SKIN + after.vertices[new, :1] * 2.5)).max() < 5


@pytest.mark.parametrize("kind", ["ply", "glb"])
def test_a_hidden_brow_comes_back_from_the_other_side_without_the_occluders_colour(tmp_path, kind):
    mesh = relief(False)
    x, y, _ = mesh.bare.T
    cover = (np.abs(x - 34) < 26) & (np.abs(y - 45) < 16)

    def painted(x, y):
        colours = np.where(((np.abs(np.abs(x) - 32) < 16) & (np.abs(y - 48) < 5))[..., None], BROW, SKIN)
        colours[(np.abs(x - 34) < 28) & (np.abs(y - 45) < 18) & ((y > 45) | (np.abs(x - 34) < 26))] = (0, 255, 0)
        return colours.astype(np.uint8)  # the green runs over the upper edge of the cover

    shape = trimesh.Trimesh(
        np.where(cover[:, None], mesh.bare * (1, 1, 0) + (0, 0, 20), mesh.bare), mesh.triangles, process=False
    )
    if kind == "ply":
        shape.visual.vertex_colors = painted(x, y)
    else:
        texels = np.linspace(-120, 120, 480)
        image = Image.fromarray(painted(*np.meshgrid(texels, -texels)))
        shape.visual = trimesh.visual.TextureVisuals(mesh.bare[:, :2] / 240 + 0.5, image=image)
    shape.export(tmp_path / f"a.{kind}")

    save_clean(tmp_path / f"a.{kind}", unit=1)

    result = read_scan(tmp_path / f"out/a.clean.{kind}", mm_per_unit=1, color="auto")
    x, y, _ = result.vertices_mm.T
    new = KDTree(shape.vertices).query(result.vertices_mm)[0] > 1e-3
    colours = result.picture.astype(int)
    assert np.abs(np.median(colours[new & (np.abs(x - 32) < 10) & (np.abs(y - 48) < 2)], axis=0) - BROW).max() < 25
    assert np.abs(np.median(colours[new & (y < 38)], axis=0) - SKIN).max() < 15
    assert (colours[new, 1] < colours[new, 0]).all()
