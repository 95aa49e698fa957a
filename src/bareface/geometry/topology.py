"""How the triangles of a mesh hang together. An edge is a row of two vertex indices."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from bareface.core.frames import Bools, Floats, Ints


def edges_of(triangles: Ints) -> Ints:
    """Three edges for each triangle, running the way it does."""
    return triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def edge_keys(edges: Ints, *, directed: bool = False) -> Ints:
    """One number for each edge; unless `directed`, the same for both directions."""
    first, second = edges.T.astype(np.int64)
    return first << 32 | second if directed else np.minimum(first, second) << 32 | np.maximum(first, second)


def distinct(edges: Ints) -> Ints:
    return edges[np.unique(edge_keys(edges), return_index=True)[1]]


def unpaired(edges: Ints) -> Ints:
    """The edges that occur once: of a mesh's edges, its boundary."""
    _, first, count = np.unique(edge_keys(edges), return_index=True, return_counts=True)
    return edges[first[count == 1]]


def components(count: int, edges: Ints) -> Ints:
    """For each of `count` vertices, the number of its connected piece."""
    graph = sparse.coo_matrix((np.ones(len(edges), bool), edges.T), (count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def nearer_to(edges: Ints, cost: Floats, these: Bools, those: Bools) -> Bools:
    """Whether each vertex is reached more cheaply from `these` than from `those`, over distinct edges."""
    settled = these | those
    open_edges = ~settled[edges].all(axis=1)
    if not these.any() or not open_edges.any():
        return these
    edges = edges[open_edges]
    graph = sparse.csr_matrix((cost[open_edges] + 1e-9, edges.T), (len(these), len(these)))
    *_, source = csgraph.dijkstra(
        graph, directed=False, indices=np.flatnonzero(settled), min_only=True, return_predecessors=True
    )
    return (source >= 0) & these[source.clip(0)]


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


def interpolate(edges: Ints, values: Floats, known: Bools, guide: Floats | None = None, pull: float = 0.0) -> Floats:
    """Fill the unknown `values` (n,) or (n, k) as smoothly as the edges allow.

    Where `guide` (n,) is finite the result follows its shape, and is drawn to it with the weight `pull`
    (Perez, Gangnet and Blake's Poisson editing). Each unknown vertex must be connected to a known one.
    """
    count, free = len(values), ~known
    if not free.any():
        return values
    rows = np.repeat(np.arange(len(edges)), 2)
    steps = sparse.csc_matrix((np.tile([1.0, -1.0], len(edges)), (rows, edges.ravel())), (len(edges), count))
    unknown = steps[:, free]
    wanted = -(steps[:, known] @ values[known])
    weight: Floats = np.zeros(np.count_nonzero(free))
    target: Floats = np.zeros(values[free].shape)
    if guide is not None:
        wanted += np.nan_to_num(guide[edges[:, 0]] - guide[edges[:, 1]])
        weight, target = pull * np.isfinite(guide[free]), pull * np.nan_to_num(guide[free])
    filled = values.astype(np.float64)
    filled[free] = spsolve((unknown.T @ unknown + sparse.diags(weight)).tocsc(), unknown.T @ wanted + target)
    return filled
