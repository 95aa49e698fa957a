"""PLY, OBJ, STL and GLB."""

import io

import trimesh

from bareface.io.measured import Measured
from bareface.io.source import Source, parsing


def read_mesh(source: Source) -> Measured:
    kind = source.suffix[1:]
    with parsing(kind.upper()):
        mesh = trimesh.load_scene(
            io.BytesIO(source.data), kind, process=False, skip_materials=True
        ).to_geometry()
        return Measured(kind.upper(), points=mesh.vertices, triangles=getattr(mesh, "faces", None))
