"""Labelling new rows as all the members of an ensemble would."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends.base import Array, Backend
from coassoc.ensemble import Labeller
from coassoc.graphs.finder import VertexFinder
from coassoc.storage.parts import stored


class MemberError(ValueError):
    """A member failed.

    The member's own error is the `__cause__`.

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> from coassoc import members
    >>> members.make_ensemble([[0], [1], [5], [6]], DBSCAN(eps=-1))
    Traceback (most recent call last):
    coassoc.members.labeller.MemberError: Member 0 (DBSCAN) failed with ...
    """


@stored("member-group")
class MemberGroup(NamedTuple):
    """Members that were made together. With neither way to label rows, they cannot."""

    description: str
    labeller: Labeller | None = None
    vertex_labels: np.ndarray | None = None


@stored("members")
@dataclass(frozen=True)
class MemberLabeller:
    groups: list[MemberGroup]
    finder: VertexFinder | None  # if some groups label vertices

    @property
    def unable(self) -> str | None:
        """The first group that cannot label new rows, if any."""
        for description, labeller, vertex_labels in self.groups:
            if labeller is None and vertex_labels is None:
                return description
        return None

    def __call__(self, backend: Backend, X: Any, vertices: Array | None = None) -> Array:
        """The groups share one search for the rows' `vertices`, unless those are given."""
        if self.unable:
            raise MemberError(
                f"{self.unable} cannot label new rows. Use labels_ or fit_predict, "
                "or choose members that have a predict method."
            )
        if vertices is None and self.finder is not None:
            vertices = self.finder(backend, X)
        tables = [
            at_vertices(backend, vertex_labels, vertices)
            if labeller is None
            else labeller(backend, X)
            for _, labeller, vertex_labels in self.groups
        ]
        return stacked(backend, tables)


def at_vertices(backend: Backend, labels: Array, vertices: Array) -> Array:
    """Give each row the (members, vertices) labels of its vertex."""
    return backend.xp.take(backend.asarray(labels), vertices, axis=1)


def stacked(backend: Backend, tables: list[Array]) -> Array:
    return tables[0] if len(tables) == 1 else backend.xp.concatenate(tables)
