"""The document of a glTF or GLB file, and the arrays that it refers to."""

import json
import struct
from base64 import b64decode
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bareface.core.errors import InputError
from bareface.io.limits import MAX_BYTES, require_held, require_within
from bareface.io.meshes.mesh import OwnFolder
from bareface.io.source import Source, needing
from bareface.io.text import decode

Json = dict[str, Any]

_KINDS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_DRACO = "KHR_draco_mesh_compression"


@dataclass(eq=False)
class Document:
    source: Source
    json: Json
    buffer_files: list[str] = field(default_factory=list)  # those read so far, by their paths from its folder
    _buffers: dict[int, bytes | memoryview] = field(default_factory=dict)
    _unpacked: int = 0  # bytes so far; accessors can be used again and again

    @classmethod
    def open(cls, source: Source) -> "Document":
        data = source.data
        if not data.startswith(b"glTF"):
            document = cls(source, json.loads(decode(data)))
        else:
            version, length, json_length = struct.unpack_from("<III", data, 4)
            if version != 2:
                raise InputError(f"it is glTF {version}. Export it as glTF 2.")
            require_held(length, len(data))
            document = cls(source, json.loads(data[20 : 20 + json_length]))
            if "uri" not in (document.json.get("buffers") or [{}])[0]:
                document._buffers[0] = memoryview(data)[28 + json_length : length]
        if packed := [name for name in document.json.get("extensionsRequired", ()) if "meshopt" in name]:
            raise InputError(f"it is compressed with {packed[0]}. Export it with Draco, or without compression.")
        return document

    def at(self, uri: str, folder: OwnFolder) -> bytes | None:
        return b64decode(uri.partition(",")[2]) if uri.startswith("data:") else folder.get(uri)

    def view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if (number := view["buffer"]) not in self._buffers:
            uri = self.json["buffers"][number]["uri"]
            if (content := self.at(uri, OwnFolder(self.source, found=self.buffer_files))) is None:
                raise InputError(
                    f"it keeps its geometry in another file, {uri[:80]}. Keep that beside it, or export a GLB."
                )
            self._buffers[number] = content
        start = view.get("byteOffset", 0)
        require_held(start + view["byteLength"], len(self._buffers[number]))
        return memoryview(self._buffers[number])[start : start + view["byteLength"]]

    def array(self, index: int, decoded: NDArray[Any] | None = None) -> NDArray[Any]:
        """(count, width), as floats if they are normalised. `decoded` is what Draco holds in the accessor's place."""
        accessor = self.json["accessors"][index]
        kind, shape = np.dtype(_KINDS[accessor["componentType"]]), (accessor["count"], _WIDTHS[accessor["type"]])
        self._unpacked += 4 * abs(shape[0]) * shape[1]
        require_within(self._unpacked, MAX_BYTES, "bytes unpacked")
        values = self._stored(accessor, kind, shape) if decoded is None else decoded
        if sparse := accessor.get("sparse"):
            rows = self._stored(sparse["indices"], _KINDS[sparse["indices"]["componentType"]], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._stored(sparse["values"], kind, (sparse["count"], shape[1]))
        if accessor.get("normalized") and values.dtype.kind != "f":
            return np.maximum(values / np.iinfo(kind).max, -1)
        return values

    def primitive(self, primitive: Json, names: tuple[str, ...]) -> dict[str, NDArray[Any]]:
        """Those of the named attributes that it has, and its `indices`."""
        wanted = {name: index for name, index in primitive["attributes"].items() if name in names}
        if (draco := primitive.get("extensions", {}).get(_DRACO)) is None:
            listed = {"indices": primitive["indices"]} if "indices" in primitive else {}
            return {name: self.array(index) for name, index in (wanted | listed).items()}
        with needing("draco"):
            import DracoPy
        mesh = DracoPy.decode(bytes(self.view(draco["bufferView"])))
        packed = {name: mesh.get_attribute_by_unique_id(at)["data"] for name, at in draco["attributes"].items()}
        arrays = {name: self.array(index, packed.get(name)) for name, index in wanted.items()}
        return arrays | ({"indices": np.asarray(mesh.faces)} if hasattr(mesh, "faces") else {})

    def _stored(self, place: Json, kind: Any, shape: tuple[int, int]) -> NDArray[Any]:
        if "bufferView" not in place:
            return np.zeros(shape, kind)
        size = np.dtype(kind).itemsize
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or size * shape[1]
        return np.ndarray(shape, kind, self.view(place["bufferView"]), place.get("byteOffset", 0), (stride, size))
