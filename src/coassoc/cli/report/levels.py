"""The nested levels, from coarse to fine."""

from __future__ import annotations

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from coassoc.backends import to_host
from coassoc.cli.report.figures import Frame, image
from coassoc.cli.report.markup import Html, join, note, section, table, tag
from coassoc.cli.report.subject import Subject
from coassoc.plot.common import colours
from coassoc.plot.tree import ON_COLOUR

_FEW = 16  # clusters, which fit across a phone
_DIGITS_AN_INCH = 12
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
        name = join(f"{count:,} ", tag("small", remarks.get(count, "")))
        rows.append([name, *(f"{size:,.0f}" for size in (own.max(), np.median(own), own.min()))])
    is_few = counts[-1] <= _FEW
    size = (5.4 if is_few else 10, 0.2 + 0.36 * len(counts))
    frame = Frame(size, 0 if is_few else 8, margins=(1.3, 0.1, 0.1, 0.1))
    draw = partial(_draw, paths, sizes, counts.index(len(subject.sizes)))
    caption = "Each cluster lies within the one above it, and is as wide as its share of the rows."
    return section(
        "Levels",
        note("The rows also group well at other scales. --levels writes a column for each."),
        table(("Clusters", "Largest", "Median", "Smallest"), rows),
        image(draw, caption, frame),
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
            if (right - left) * _DIGITS_AN_INCH * ax.bbox.width / ax.figure.dpi > len(name) + 0.3:
                ax.text((left + right) / 2, depth, name, size="small", in_layout=False, **ON_COLOUR)
    names = [f"{count:,} clusters" for count in paths.max(axis=0) + 1]
    ax.set_yticks(np.arange(len(names)), names)
    ax.get_yticklabels()[chosen].set_fontweight("bold")
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xticks=[], frame_on=False)
    ax.tick_params(length=0)
