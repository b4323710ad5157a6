"""A card for each cluster, which says what it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas

from coassoc import Consensus
from coassoc.backends import to_host
from coassoc.cli.report.crossings import Crossing
from coassoc.cli.report.markup import (
    Html,
    badge,
    counted,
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
from coassoc.cli.report.words import key_words
from coassoc.description.features import Columns, categories
from coassoc.description.summary import summarise

_SHOWN, _MOST = 12, 2000  # cards
_FEATURES, _HIGHER, _LEAST_HIGHER = 5, 2, 0.5  # on a card; of those, with so large an effect
_FULL_BAR = 4  # an effect size
_MOST_COLUMNS, _LEAST_NMI = 2, 0.1  # of the user's own, on a card


class _Feature(NamedTuple):
    name: Any
    mean: float
    other_mean: float
    effect: float
    is_share: bool


class _Found(NamedTuple):
    features: list[_Feature]
    typical_rows: list[int]


def clusters_section(subject: Subject, features: list[Columns], crossings: list[Crossing]) -> Html:
    order = np.argsort(-subject.sizes, kind="stable")[:_MOST].tolist()
    found = _described(features, subject.labels) if features else []
    related = [crossing for crossing in crossings[:_MOST_COLUMNS] if crossing.nmi >= _LEAST_NMI]
    stability = to_host(subject.result.cluster_stability)
    words = key_words(subject)
    cards = [
        _card(subject, at, stability[at], found[at] if found else None, related, words.get(at))
        for at in order
    ]
    text = "Largest first. Stability is the mean confidence of a cluster's rows, from 0 to 1."
    if found:
        text += (
            " Here and Others are the means in the cluster and in all other clusters. The effect is"
            " their difference in standard deviations: 0.2 is small, and 0.8 is large."
        )
    shown = len(cards) if len(cards) <= 2 * _SHOWN else _SHOWN
    parts = [note(text), tag("div", *cards[:shown], class_="grid")]
    if rest := cards[shown:]:
        which = "The other" if len(order) == len(subject.sizes) else "The next"
        grid = tag("div", *rest, class_="grid")
        parts.append(folded(f"{which} {counted(len(rest), 'cluster')}", grid))
    return section("What the clusters are", *parts)


def labelings_of(result: Consensus, names: Sequence[Any] | None) -> list[Columns]:
    """The combined labelings as columns of categories, which describe the clusters as well."""
    ensemble = result.ensemble
    if names is None:
        names = [f"labeling {at + 1}" for at in range(ensemble.n_partitions)]
    columns = zip(names, to_host(ensemble.labels).T, ensemble.label_names, strict=True)
    return [
        categories(name, codes, levels.astype(np.int64) if levels.dtype.kind == "f" else levels)
        for name, codes, levels in columns
    ]


def _described(columns: list[Columns], labels: np.ndarray) -> list[_Found]:
    """A cluster that stands out most by what it lacks is also shown by what it has."""
    summary = summarise(columns, labels, _FEATURES, n_typical=3)
    found = _features(summary)
    if any(sum(feature.effect > 0 for feature in own) < _HIGHER <= len(own) for own in found):
        higher = _features(summarise(columns, labels, _HIGHER, n_typical=0, only_higher=True))
        for own, more in zip(found, higher, strict=True):
            own += [one for one in more if one.effect >= _LEAST_HIGHER and one not in own]
    return list(map(_Found, found, summary["typical_rows"]))


def _features(summary: pandas.DataFrame) -> list[list[_Feature]]:
    lists = summary[["features", "means", "other_means", "effect_sizes", "are_shares"]]
    return [list(map(_Feature, *row)) for row in lists.itertuples(index=False)]


def _card(
    subject: Subject,
    cluster: int,
    stability: float,
    found: _Found | None,
    related: list[Crossing],
    words: list[str] | None,
) -> Html:
    size = subject.sizes[cluster]
    facts = percent(size / len(subject.labels))
    facts += f", stability {stability:.2f}" if np.isfinite(stability) else ""
    parts = [tag("h3", badge(cluster), f" {counted(size, 'row')} ", tag("small", facts))]
    if words:
        listed = shortened(", ".join(words), 160)
        parts.append(tag("p", tag("small", "Key words: "), tag("b", listed)))
    for crossing in related:
        parts.append(tag("p", tag("small", f"{crossing.name}: "), crossing.commonest(cluster, 2)))
    if found is not None:
        header = ("Feature", "Here", "Others", "Effect")
        more = [table(header, map(_line, found.features))] if found.features else []
        # Rows of text say more than the columns of their embedding.
        more.insert(0 if subject.text_columns else 1, _typical(subject, found.typical_rows))
        parts += more
    return join(tag("article", *parts), "\n")


def _line(feature: _Feature) -> list[object]:
    name, mean, other, effect, is_share = feature
    if is_share:
        means = [percent(mean), percent(other)]
    else:
        means = [number(mean, other), number(other, mean)]
    colour, width = "#f6c5ab" if effect > 0 else "#b5d2ec", min(abs(effect) / _FULL_BAR, 1)
    bar = f"background:linear-gradient(to left,{colour} {width:.0%},#0000 0)"
    text = f"{effect:+,.1f}".replace("inf", "∞")
    title = f"column {name + 1}" if isinstance(name, int) else shortened(name, 80)
    return [title, *means, tag("td", text, style=bar)]


def _typical(subject: Subject, rows: list[int]) -> Html:
    names, texts = list(map(subject.name_of, rows)), list(map(subject.text_of, rows))
    if not any(texts) and max(map(len, names)) <= 30:
        listed = Html(", ".join(tag("span", name, class_="name") for name in names))
        return tag("p", tag("small", "Typical: "), listed)
    items = (
        tag("li", text, " ", tag("small", name)) if text else tag("li", name)
        for name, text in zip(names, texts, strict=True)
    )
    return join(tag("small", "Typical:"), tag("ul", *items))
