"""The words that set each cluster apart, where the rows come with free text."""

from __future__ import annotations

import re

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

from coassoc.cli.report.subject import Subject
from coassoc.description.features import Columns
from coassoc.description.summary import summarise

_WORD = re.compile(r"[^\W\d_]\w+")
_LISTED = 6
_MOST_ROWS, _MOST_CHARACTERS = 20_000, 1000  # that are read
_LEAST_EFFECT, _LEAST_ERRORS = 0.2, 4  # among thousands of words, some differ by chance


def key_words(subject: Subject) -> dict[int, list[str]]:
    """An embedding's columns mean nothing to a reader, but the words of its texts do."""
    if not (columns := subject.columns_of("free text")):
        return {}
    rows = np.flatnonzero(subject.labels >= 0)
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:_MOST_ROWS]]
    cells = subject.others.iloc[rows, columns].astype("string").fillna("").itertuples(index=False)
    texts = (" ".join(row)[:_MOST_CHARACTERS].lower() for row in cells)
    vocabulary = MultiLabelBinarizer(sparse_output=True)
    has_word = vocabulary.fit_transform(map(_WORD.findall, texts))
    if not has_word.shape[1]:
        return {}
    words, found = [Columns(has_word, vocabulary.classes_)], {}
    for own in summarise(words, subject.labels[rows], _LISTED, 0, only_higher=True).itertuples():
        least = max(_LEAST_EFFECT, _LEAST_ERRORS / np.sqrt(own.size))
        effects = zip(own.features, own.effect_sizes, strict=True)
        found[own.Index] = [word for word, effect in effects if effect >= least]
    return found
