"""glTF and GLB: the scene as it is shown, with its nodes' transforms, morph weights and skins applied."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from bareface.core.frames import Floats, Ints
from bareface.geometry.rigid import rotation
from bareface.io.limits import MAX_PARTS, require_mesh, require_within
from bareface.io.measured import Picture
from bareface.io.meshes.gltf_data import Document, Json
from bareface.io.meshes.mesh import MeshFile, OwnFolder, Part, as_colours, fans, open_texture, strips
from bareface.io.source import Source

_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6  # the modes between the first two are lines
_FACTORS = ("baseColorFactor", "metallicFactor", "roughnessFactor", "emissiveFactor")
_SETTINGS = ("name", "doubleSided", "alphaMode", "alphaCutoff")


class _Placed(NamedTuple):
    name: str
    primitive: Json
    vertices: Floats
    triangles: Ints  # of its own vertices
    first: int  # the row of its first vertex among the scene's


def load_gltf(source: Source) -> MeshFile:
    document = Document.open(source)
    placed = list(_primitives(document))
    vertices = np.concatenate([np.zeros((0, 3)), *(each.vertices for each in placed)])
    triangles = np.concatenate([np.zeros((0, 3), int), *(each.triangles + each.first for each in placed)])
    colours, parts = partial(_colours, document, placed), partial(_parts, document, placed)
    return MeshFile(source, vertices, triangles if len(triangles) else None, colours, parts, document.buffer_files)


def _primitives(document: Document) -> Iterator[_Placed]:
    nodes, meshes = document.json.get("nodes", []), document.json.get("meshes", [])
    world = _world_transforms(document.json)
    shown = [(nodes[index], matrix) for index, matrix in sorted(world.items()) if "mesh" in nodes[index]]
    shown = shown if nodes else [({"mesh": index}, np.eye(4)) for index in range(len(meshes))]
    require_within(sum(len(meshes[node["mesh"]]["primitives"]) for node, _ in shown), MAX_PARTS, "parts")
    vertices = faces = 0
    for node, matrix in shown:
        mesh = meshes[node["mesh"]]
        for primitive in mesh["primitives"]:
            mode = primitive.get("mode", _TRIANGLES)
            if _POINTS < mode < _TRIANGLES or "POSITION" not in primitive["attributes"]:
                continue
            require_mesh(vertices + document.json["accessors"][primitive["attributes"]["POSITION"]]["count"], faces)
            arrays = document.primitive(primitive, ("POSITION", *("JOINTS_0", "WEIGHTS_0") * ("skin" in node)))
            points: Floats = arrays["POSITION"].astype(np.float64)
            for target, weight in zip(
                primitive.get("targets", ()), node.get("weights", mesh.get("weights", ())), strict=False
            ):
                if weight and "POSITION" in target:
                    points += weight * document.array(target["POSITION"])
            if skinned := "JOINTS_0" in arrays:
                points = _skinned(document, document.json["skins"][node["skin"]], world, points, arrays)
            else:
                points = points @ matrix[:3, :3].T + matrix[:3, 3]
            triangles = _triangles(mode, arrays.get("indices", np.arange(len(points))).ravel().astype(np.int64))
            if triangles.max(initial=-1) >= len(points):
                raise ValueError("a face uses a vertex that it lacks")
            mirrored = not skinned and np.linalg.det(matrix) < 0
            yield _Placed(
                str(mesh.get("name", "mesh")), primitive, points, triangles[:, :: -1 if mirrored else 1], vertices
            )
            vertices, faces = vertices + len(points), faces + len(triangles)


def _triangles(mode: int, indices: Ints) -> Ints:
    if mode == _STRIP:
        return strips(indices)
    if mode == _FAN:
        return indices[fans(np.array([len(indices)]))[0]]
    return indices[: 0 if mode == _POINTS else len(indices) // 3 * 3].reshape(-1, 3)


def _world_transforms(json: Json) -> dict[int, Floats]:
    """Of the nodes of the default scene, or without one, of all."""
    nodes = json.get("nodes", [])
    require_within(len(nodes), MAX_PARTS, "nodes")
    children = {child for node in nodes for child in node.get("children", ())}
    roots = (
        json["scenes"][json.get("scene", 0)].get("nodes", [])
        if json.get("scenes")
        else set(range(len(nodes))) - children
    )
    world: dict[int, Floats] = {}
    waiting: list[tuple[int, Floats]] = [(root, np.eye(4)) for root in roots]
    while waiting:
        index, above = waiting.pop()
        if index in world:
            raise ValueError("a node has two parents")
        world[index] = above @ _transform(nodes[index])
        waiting += [(child, world[index]) for child in nodes[index].get("children", ())]
    return world


def _transform(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix, (*axis, real) = np.eye(4), node.get("rotation", (0, 0, 0, 1))
    length = np.linalg.norm(axis)
    turn = rotation(np.array(axis) * (2 * np.arctan2(length, real) / length if length else 0))
    matrix[:3] = np.column_stack([turn * node.get("scale", 1), node.get("translation", (0, 0, 0))])
    return matrix


def _skinned(
    document: Document, skin: Json, world: dict[int, Floats], points: Floats, arrays: dict[str, Any]
) -> Floats:
    """The joints alone place a skinned mesh; its own node does not."""
    matrices = np.array([world.get(joint, np.eye(4)) for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        matrices = matrices @ document.array(skin["inverseBindMatrices"])[: len(matrices)].reshape(-1, 4, 4).swapaxes(
            1, 2
        )
    weights = arrays["WEIGHTS_0"] / np.maximum(arrays["WEIGHTS_0"].sum(axis=1, keepdims=True), 1e-9)
    moved = np.zeros_like(points)
    for joint, weight in zip(arrays["JOINTS_0"].T, weights.T, strict=True):
        moved += weight[:, None] * (np.einsum("nij,nj->ni", matrices[joint, :3, :3], points) + matrices[joint, :3, 3])
    return moved


def _colours(document: Document, placed: list[_Placed]) -> Picture | None:
    if not any("COLOR_0" in each.primitive["attributes"] for each in placed):
        return None
    found = (
        document.primitive(each.primitive, ("COLOR_0",)).get("COLOR_0", 0.5 + 0 * each.vertices) for each in placed
    )
    return np.concatenate([as_colours(values[:, :3]) for values in found])


def _parts(document: Document, placed: list[_Placed], folder: OwnFolder) -> list[Part]:
    from trimesh.visual.material import PBRMaterial

    @cache
    def image(texture: int) -> Any:
        entry = document.json["textures"][texture]
        if (
            index := entry.get("source", entry.get("extensions", {}).get("EXT_texture_webp", {}).get("source"))
        ) is None:
            return None
        stored = document.json["images"][index]
        return open_texture(
            document.at(stored["uri"], folder) if "uri" in stored else bytes(document.view(stored["bufferView"]))
        )

    @cache
    def material(index: int | None) -> tuple[Any, Json]:
        """And how its colour texture is mapped."""
        stated = {} if index is None else document.json["materials"][index]
        stated = stated | stated.get("pbrMetallicRoughness", {})
        textures = {name: image(value["index"]) for name, value in stated.items() if name.endswith("Texture")}
        plain = {name: np.array(stated[name], float)[()] for name in _FACTORS if name in stated}
        plain |= {name: stated[name] for name in _SETTINGS if name in stated}
        return PBRMaterial(**plain, **textures), stated.get("baseColorTexture", {})

    parts = []
    for each in placed:
        made, mapping = material(each.primitive.get("material"))
        name = f"TEXCOORD_{mapping.get('texCoord', 0)}"
        uv = (
            _mapped(document.primitive(each.primitive, (name,))[name], mapping)[each.triangles]
            if name in each.primitive["attributes"]
            else None
        )
        bare = uv is None and "material" not in each.primitive
        parts.append(Part(each.name, each.triangles + each.first, uv, None if bare else made))
    return parts


def _mapped(uv: Floats, mapping: Json) -> Floats:
    """With v upward, after KHR_texture_transform, by which quantised UVs get their scale back."""
    change = mapping.get("extensions", {}).get("KHR_texture_transform", {})
    turn = rotation([0, 0, change.get("rotation", 0)])[:2, :2]
    return ((uv * np.array(change.get("scale", 1.0))) @ turn + change.get("offset", 0)) * (1, -1) + (0, 1)
