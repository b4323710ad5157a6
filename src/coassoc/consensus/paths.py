"""TME: a co-association refined by distances and stabilities, then by paths (Zhong et al. 2015).

No n x n matrix is stored. The path similarity is that of the single-linkage tree, which one pass
over the pairs builds, and a product with it costs O(n).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.points import dense_rows, take_points, to_unit_length
from coassoc.consensus.features import squared_distances
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.eigen import leading_eigenpairs
from coassoc.numerics.linkage.spanning import tree_of_strips
from coassoc.numerics.linkage.tree import Merges

_OFFSET = 0.5  # on the diagonal, and twice on the degrees, as in the normalised cut's source
_MAX_ROTATIONS = 20


def tme(problem: Problem, points: Points) -> Cut:
    """Cut the path similarity of the refined co-association: O(n²(d + M)) time, linear memory."""
    H, k, backend = problem.H, problem.n_clusters, problem.H.backend
    if k in (1, H.n_rows):
        return Cut(backend.xp.arange(H.n_rows) % k)
    embedding = path_embedding(backend, refined_tree(H, points), k, problem.rng)
    return Cut(_discretised(backend, embedding, problem.rng))


def refined_tree(H: Hypergraph, points: Points) -> Merges:
    """Return the single-linkage tree of Σ stability·(1 - distance/diameter), over its maximum."""
    backend, xp = H.backend, H.backend.xp
    diameters, sizes = _diameters(H, points), H.cluster_sizes
    slopes = 1 / xp.where(diameters > 0, diameters, np.inf)
    sums = xp.zeros(H.n_clusters)
    for rows, strip in _strips(H, points, xp.ones(H.n_clusters), slopes):
        earlier = Hypergraph.of_points(backend, H.codes._replace(table=_head(H, rows.stop)))
        own = dense_rows(backend, H.rows, rows).T
        sums += (backend.sparse_product(earlier.columns, strip) * own).sum(axis=1)
    means = sums / xp.maximum(sizes * (sizes - 1) / 2, 1)
    span = float(means.max() - means.min())
    stabilities = (means - means.min()) / span if span else xp.ones(H.n_clusters)
    strips = (to_host(strip.T) for _, strip in _strips(H, points, stabilities, slopes))
    merges = tree_of_strips(strips, H.n_rows)
    return merges._replace(levels=merges.levels / (merges.levels.max() or 1))


def path_embedding(backend: Backend, merges: Merges, k: int, rng: np.random.Generator) -> Array:
    """Return the unit rows of the normalised cut's eigenvectors, for a tree's path similarity."""
    xp, n = backend.xp, len(merges.levels) + 1
    places, times = _path_product(backend, merges)
    scales = 1 / xp.sqrt(times(xp.ones((n, 1))) + 2 * _OFFSET)

    def multiply(block: Array) -> Array:
        return scales * (times(scales * block) + _OFFSET * scales * block)

    vectors = leading_eigenpairs(backend, n, k, rng, multiply, lambda: multiply(xp.eye(n)))[1]
    # As in that source, the random walk's eigenvectors have equal lengths before the rows do.
    vectors = scales * vectors
    return to_unit_length(xp, (vectors / xp.sqrt(xp.square(vectors).sum(axis=0)))[places])


def _head(H: Hypergraph, stop: int) -> Array:
    return H.backend.xp.ascontiguousarray(H.codes.table[:, :stop])


def _distances(backend: Backend, points: Points, rows: slice) -> Array:
    """Return the distances of all points up to the last of `rows`, to those rows."""
    block, blocks = dense_rows(backend, points, rows), row_blocks(rows.stop, points.shape[1])
    parts = [squared_distances(backend, dense_rows(backend, points, at), block) for at in blocks]
    return backend.xp.sqrt(backend.xp.concatenate(parts))


def _diameters(H: Hypergraph, points: Points) -> Array:
    backend, diameters = H.backend, np.zeros(H.n_clusters)
    spans = zip(to_host(H.columns.starts).tolist(), to_host(H.columns.stops).tolist(), strict=True)
    for cluster, (start, stop) in enumerate(spans):
        own = take_points(points, H.columns.indices[start:stop])
        blocks = row_blocks(stop - start, max(own.shape))
        diameters[cluster] = max(float(_distances(backend, own, rows).max()) for rows in blocks)
    return backend.asarray(diameters)


def _strips(
    H: Hypergraph, points: Points, weights: Array, slopes: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of points, with Σ weight·(1 - slope·distance) from each earlier point."""
    backend, xp = H.backend, H.backend.xp
    for rows in row_blocks(H.n_rows, 4 * max(*points.shape, H.n_clusters)):
        own = dense_rows(backend, H.rows, rows).T * weights[:, None]
        earlier = H.rows.take(slice(rows.stop))
        lost = backend.sparse_product(earlier, own * slopes[:, None])
        lost *= _distances(backend, points, rows)
        strip = backend.sparse_product(earlier, own)
        strip -= lost
        strip[rows] = xp.triu(strip[rows], 1)
        yield rows, strip


def _path_product(backend: Backend, merges: Merges) -> tuple[Array, Callable[[Array], Array]]:
    """Return the points' places in the tree's order, and the product with its matrix in that order.

    The matrix sums, over the nodes, the node's level less its parent's on the pairs below it. A
    node's points lie side by side, so running sums give the product.
    """
    xp, tree, n = backend.xp, merges.to_scipy(), len(merges.levels) + 1
    sizes, starts = (
        np.append(np.ones(n), tree[:, 3]).astype(np.int64),
        np.zeros(2 * n - 1, np.int64),
    )
    children, lives = tree[:, :2].astype(np.int64), np.append(np.ones(n), merges.levels)
    lives[children] -= merges.levels[:, None]
    for node, (left, right) in reversed(list(enumerate(children.tolist(), n))):
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
    ends = backend.asarray(np.column_stack([starts, starts + sizes]).ravel(), np.int32)
    signs, bounds = backend.asarray(np.tile([-1, 1], len(sizes)), np.float32), 2 * xp.arange(2 * n)
    spans = SparseRows(signs, ends, bounds[:-1], bounds[1:], n + 1)
    by_end, weights = backend.transpose(spans), backend.asarray(lives[:, None])

    def times(block: Array) -> Array:
        running = xp.concatenate([xp.zeros((1, block.shape[1])), block.cumsum(axis=0)])
        sums = weights * backend.sparse_product(spans, running)
        return -backend.sparse_product(by_end, sums).cumsum(axis=0)[:-1]

    return backend.asarray(starts[:n]), times


def _discretised(backend: Backend, rows: Array, rng: np.random.Generator) -> Array:
    """Rotate unit rows towards the axes, and label each by its nearest (Yu and Shi 2003)."""
    xp, (n, k) = backend.xp, rows.shape
    axes, overlaps = [rows[int(rng.integers(n))]], xp.zeros(n)
    for _ in range(k - 1):
        overlaps += abs(rows @ axes[-1])
        axes.append(rows[int(overlaps.argmin())])
    rotation, before = xp.stack(axes, axis=1), -np.inf
    for _ in range(_MAX_ROTATIONS):
        labels = (rows @ rotation).argmax(axis=1)
        left, values, right = xp.linalg.svd((labels == xp.arange(k)[:, None]) @ rows)
        if float(values.sum()) - before < 1e-9:
            break
        rotation, before = (left @ right).T, float(values.sum())
    return labels
