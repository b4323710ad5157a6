"""Telling ids from features and labelings."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from coassoc.cli.cells import Column
from coassoc.data.columns import ID_NAME

SAMPLE_NAME = re.compile(
    r"(?i)\W*(sample|subject|patient|participant|respondent|donor|specimen|replicate|batch)"
    r"[\W_]*(id|no|nr|num|number|code|name)?\W*$"
)
"""The name of an id that several rows may share."""
TELLING_ROWS = 20  # in fewer rows, whole numbers are often distinct by chance
_FEW_LABELS = 25


def names_rows(column: Column) -> bool:
    """Pick the ids to copy from among the columns that are not clustered anyway."""
    if column.is_index or ID_NAME.match(column.name):
        return True
    is_first_text = column.position == 1 and column.numbers[1].all()
    return bool(is_first_text or SAMPLE_NAME.match(column.name)) and is_distinct(column)


def is_id(column: Column, as_labels: bool) -> bool:
    (values, is_text), is_first = column.numbers, column.position == 1
    is_named, is_whole = ID_NAME.match(column.name), not (values > np.floor(values)).any()
    if is_whole and SAMPLE_NAME.match(column.name):
        counts = is_distinct(column) if as_labels else is_text.any() or _counts_groups(values)
        if (is_first or counts or not column.name.isalpha()) and not np.isin(values, (0, 1)).all():
            return True
        raise doubt(column, "could number the samples, or say something about them")
    if is_text.any():
        may_be_id = is_named or (is_whole and is_text.mean() > 0.5 and (is_first or as_labels))
    else:
        may_be_id = is_whole and not np.isnan(values).any() and is_distinct(column)
        counts = is_first and (np.diff(values) == 1).all()
        if may_be_id and not (is_named or (len(values) > 2 and (as_labels or counts))):
            return bool(column.matches(r"^0\d").any())
    if may_be_id and is_distinct(column):
        return True
    if as_labels and (may_be_id or is_named):
        rarely_repeats = (
            len(column.spellings[0]) > 0.9 * len(values) and len(values) >= TELLING_ROWS
        )
        if rarely_repeats or column.name.lower() == "id":
            raise doubt(column, "looks like an id with some copies")
    elif is_named and not is_text.any() and (is_whole or is_distinct(column)):
        raise doubt(column, "is named like an id")
    elif is_whole and not as_labels and values.min() in (0, 1) and _counts_groups(values):
        raise doubt(column, "counts up in order, like the number of a sample or a class")
    return False


def is_distinct(column: Column) -> bool:
    parts = (column.cells[:1000], column.cells)  # the first settles most columns
    return all(len(pc.unique(part)) == len(part) for part in parts)


def is_measurement(column: Column) -> bool:
    """Many clusters are numbered from 0 or 1 without gaps, and a name such as 1.2 repeats."""
    has_commas = column.numbers[1].any()
    values, is_text = (replace(column, decimal=",") if has_commas else column).numbers
    is_whole = not (values > np.floor(values)).any()
    if is_text.any() or (is_whole and not (values > _FEW_LABELS).any()):
        return False
    values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if not is_whole:
        counts = counts[values > np.floor(values)]
        return len(counts) > _FEW_LABELS or (counts.min() == 1 and not has_commas)
    is_numbering = values[0] <= 1 and values[-1] <= 1.1 * len(values)
    return len(values) > max(_FEW_LABELS, counts.sum() ** 0.5) and not is_numbering


def _counts_groups(values: np.ndarray) -> bool:
    """Tell 1, 1, 2, 2, 3, 3 and 1, 2, 3, 1, 2, 3 from measurements."""
    if len(values) < TELLING_ROWS or not 2 <= (span := np.ptp(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool(((steps == 0) | (steps == 1)).all() or ((steps == 1) | (steps == -span)).all())


def doubt(column: Column, reason: str) -> ValueError:
    advice = f"Pass --id {column.option} if it is one, or --no-id to cluster it."
    return ValueError(f"Column {column} {reason}. {advice}")
