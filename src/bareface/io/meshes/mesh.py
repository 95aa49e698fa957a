"""A mesh file as its readers hand it on, and how it looks. It can name no file outside its own folder."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats, Ints
from bareface.io.companions.pictures import at_uv
from bareface.io.limits import MAX_PICTURE_PIXELS, require_within
from bareface.io.measured import Measured, Picture
from bareface.io.source import Source, open_source, parsing


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles that share a material."""

    name: str
    triangles: Ints  # (m, 3) of the file's vertices
    uv: Floats | None = None  # (m, 3, 2), with v upward
    material: Any = None  # trimesh's

    @property
    def texture(self) -> Any:
        """A Pillow image, or None."""
        return getattr(self.material, "image", None) or getattr(self.material, "baseColorTexture", None)


@dataclass(eq=False)
class OwnFolder:
    """The files that a mesh names, from its own folder or from what was uploaded with it, or not at all."""

    mesh: Source
    missing: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)

    def get(self, name: str) -> bytes | None:
        uploaded = {each.lower(): data for each, data in self.mesh.materials.items()}
        folder = self.mesh.path and self.mesh.path.parent.resolve()
        for spelling in (name, unquote(name), *name.split()[-1:]):  # the last follows any options of map_Kd
            stated = PureWindowsPath(spelling.strip(' "'))
            if stated.name.lower() in uploaded:
                return uploaded[stated.name.lower()]
            inside = not stated.anchor and ".." not in stated.parts
            for parts in (stated.parts, (stated.name,)) if inside else ((stated.name,),):
                path = folder and folder.joinpath(*parts).resolve()
                if folder and path and path.is_relative_to(folder) and path.is_file():
                    self.found.append(path.relative_to(folder).as_posix())
                    return open_source(path).data
        self.missing.append(name)
        return None


@dataclass(frozen=True, eq=False)
class MeshFile:
    """Its colours and materials are read only when they are asked for."""

    source: Source
    vertices: Floats  # (n, 3), in the file's order and unit
    triangles: Ints | None
    read_colours: Callable[[], Picture | None] = lambda: None  # (n, 3)
    read_parts: Callable[[OwnFolder], list[Part]] = lambda folder: []
    buffer_files: Sequence[str] = ()  # other files that hold its arrays; grows as colours and materials are read

    def __post_init__(self) -> None:
        if not len(self.vertices):
            raise InputError("it holds no vertices. Export it again.")
        if self.triangles is not None and not 0 <= self.triangles.min() <= self.triangles.max() < len(self.vertices):
            raise InputError("it is damaged or cut off: a face uses a vertex that it lacks. Export it again.")

    @cached_property
    def colours(self) -> Picture | None:
        with parsing("a mesh with readable colours"):
            return self.read_colours()

    @property
    def parts(self) -> list[Part]:
        """Together they have every triangle; none if the file has neither materials nor UVs."""
        return self._materials[0]

    @property
    def missing(self) -> tuple[str, ...]:
        """The materials and textures that it names, but that are not in its folder."""
        return tuple(dict.fromkeys(self._materials[1].missing))

    @property
    def found(self) -> tuple[str, ...]:
        """Those that are, and its buffers, by their paths from it."""
        return tuple(dict.fromkeys([*self._materials[1].found, *self.buffer_files]))

    @cached_property
    def _materials(self) -> tuple[list[Part], OwnFolder]:
        folder = OwnFolder(self.source)
        with parsing("a mesh with readable materials"):
            parts = [part for part in self.read_parts(folder) if len(part.triangles)]
        for texture in (part.texture for part in parts if part.texture is not None):
            require_within(texture.width * texture.height, MAX_PICTURE_PIXELS, "pixels in a texture")
        dressed = any(part.uv is not None or part.material is not None for part in parts)
        return parts * dressed, folder

    def measured(self) -> Measured:
        kind = self.source.suffix[1:].upper() + (" cloud" if self.triangles is None else " mesh")
        return Measured(kind, points=self.vertices, triangles=self.triangles, colours=self._picture, uv=self._uv)

    def _uv(self) -> Floats | None:
        uv = np.full((len(self.vertices), 2), np.nan)
        for part in self.parts:
            if part.uv is not None:
                uv[part.triangles] = from_the_top(part.uv)
        return None if np.isnan(uv).all() else uv

    def _picture(self) -> Picture | None:
        picture = self.colours
        with parsing("a mesh with a readable texture"):
            for part in self.parts:
                if part.texture is not None and part.uv is not None:
                    picture = np.full((len(self.vertices), 3), 128, np.uint8) if picture is None else picture.copy()
                    picture[part.triangles] = at_uv(np.asarray(part.texture.convert("RGB")), from_the_top(part.uv))
        return picture


def open_texture(data: bytes | None) -> Any:
    """A Pillow image that is not decoded yet; None for a format that Pillow lacks, such as KTX."""
    from PIL import Image

    try:
        return None if data is None else Image.open(io.BytesIO(data))
    except Image.UnidentifiedImageError:
        return None


def as_colours(values: Floats) -> Picture:
    """From 0 to 1, or from 0 to 255."""
    values = np.nan_to_num(values)
    return np.rint(values * (255 if values.max(initial=0) <= 1 else 1)).clip(0, 255).astype(np.uint8)


def fans(counts: Ints) -> tuple[Ints, Ints]:
    """Polygons of `counts` corners, one after another, as triangles of their corners; and each one's polygon."""
    triangles = np.maximum(counts - 2, 0)
    polygon = np.repeat(np.arange(len(counts)), triangles)
    first = (np.cumsum(counts) - counts)[polygon]
    second = first + 1 + np.arange(len(polygon)) - (np.cumsum(triangles) - triangles)[polygon]
    return np.column_stack([first, second, second + 1]), polygon


def triangulated(corners: np.ndarray, counts: Ints) -> np.ndarray:
    """Anything that polygons have for each corner, as (triangles, 3, ...)."""
    return corners.reshape(-1, 3, *corners.shape[1:]) if (counts == 3).all() else corners[fans(counts)[0]]


def strips(indices: Ints) -> Ints:
    """The triangles of strips, each of which ends at a negative index. Every other one is turned the same way round."""
    at = np.arange(len(indices))
    odd = (at - np.maximum.accumulate(np.where(indices < 0, at + 1, 0)))[:-2] % 2 == 1
    a, b, c = indices[:-2], indices[1:-1], indices[2:]
    triangles = np.column_stack([np.where(odd, b, a), np.where(odd, a, b), c])
    return triangles[(triangles >= 0).all(axis=1) & (a != b) & (b != c) & (a != c)]


def from_the_top(uv: Floats) -> Floats:
    uv = np.where((uv < 0) | (uv > 1), uv % 1, uv)  # a texture repeats
    return uv * (1, -1) + (0, 1)
