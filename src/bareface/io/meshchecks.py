"""What comes before trimesh: limits, a header's claims, and spellings that it rejects or misreads."""

import json
import re
import struct
from typing import Any

import numpy as np

from bareface.core.errors import InputError
from bareface.io.limits import MAX_BYTES, MAX_TRIANGLES, MAX_VERTICES, require_held, require_within
from bareface.io.text import decode

_PLY_END = re.compile(rb"end_header[ \t]*\r?\n")
_PLY_SIZES = {"char": 1, "short": 2, "int": 4, "float": 4, "double": 8}
_MAX_NODES = 10_000
_PACKED_GLB = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_mesh_quantization")


def _require_counts(vertices: int, triangles: int) -> None:
    require_within(vertices, MAX_VERTICES, "vertices")
    require_within(triangles, MAX_TRIANGLES, "triangles")


def tidy_ply(data: bytes) -> bytes:
    if (end := _PLY_END.search(data, 0, 2**20)) is None:
        raise ValueError("its header has no end")
    lines = [line.strip() for line in decode(data[: end.start()]).splitlines() if line.strip()]
    start = [line for line in lines if line.lower().startswith(("ply", "format"))]
    start += [line for line in lines if line.lower().startswith("comment texturefile")]
    elements: list[list[str]] = []  # each is its own line, then those of its properties
    for line in lines:
        if line.startswith("element"):
            elements.append([line])
        elif line.startswith("property"):
            elements[-1].append(line)
    elements = [element for element in elements if int(element[0].split()[2])]
    counts = {name: int(count) for _, name, count in (element[0].split() for element in elements)}
    _require_counts(counts.get("vertex", 0), counts.get("face", 0))
    body = data[end.end() :]
    if "ascii" in start[1].lower():
        body = re.sub(rb"\n\s*\n", b"\n", body.strip())
        require_held(sum(counts.values()), body.count(b"\n") + bool(body), "lines")
        if not data[-1:].isspace():
            _require_whole_row(body[body.rfind(b"\n") + 1 :].split(), elements[-1][1:])
    else:
        size = sum(int(element[0].split()[2]) * sum(map(_least_bytes, element[1:])) for element in elements)
        require_held(size, len(body))
        if len(body) - size <= 2:  # some writers end with a line break
            body = body[:size]
    header = "\n".join([*start, *(line for element in elements for line in element), "end_header\n"])
    return header.replace("element edge", "element unused").encode() + body


def _least_bytes(line: str) -> int:
    """The size of a property, given that a face has at least three corners."""
    _, *kinds, name = line.split()
    sizes = [
        int(bits[0]) // 8 if (bits := re.search(r"\d+", kind)) else _PLY_SIZES[kind.removeprefix("u")]
        for kind in kinds
        if kind != "list"
    ]
    return sizes[0] + sum(sizes[1:]) * (3 if name.startswith("vertex_ind") else 0)


def _require_whole_row(cells: list[bytes], properties: list[str]) -> None:
    needed = 0
    for line in properties:
        needed += 1 + (int(cells[needed]) if " list " in line and needed < len(cells) else 0)
    require_held(needed, len(cells), "values in its last line")


def tidy_obj(data: bytes) -> str:
    _require_counts(data.count(b"\nv "), data.count(b"\nf "))
    text = "\n" + decode(data).replace("\t", " ").replace("\\\n", " ")
    text = re.sub(r"#(?<=\d #).*", "", re.sub(r"\n +", "\n", text))
    last = text[text.rfind("\n") :].split()
    claimed = re.search(r"\n# Faces: (\d+)\n", text[:1000])  # MeshLab's header
    if last and last[0] in ("v", "vt", "vn", "f"):  # it ends without a line break
        if len(last) < (3 if last[0] == "vt" else 4) or last[-1].count("/") != last[1].count("/"):
            raise InputError("it is cut off in the middle of a line. Copy or export it again.")
        require_held(int(claimed[1]) if claimed else 0, text.count("\nf "), "faces")
    return _from_the_start(text) if re.search(r"\nf +-", text) else text


def _from_the_start(text: str) -> str:
    """A negative index counts back from its own line, but trimesh counts from the end of the file."""
    seen = {"v": 0, "vt": 0, "vn": 0}
    blocks = re.split(r"((?:\nf .*)+)", text)
    for at in range(1, len(blocks), 2):
        seen = {kind: count + blocks[at - 1].count(f"\n{kind} ") for kind, count in seen.items()}
        for before, count in zip((r"( )", r"( \d+/)", r"( \d+/\d*/)"), seen.values(), strict=True):
            blocks[at] = re.sub(
                before + r"(-\d+)", lambda m, n=count: f"{m[1]}{n + 1 + int(m[2])}", blocks[at]
            )  # type: ignore[misc]
    return "".join(blocks)


def bare_obj(text: str) -> str:
    """Only vertices and faces, which trimesh then keeps as one part and in order."""
    return re.sub(r"/\S*", "", re.sub(r"\n(?:usemtl|vt|vn) .*", "", text))


def tidy_stl(data: bytes) -> bytes:
    if data.lstrip(b"\xef\xbb\xbf \t\r\n")[:5].lower() == b"solid" and b"\0" not in data[:1000]:
        text = decode(data)
        _require_counts(0, text.count("endloop"))
        if "endsolid" not in text[-1000:].lower():
            raise InputError("it is cut off: it does not end with endsolid. Copy or export it again.")
        return text.encode()
    (count,) = struct.unpack_from("<I", data, 80)
    _require_counts(0, count)
    require_held(84 + 50 * count, len(data))
    return bytes(80) + data[80 : 84 + 50 * count]  # the title may be in any encoding


def tidy_glb(data: bytes) -> bytes:
    magic, _, length, json_length = struct.unpack_from("<4sIII", data)
    if magic != b"glTF":
        raise ValueError("it does not start with glTF")
    require_held(length, len(data))
    header: dict[str, Any] = json.loads(data[20 : 20 + json_length])
    if packed := [name for name in header.get("extensionsRequired", ()) if name in _PACKED_GLB]:
        raise InputError(f"it is compressed with {packed[0]}. Export it without compression.")
    if any("base64," not in buffer.get("uri", "base64,") for buffer in header.get("buffers", ())):
        raise InputError("it keeps its geometry in another file. Export it as one self-contained GLB.")
    accessors, nodes = header.get("accessors", []), header.get("nodes", [])
    counts = [abs(int(accessor["count"])) for accessor in accessors]
    require_within(len(nodes), _MAX_NODES, "nodes")
    unpacked = sum(count * _glb_bytes(accessor) for count, accessor in zip(counts, accessors, strict=True))
    viewed = sum(abs(view["byteLength"]) for view in header.get("bufferViews", ()))
    require_within(max(unpacked, viewed), MAX_BYTES, "bytes unpacked")
    sizes = []  # of each mesh: vertices, triangles and parts
    for mesh in header.get("meshes", ()):
        used = [(part["attributes"]["POSITION"], part.get("indices")) for part in mesh["primitives"]]
        sizes.append(np.sum([(counts[v], counts[v if i is None else i] // 3, 1) for v, i in used], axis=0))
    for listed in (
        sizes,
        [sizes[node["mesh"]] for node in nodes if "mesh" in node],
    ):  # nodes can share a mesh
        vertices, triangles, parts = map(int, sum(listed, np.zeros(3)))
        _require_counts(vertices, triangles)
        require_within(parts, _MAX_NODES, "parts")
    children = [child for node in nodes for child in node.get("children", ())]
    if len(set(children)) < len(children):
        raise ValueError("a node has two parents")
    return data


def _glb_bytes(accessor: dict[str, Any]) -> int:
    kind = accessor["type"]
    values = 1 if kind == "SCALAR" else int(kind[3]) ** (2 if kind.startswith("MAT") else 1)
    return values * 4
