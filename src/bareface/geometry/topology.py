"""How the triangles of a mesh hang together. An edge is a row of two vertex indices."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from bareface.core.frames import Bools, Floats, Ints


def edges_of(triangles: Ints) -> Ints:
    """Three edges for each triangle, running the way it does."""
    return triangles.take([0, 1, 1, 2, 2, 0], axis=1).reshape(-1, 2)


def touching(triangles: Ints, chosen: Bools) -> Bools:
    """For each triangle, whether a corner of it is among the chosen vertices."""
    return chosen[triangles[:, 0]] | chosen[triangles[:, 1]] | chosen[triangles[:, 2]]


def rows_where(rows: np.ndarray, chosen: Bools) -> np.ndarray:
    """`rows[chosen]`, in a quarter of the time for long arrays of short rows."""
    return rows.compress(chosen, axis=0)


def around(triangles: Ints, vertices: Ints, count: int) -> Ints:
    """The triangles at any of these of the `count` vertices."""
    return rows_where(triangles, touching(triangles, np.bincount(vertices.ravel(), minlength=count) > 0))


def edge_keys(edges: Ints, *, directed: bool = False) -> Ints:
    """One number for each edge; unless `directed`, the same for both directions."""
    first, second = edges.T.astype(np.int64, copy=False)
    return first << 32 | second if directed else np.minimum(first, second) << 32 | np.maximum(first, second)


def distinct(edges: Ints) -> Ints:
    keys = np.sort(edge_keys(edges))
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def boundary(triangles: Ints) -> Ints:
    """The edges that only one triangle has, running as it does."""
    # Around any other vertex, random numbers of the corners before and after it cancel. That spares most of a sort.
    count = triangles.max(initial=0) + 1
    marks, excess = np.random.default_rng(0).integers(1 << 32, size=count).astype(np.float64), np.zeros(count)
    corners = np.ascontiguousarray(triangles.T, np.intp)
    marked = marks[corners]
    for k, corner in enumerate(corners):
        excess += np.bincount(corner, marked[k - 1] - marked[k - 2], count)
    odd = excess != 0
    edges = edges_of(rows_where(triangles, touching(corners.T, odd)))
    edges = edges[odd[edges[:, 0]] & odd[edges[:, 1]]]
    keys = np.sort(edge_keys(edges) << 1 | (edges[:, 0] > edges[:, 1]))
    differs = np.concatenate([[True], np.diff(keys >> 1) != 0, [True]])
    keys = keys[(differs[:-1] & differs[1:])[: len(keys)]]
    found = np.column_stack([keys >> 33, keys >> 1 & 0xFFFFFFFF])
    return np.where(keys[:, None] & 1, found[:, ::-1], found)


def once_each(triangles: Ints) -> Ints:
    """Without those that repeat the corners of an earlier one, in any order."""
    marks = np.random.default_rng(0).integers(1 << 62, size=triangles.max(initial=0) + 1)
    keys = sum(marks[corner] for corner in triangles.T)
    return triangles if np.diff(np.sort(keys)).all() else triangles[np.sort(np.unique(keys, return_index=True)[1])]


def inner_sides(triangles: Ints) -> tuple[Ints, Ints]:
    """The two rows of `edges_of(triangles)` that make up each edge between exactly two triangles."""
    edges = edges_of(triangles)
    keys = edge_keys(edges)
    order = np.argsort(keys)
    same = np.concatenate([[False], np.diff(keys[order]) == 0, [False, False]])
    first = np.flatnonzero(same[1:-2] & ~same[:-3] & ~same[2:-1])
    one, other = order[first], order[first + 1]
    opposed = edges[one, 0] == edges[other, 1]
    return one[opposed], other[opposed]


def adjacency(count: int, edges: Ints) -> sparse.csr_matrix:
    """1 for each two vertices that an edge joins, in either direction."""
    linked = sparse.csr_matrix((np.ones(len(edges), bool), edges.T), (count, count))
    return (linked + linked.T).astype(np.float64)


def neighbour_mean(count: int, edges: Ints) -> sparse.csr_matrix:
    """Times values on the vertices, it gives the mean of each one's neighbours; one that has none keeps its own."""
    lone = np.flatnonzero(np.bincount(edges.ravel(), minlength=count) == 0)
    linked = adjacency(count, np.vstack([edges, np.column_stack([lone, lone])]) if len(lone) else edges)
    degree = np.diff(linked.indptr)
    linked.data /= degree.repeat(degree)
    return linked


def laplacian(count: int, edges: Ints) -> sparse.csr_matrix:
    """Times values on the vertices, it gives the sum of each one's excess over its neighbours."""
    linked = adjacency(count, edges)
    return (sparse.diags(np.diff(linked.indptr).astype(np.float64)) - linked).tocsr()


def solver(matrix: sparse.spmatrix) -> Callable[[Floats], Floats]:
    """Solves equations of a symmetric, positive definite matrix, for any right side."""
    options = {"SymmetricMode": True}  # with no pivoting, SuperLU is several times quicker on these
    return splu(matrix.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


def components(count: int, edges: Ints) -> Ints:
    """For each of `count` vertices, the number of its connected piece."""
    graph = sparse.coo_matrix((np.ones(len(edges), bool), edges.T), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def shells_of(count: int, triangles: Ints) -> Ints:
    """`components` of a mesh."""
    return components(count, triangles.take([0, 1, 0, 2], axis=1).reshape(-1, 2))


def nearest_along(points_mm: Floats, edges: Ints, sources: Bools, limit_mm: float = np.inf) -> tuple[Floats, Ints]:
    """For each vertex, the length of the shortest path over distinct edges to one of `sources`, and which that is.

    They are infinity and a negative number where there is none within `limit_mm`.
    """
    if not sources.any():
        return np.full(len(sources), np.inf), np.full(len(sources), -1)
    edges = edges[~(sources[edges[:, 0]] & sources[edges[:, 1]])]
    cost = np.linalg.norm(points_mm[edges[:, 0]] - points_mm[edges[:, 1]], axis=1) + 1e-9
    graph = sparse.csr_matrix((cost, edges.T), (len(sources),) * 2)
    distance, _, source = csgraph.dijkstra(
        graph, directed=False, indices=np.flatnonzero(sources), min_only=True, return_predecessors=True, limit=limit_mm
    )
    return distance, source


def cycles(edges: Ints) -> list[list[int]]:
    """The closed paths that `edges` form, split so that none visits a vertex twice."""
    around: dict[int, dict[int, bool]] = {}
    for first, second in edges.tolist():
        around.setdefault(first, {})[second] = True
        around.setdefault(second, {})[first] = False
    found = []
    for start in around:
        path, place = [start], {start: 0}
        while path:
            ways = around[path[-1]]
            if not ways:
                del place[path.pop()]
                continue
            step = max(ways, key=ways.__getitem__)  # forward, where the mesh is wound consistently
            del ways[step], around[step][path[-1]]
            if step in place:
                found.append(path[place[step] :])
                while path[-1] != step:
                    del place[path.pop()]
            else:
                place[step] = len(path)
                path.append(step)
    return found


def interpolate(edges: Ints, values: Floats, known: Bools, fading: float = 0.0) -> Floats:
    """Fill the unknown `values` (n, k) as smoothly as the edges allow; what no known vertex reaches gets their mean.

    With `fading` they tend to zero instead, within about `(1.7 / fading) ** 0.5` edges.
    """
    filled = values.astype(np.float64)
    if not known.all():
        rows, far = laplacian(len(values), edges)[~known], 0 if fading else filled[known].mean(axis=0)
        inner = rows[:, ~known] + (fading + 1e-9) * sparse.identity(rows.shape[0])
        filled[~known] = far + solver(inner)(rows[:, known] @ (far - filled[known]))
    return filled
