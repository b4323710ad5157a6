"""The clusters against the user's own columns."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas
import scipy.sparse

from coassoc import metrics
from coassoc.cli.report.markup import (
    Html,
    badge,
    folded,
    join,
    note,
    number,
    percent,
    section,
    shortened,
    table,
    tag,
)
from coassoc.cli.report.subject import Subject
from coassoc.description.features import MISSING

_FEW_VALUES = 20  # a table has a column for each, and so few numbers are taken for categories
_MOST_SHOWN, _MOST_ROWS = 3, 30  # tables that are open, and their length
_MOST_TABLES, _MOST_CLUSTERS = 20, 2000
_AT_A_GLANCE = 4  # values
_WIDEST_HEADER = 80  # characters


class Crossing(NamedTuple):
    name: str
    values: list[str]
    codes: np.ndarray  # each row's value
    counts: scipy.sparse.csr_array  # (clusters + 1, values); rows without a cluster come last
    nmi: float
    ari: float
    column: pandas.Series

    def commonest(self, cluster: int, count: int) -> str:
        own = slice(*self.counts.indptr[cluster : cluster + 2])
        columns, counts = self.counts.indices[own], self.counts.data[own]
        best = np.argsort(-counts, kind="stable")[:count]
        shares = counts / counts.sum()
        return ", ".join(f"{self.values[columns[at]]} ({percent(shares[at])})" for at in best)


def cross_all(subject: Subject) -> list[Crossing]:
    """Return a crossing for each column that groups the rows, the most alike first."""
    k, found = len(subject.sizes), []
    rows = np.where(subject.labels < 0, k, subject.labels)
    for at, (name, column) in enumerate(subject.others.items()):
        if at in subject.text_columns:
            continue
        codes, values = _grouped(column, k)
        if len(values) < 2 or not len(known := np.flatnonzero((codes >= 0) & (rows < k))):
            continue
        pair = codes[known], rows[known]
        scores = metrics.nmi(*pair, backend="cpu"), metrics.ari(*pair, backend="cpu")
        if (codes < 0).any():
            codes, values = np.where(codes < 0, len(values), codes), [*values, MISSING]
        entries = np.ones(len(rows), np.int64), (rows, codes)
        counts = scipy.sparse.csr_array(entries, (k + 1, len(values)))
        found.append(Crossing(shortened(name), values, codes, counts, *scores, column))
    return sorted(found, key=lambda crossing: -crossing.nmi)


def _grouped(column: pandas.Series, n_clusters: int) -> tuple[np.ndarray, list[str]]:
    """Return each row's group, or -1, and their names. Measurements are cut at their quartiles."""
    codes, values = column.factorize(sort=True)
    if column.dtype.kind not in "iuf":
        return codes, list(map(shortened, values))
    numbers = values.to_numpy(np.float64)
    is_whole = (numbers == numbers.round()).all()
    # Numbered classes may be more, if the clusters are as many.
    is_numbered = is_whole and len(values) <= 2 * n_clusters and (np.diff(numbers) == 1).all()
    if len(values) <= _FEW_VALUES or is_numbered:
        return codes, [f"{value:.10g}" for value in numbers]
    quartiles = np.quantile(codes[codes >= 0], [0.25, 0.5, 0.75, 1], method="lower")
    starts = np.unique(np.append(0, quartiles + 1))
    write = (lambda value: f"{value:,.0f}") if is_whole else number
    ends = [(write(numbers[first]), write(numbers[stop - 1])) for first, stop in pairwise(starts)]
    names = [low if low == high else f"{low} to {high}" for low, high in ends]
    return np.searchsorted(starts, codes, side="right") - 1, names


def crossings_section(subject: Subject, crossings: list[Crossing]) -> Html:
    if not crossings:
        return Html()
    text = (
        "These columns were not clustered. NMI and ARI are 1 where a column groups the rows just as"
        " the clusters do, and about 0 where it is unrelated. Measurements are cut at their"
        " quartiles."
    )
    if len(crossings) > _MOST_TABLES:
        text += f" Of {len(crossings):,} columns, these are the {_MOST_TABLES} most alike."
    parts = [note(text)]
    for at, crossing in enumerate(crossings[:_MOST_TABLES]):
        title = f"{crossing.name}: NMI {crossing.nmi:.2f}, ARI {crossing.ari:z.2f}"
        is_open = at < _MOST_SHOWN and len(subject.sizes) <= _MOST_ROWS
        content = _table(subject, crossing)
        parts.append(join(tag("h3", title), content) if is_open else folded(title, content))
    return section("Against your own columns", *parts)


def _table(subject: Subject, crossing: Crossing) -> Html:
    k, totals = len(subject.sizes), crossing.counts.sum(axis=1)
    rows = np.sort(np.argsort(-subject.sizes, kind="stable")[:_MOST_CLUSTERS]).tolist()
    rows += [k] if totals[k] else []
    heads = [[badge(row if row < k else -1), f"{totals[row]:,}"] for row in rows]
    if len(crossing.values) > _FEW_VALUES + 1:
        lines = [[*head, crossing.commonest(row, 4)] for head, row in zip(heads, rows, strict=True)]
        return table(("Cluster", "Rows", "Commonest values"), lines, "text-last")
    cells, order = crossing.counts[rows].toarray(), np.arange(len(crossing.values))
    if crossing.column.dtype.kind not in "iuf" and len(order) > _AT_A_GLANCE:
        order = np.lexsort([-cells.max(axis=0), cells.argmax(axis=0)])  # along the diagonal
    lines = [
        [*head, *(_shaded(count, counts.sum()) for count in counts)]
        for head, counts in zip(heads, cells[:, order], strict=True)
    ]
    is_long = sum(map(len, crossing.values)) > _WIDEST_HEADER
    names = [crossing.values[at] for at in order]
    names = [tag("span", name, class_="upright") if is_long else name for name in names]
    return table(("Cluster", "Rows", *names), lines, "crossed")


def _shaded(count: int, total: int) -> Html:
    if count == 0:
        return tag("td")
    shade = f"background:rgb(70 140 205/{0.7 * count / total:.2f})"
    return tag("td", f"{count:,}", style=shade, title=f"{percent(count / total)} of the cluster")
