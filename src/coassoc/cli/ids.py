"""Telling ids and measurements from features and labelings, where a file can settle it or ask.

Among features, which text is an id or free text is for `data.columns` to say.
"""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from coassoc.cli.cells import Column
from coassoc.data.columns import ID_NAME

SAMPLE_NAME = re.compile(
    r"(?i)\W*(sample|subject|patient|participant|respondent|donor|specimen|replicate|batch)"
    r"[\W_]*(id|no|nr|num|number|code|name)?\W*$"
)
"""The name of an id that several rows may share."""
GENE_NAME = re.compile(r"(?i)((gene|probe([\W_]?set)?|feature)s?([\W_]?(id|name))?|(.*_)?symbol)$")
_GENE_NOTE = re.compile(
    r"(?i)(entrez.*|(gene[\W_]?)?(chr(om(osome)?)?|start|end|strand|length|description))$"
)
TELLING_ROWS = 20  # in fewer rows, whole numbers are often distinct by chance
_FEW_LABELS = 25


def names_rows(column: Column) -> bool:
    """Pick the ids to copy from among the columns that are not clustered anyway."""
    if column.is_index or ID_NAME.match(column.name):
        return True
    is_first_text = column.position == 1 and _is_mostly_text(column)
    return bool(is_first_text or SAMPLE_NAME.match(column.name)) and column.is_distinct


def annotates_features(column: Column) -> bool:
    """Tell a gene's number or place from the samples beside it, in a table to be transposed."""
    is_named = any(name.match(column.name) for name in (ID_NAME, GENE_NAME, _GENE_NOTE))
    return is_named and column.is_whole


def is_id(column: Column, as_labels: bool) -> bool:
    values, is_first = column.numbers[0], column.position == 1
    if SAMPLE_NAME.match(column.name) and column.is_whole:
        counts = column.is_distinct if as_labels else column.has_text or _counts_groups(values)
        if (is_first or counts or not column.name.isalpha()) and not np.isin(values, (0, 1)).all():
            return True
        raise doubt(column, "could number the samples, or say something about them")
    if as_labels:
        return _is_id_among_labels(column)
    if column.has_text:
        return names_rows(column)
    is_named = ID_NAME.match(column.name)
    counts = is_first and len(values) > 2 and (np.diff(values) == 1).all()
    is_padded = not column.is_numeric and column.matches(r"^0\d").any()
    if (is_named or counts or is_padded) and has_own_numbers(column):
        return True
    if is_named and (column.is_whole or column.is_distinct):
        raise doubt(column, "is named like an id")
    if column.is_whole and values.min() in (0, 1) and _counts_groups(values):
        raise doubt(column, "counts up in order, like the number of a sample or a class")
    return False


def _is_id_among_labels(column: Column) -> bool:
    n_rows, may_be_id = len(column.cells), ID_NAME.match(column.name) or _is_mostly_text(column)
    if column.is_distinct if may_be_id else n_rows > 2 and has_own_numbers(column):
        return True
    rarely_repeats = may_be_id and len(column.spellings[0]) > 0.9 * n_rows >= 0.9 * TELLING_ROWS
    if rarely_repeats or column.name.lower() == "id":
        raise doubt(column, "looks like an id with some copies")
    return False


def is_measurement(column: Column) -> bool:
    """Many clusters are numbered from 0 or 1 without gaps, and a name such as 1.2 repeats."""
    numeric = replace(column, decimal=",") if column.has_text else column
    values = numeric.numbers[0]
    if numeric.has_text or (numeric.is_whole and not (values > _FEW_LABELS).any()):
        return False
    values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not numeric.is_whole:
        counts = counts[values > np.floor(values)]
        return len(counts) > _FEW_LABELS or (counts.min() == 1 and not column.has_text)
    is_numbering = values[0] <= 1 and values[-1] <= 1.1 * len(values)
    return len(values) > max(_FEW_LABELS, counts.sum() ** 0.5) and not is_numbering


def _is_mostly_text(column: Column) -> bool:
    return column.has_text and column.is_whole and column.numbers[1].mean() > 0.5


def has_own_numbers(column: Column) -> bool:
    return column.is_whole and column.is_distinct and not np.isnan(column.numbers[0]).any()


def _counts_groups(values: np.ndarray) -> bool:
    """Tell 1, 1, 2, 2, 3, 3 and 1, 2, 3, 1, 2, 3 from measurements."""
    if len(values) < TELLING_ROWS or not 2 <= (span := np.ptp(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool(((steps == 0) | (steps == 1)).all() or ((steps == 1) | (steps == -span)).all())


def doubt(column: Column, reason: str) -> ValueError:
    advice = f"Pass --id {column.option} if it is one, or --no-id to cluster it."
    return ValueError(f"Column {column} {reason}. {advice}")
