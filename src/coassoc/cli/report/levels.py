"""The nested levels, from coarse to fine."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from coassoc.backends import to_host
from coassoc.cli.report.figures import image
from coassoc.cli.report.markup import Html, note, section, table
from coassoc.cli.report.subject import Subject
from coassoc.plot.common import colours
from coassoc.plot.tree import ON_COLOUR

_WIDTH = 9  # inches
_DIGITS_ACROSS = 100
_COARSER = (0.55, 0.55, 0.55)


def levels_section(subject: Subject) -> Html:
    levels = to_host(getattr(subject.model, "levels_", subject.labels[:, None]))
    if levels.shape[1] < 2:
        was_surveyed = hasattr(subject.model, "levels_") and subject.result.evidence is not None
        text = "No coarser or finer grouping of the rows stands out."
        return section("Levels", note(text)) if was_surveyed else Html()
    # The levels nest, so one row of each finest cluster stands for it.
    finest = levels[:, -1] + 1
    sizes, examples = np.bincount(finest), np.zeros(finest.max() + 1, np.int64)
    examples[finest] = np.arange(len(finest))
    paths, sizes = levels[examples[1:]], sizes[1:]
    paths, sizes = paths[sizes > 0], sizes[sizes > 0]
    counts, evidence = (paths.max(axis=0) + 1).tolist(), subject.result.evidence
    remarks = dict.fromkeys(evidence.rivals if evidence else (), "nearly as good")
    remarks[len(subject.sizes)] = "this report"
    rows = []
    for count, labels in zip(counts, paths.T, strict=True):
        own = np.bincount(labels, sizes)
        figures = (count, own.max(), np.median(own), own.min())
        rows.append([*(f"{figure:,.0f}" for figure in figures), remarks.get(count, "")])
    draw = partial(_draw, paths, sizes, counts.index(len(subject.sizes)))
    caption = "Each cluster lies within the one above it, and is as wide as its share of the rows."
    return section(
        "Levels",
        note("The rows also group well at other scales. --levels writes a column for each."),
        table(("Clusters", "Largest", "Median", "Smallest", ""), rows, "text-last"),
        image(draw, caption, (_WIDTH, 0.3 + 0.36 * len(counts)), least=0.75 * _WIDTH),
    )


def _draw(paths: np.ndarray, sizes: np.ndarray, chosen: int, ax: Axes) -> None:
    """`paths` has a row for each finest cluster, with its cluster at each level."""
    order = np.lexsort(paths.T[::-1])
    paths, edges = paths[order], np.append(0, np.cumsum(sizes[order])) / sizes.sum()
    for depth, labels in enumerate(paths.T):
        starts = np.flatnonzero(np.diff(labels, prepend=-1))
        lefts, rights = edges[starts], edges[np.append(starts[1:], len(labels))]
        top, bottom = depth - 0.44, depth + 0.44
        ends = list(zip(lefts, rights, strict=True))
        boxes = [[(a, top), (b, top), (b, bottom), (a, bottom)] for a, b in ends]
        tints = colours(paths[starts, chosen]) if depth >= chosen else [_COARSER]
        line = min(1, 100 / len(starts))
        ax.add_collection(PolyCollection(boxes, facecolors=tints, edgecolors="w", linewidths=line))
        for (left, right), name in zip(ends, map(str, labels[starts]), strict=True):
            if (right - left) * _DIGITS_ACROSS > len(name) + 0.3:
                ax.text((left + right) / 2, depth, name, size="small", in_layout=False, **ON_COLOUR)
    names = [f"{count:,} clusters" for count in paths.max(axis=0) + 1]
    ax.set_yticks(np.arange(len(names)), names)
    ax.get_yticklabels()[chosen].set_fontweight("bold")
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xticks=[], frame_on=False)
    ax.tick_params(length=0)
