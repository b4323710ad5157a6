"""`describe`: each cluster's size, telling features and typical rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from coassoc.backends import get_backend, is_cudf, to_host
from coassoc.backends.compiler import kernel
from coassoc.data.form import Form
from coassoc.description.features import Columns, read_features
from coassoc.description.moments import (
    LARGEST_EFFECT,
    Moments,
    add_distances,
    effect_sizes,
    moments_of,
)
from coassoc.ensemble.label_tables import read_table
from coassoc.typing import Count, Features, Labeling
from coassoc.validation import check_choice, check_count, check_in_memory, index_of

if TYPE_CHECKING:
    import pandas

_FINDING = np.dtype(
    [(name, np.int64) for name in ("cluster", "group", "column")]
    + [(name, np.float64) for name in ("score", "effect", "mean", "other_mean")]
)


def describe(
    X: Features,
    labels: Labeling,
    *,
    n_features: Count = 5,
    n_typical: Count = 3,
    direction: Literal["both", "higher"] = "both",
    feature_names: Iterable[Hashable] | Mapping[str, Iterable[Hashable]] | None = None,
) -> pandas.DataFrame:
    """Say what each cluster is: its size, the features that set it apart, and typical rows.

    A feature's effect size is the standardised difference between the cluster and all others,
    (m₁ - m₀) / √((s₁² + s₀²) / 2). It is infinite if each side has a single value. There are no
    p-values, since clusters differ by construction. It takes two passes over X, and memory for a
    few numbers a row.

    Parameters
    ----------
    X : array, sparse matrix or table of shape (n, d), or a dict of those
        It need not be what was clustered: genes can describe clusters of their components. A
        pandas or polars table may hold text, categories and yes/no columns; ids and free text are
        left out. NaN is a gap. Sparse X stays sparse, and a GPU array is read a block at a time.
    labels : array of shape (n,)
        Whole numbers, text or categories, in the order of the rows. Rows with a negative or
        missing label are left out.
    n_features : int
        The most features to list for a cluster.
    n_typical : int
        The most rows to list for a cluster.
    direction : {"both", "higher"}
        "higher" lists only features that are higher in the cluster, as marker genes are.
    feature_names : list, optional
        A name for each column; for a dict of blocks, a dict of such lists. By default a table's
        own names, and an array's column numbers.

    Returns
    -------
    pandas.DataFrame
        One row a cluster, indexed by its label. `size` counts its rows. `features`,
        `effect_sizes`, `means` and `other_means` are lists of one length, most telling first. A
        column of categories is listed by the one that the cluster has most in excess, as in
        "plan = basic", and its means are shares. `typical_rows` lists labels
        of a pandas index, or else row numbers, most typical first.

    See Also
    --------
    ConsensusClustering : Finds the clusters.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from coassoc import describe
    >>> iris = load_iris(as_frame=True)
    >>> clusters = describe(iris.data, iris.target_names[iris.target], n_features=1)
    >>> clusters[["size", "features"]]
                size             features
    cluster
    setosa        50  [petal length (cm)]
    versicolor    50   [sepal width (cm)]
    virginica     50   [petal width (cm)]
    >>> round(clusters.loc["setosa", "effect_sizes"][0], 1)
    -5.8
    """
    n_features = check_count(n_features, "n_features")
    n_typical = check_count(n_typical, "n_typical", minimum=0)
    only_higher = check_choice(direction, "direction", ("both", "higher")) == "higher"
    groups, index = read_features(X, feature_names), Form.of(X).index
    _check_order(index, index_of(labels))
    table = summarise(groups, labels, n_features, n_typical, only_higher)
    if index is not None:
        table["typical_rows"] = [index[rows].tolist() for rows in table["typical_rows"]]
    del table["are_shares"]
    return table


def _check_order(of_rows: Any, of_labels: Any) -> None:
    """An index of other names says nothing about the order, but one of the same names does."""
    if of_rows is None or of_labels is None or len(of_rows) != len(of_labels):
        return
    if not of_labels.equals(of_rows) and set(of_labels) == set(of_rows):
        raise ValueError(
            "labels has the index of X in another order. Pass labels.loc[X.index] to match them by "
            "name, or labels.to_numpy() to match them by position."
        )


def summarise(
    groups: list[Columns], labels: Any, n_features: int, n_typical: int, only_higher: bool = False
) -> pandas.DataFrame:
    """`describe`, with typical rows by number, and `are_shares` to mark the categories."""
    import pandas

    codes, clusters = _read_labels(labels)
    for group in groups:
        if (n_rows := group.values.shape[0]) != len(codes):
            raise ValueError(f"X has {n_rows:,} rows, but there are {len(codes):,} labels.")
    k = len(clusters)
    sizes, distances = np.bincount(codes + 1, minlength=k + 1)[1:], np.zeros((len(codes), 2))

    found = np.zeros(0, _FINDING)
    for number, group in enumerate(groups):
        most = 1 if group.is_categorical else n_features
        best = np.zeros(0, _FINDING)
        for columns, values in group.strips(k):
            own, whole = _checked_moments(group, columns, values, codes, sizes)
            if n_typical:
                add_distances(values, codes, own, whole, group.weight, distances)
            more = _most_telling(own, own.others(whole), most, only_higher or group.is_categorical)
            more["group"], more["column"] = number, columns[more["column"]]
            best = _first_of_each(np.concatenate([best, more]), most)
        found = _first_of_each(np.concatenate([found, best]), n_features)

    names = [groups[group].names[column] for group, column in found[["group", "column"]].tolist()]
    bounds = np.searchsorted(found["cluster"], np.arange(k + 1)).tolist()
    parts = list(map(slice, bounds, bounds[1:]))
    lists = {
        "features": names,
        "effect_sizes": found["effect"].tolist(),
        "means": found["mean"].tolist(),
        "other_means": found["other_mean"].tolist(),
        "are_shares": [groups[group].is_categorical for group in found["group"]],
    }
    table = {name: [flat[part] for part in parts] for name, flat in lists.items()}
    table["typical_rows"] = _typical_rows(codes, sizes, distances, n_typical)
    return pandas.DataFrame({"size": sizes, **table}, pandas.Index(clusters, name="cluster"))


def _read_labels(labels: Any) -> tuple[np.ndarray, list[Any]]:
    """Return each row's cluster from 0, or -1, and the clusters' labels in order."""
    import pandas

    check_in_memory(labels, "labels")
    labels = labels.to_pandas() if is_cudf(labels) or hasattr(labels, "to_arrow") else labels
    is_pandas = isinstance(labels, pandas.Series | pandas.Categorical)
    if not is_pandas:  # beside a string, NumPy would turn NaN into text
        labels = np.array(labels, object) if isinstance(labels, list | tuple) else to_host(labels)
    if labels.ndim != 1 or len(labels) == 0:
        raise ValueError(f"labels must have one label a row, not the shape {labels.shape}.")
    try:
        table = pandas.DataFrame(labels) if is_pandas else labels[:, None]
        (codes,), (found,) = read_table(get_backend("cpu"), table)
    except ValueError as error:
        raise ValueError(f"labels must name clusters. {error}") from None
    names = found.tolist()
    if all(isinstance(name, str) and name.isdecimal() for name in names):  # as scanpy writes them
        order = np.argsort([int(name) for name in names], kind="stable")
        ranks = np.append(np.argsort(order), -1).astype(np.int32)
        return ranks[codes], [names[at] for at in order]
    return codes, names


def _checked_moments(
    group: Columns, columns: np.ndarray, values: Any, codes: np.ndarray, sizes: np.ndarray
) -> tuple[Moments, Moments]:
    with np.errstate(invalid="ignore", over="ignore"):
        own = moments_of(values, codes, sizes)
        whole = own.pooled()
    if len(broken := columns[~np.isfinite(whole.squares[0])]):
        raise ValueError(
            f"Column {group.names[broken[0]]!r} of X holds infinity, or a value too large to "
            "square. Replace it with NaN, which is a gap."
        )
    return own, whole


def _most_telling(own: Moments, others: Moments, count: int, only_higher: bool) -> np.ndarray:
    """Return each cluster's `count` best columns, and any that tie with them."""
    effects = effect_sizes(own, others)
    # Less two standard errors, so that a column of mostly gaps does not win by chance.
    errors = np.sqrt(1 / np.maximum(own.counts, 1) + 1 / np.maximum(others.counts, 1))
    scores = np.minimum(abs(effects), LARGEST_EFFECT) - 2 * errors
    is_telling = effects > 0 if only_higher else effects != 0
    scores[~is_telling] = -np.inf
    last = max(scores.shape[1] - count, 0)
    at = np.nonzero(is_telling & (scores >= np.partition(scores, last, axis=1)[:, last, None]))
    found = np.zeros(len(at[0]), _FINDING)
    found["cluster"], found["column"] = at
    found["score"], found["effect"] = scores[at], effects[at]
    found["mean"], found["other_mean"] = own.means[at], others.means[at]
    return found


def _first_of_each(found: np.ndarray, count: int) -> np.ndarray:
    """Sort by cluster and score, and keep `count` of each cluster. Ties go to the earlier."""
    found = found[np.lexsort([-found["score"], found["cluster"]])]
    clusters = np.ascontiguousarray(found["cluster"])
    return found[np.arange(len(found)) - np.searchsorted(clusters, clusters) < count]


def _typical_rows(
    codes: np.ndarray, sizes: np.ndarray, distances: np.ndarray, count: int
) -> list[list[Any]]:
    """A typical row is near its cluster's mean, above all in what sets the cluster apart.

    By distance alone, the emptiest rows of sparse data would be the most typical of any cluster.
    """
    count = min(count, sizes.max())
    rows = np.zeros((len(sizes), count), np.int64)
    if count:
        _nearest(codes, distances, np.zeros((len(sizes), 2)), np.full(rows.shape, np.inf), rows)
    return [own[:size] for own, size in zip(rows.tolist(), sizes, strict=True)]


@kernel
def _nearest(
    codes: np.ndarray, distances: np.ndarray, totals: np.ndarray, best: np.ndarray, rows: np.ndarray
) -> None:
    """Keep each cluster's lowest rows by both measures, each as a share of the cluster's total."""
    for row in range(len(codes)):
        if codes[row] >= 0:
            totals[codes[row], 0] += distances[row, 0]
            totals[codes[row], 1] += distances[row, 1] * distances[row, 1]
    for row in range(len(codes)):
        cluster, at = codes[row], best.shape[1] - 1
        if cluster < 0:
            continue
        # The floors keep rounding errors from deciding where a measure is 0 for all rows.
        score = distances[row, 0] / (abs(totals[cluster, 0]) + 1e-9)
        score += distances[row, 1] * distances[row, 1] / (totals[cluster, 1] + 1e-9)
        if score < best[cluster, at]:
            while at > 0 and score < best[cluster, at - 1]:
                best[cluster, at], rows[cluster, at] = best[cluster, at - 1], rows[cluster, at - 1]
                at -= 1
            best[cluster, at], rows[cluster, at] = score, row
