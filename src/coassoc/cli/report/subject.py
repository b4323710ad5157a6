"""What a report is about, on the host and in one form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas

from coassoc import Consensus
from coassoc.backends import to_host
from coassoc.cli.report.markup import shortened
from coassoc.data.columns import why_not_categories
from coassoc.plot.common import as_consensus

_MOST_TEXTS = 2  # columns that are quoted beside a row's id


@dataclass(frozen=True)
class Subject:
    model: Any  # an estimator or a Consensus
    ids: Sequence[Any] | None
    others: pandas.DataFrame  # the user's columns that were not clustered

    @cached_property
    def result(self) -> Consensus:
        return as_consensus(self.model)

    @cached_property
    def labels(self) -> np.ndarray:
        return to_host(self.result.labels)

    @cached_property
    def confidence(self) -> np.ndarray:
        return to_host(self.result.confidence)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1)[1:]

    @cached_property
    def text_columns(self) -> list[int]:
        """Those of `others` that say something of each row, and group none."""
        return self.columns_of("free text") + self.columns_of("an id")

    def columns_of(self, kind: str) -> list[int]:
        return [at for at, own in enumerate(self._kinds) if own == kind]

    @cached_property
    def _kinds(self) -> list[str | None]:
        return [_kind(column) for _, column in self.others.items()]

    def name_of(self, row: int) -> str:
        if self.ids is None:
            return f"row {row + 1}"
        name = self.ids[row]
        return shortened(name.as_py() if hasattr(name, "as_py") else name, 160)

    def text_of(self, row: int) -> str:
        cells = (self.others.iat[row, at] for at in self.text_columns[:_MOST_TEXTS])
        return " · ".join(shortened(cell, 160) for cell in cells if pandas.isna(cell) is not True)


def _kind(column: pandas.Series) -> str | None:
    """The name is not asked: a `donor_id` that groups the rows is worth a cross-table."""
    if column.dtype.kind in "biuf":
        return None
    codes, values = column.factorize()
    return why_not_categories("", values.astype(str), np.bincount(codes[codes >= 0]))
