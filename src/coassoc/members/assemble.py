"""Sharing out an ensemble's members among families and clusterers."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from coassoc.backends import BackendName, get_backend
from coassoc.backends.base import Array, Backend
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble, Labeller
from coassoc.graphs.neighbourhood import neighbourhood_of
from coassoc.members.families import FAMILIES
from coassoc.members.families.clusterers import clusterer_member, is_clusterer, name_of
from coassoc.members.families.graph import VertexLabeller
from coassoc.members.families.kmeans import MAX_ROWS
from coassoc.members.family import Family
from coassoc.progress import reporting
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_choice,
    check_count,
    check_data,
    check_n_clusters,
    lies_on_device,
    make_rng,
)

MemberChoice: TypeAlias = Any
"""A family's name, a scikit-learn-style clusterer, or a list of those."""


class MemberError(ValueError):
    """A member failed. The member's own error is the `__cause__`."""


class MemberEnsemble(Ensemble):
    """An `Ensemble` that knows what made each partition.

    Attributes
    ----------
    member_names : list of str
        The family or the clusterer's class behind each partition.
    skipped : list of str
        What went wrong with each member that `on_error="skip"` left out.
    """

    member_names: list[str]
    skipped: list[str]


class _Job(NamedTuple):
    name: str
    family: Family
    members: range

    def __str__(self) -> str:
        first, last = self.members[0], self.members[-1]
        which = f"Member {first}" if first == last else f"Members {first} to {last}"
        return f"{which} ({self.name})"


@dataclass(frozen=True)
class StackedLabeller:
    """Labels rows with the labellers of several families, each under its description."""

    parts: dict[str, Labeller | None]

    @property
    def unable(self) -> str | None:
        """The first part that cannot label new rows, if any."""
        return next((name for name, labeller in self.parts.items() if labeller is None), None)

    def __call__(self, backend: Backend, X: Any, vertices: Array | None = None) -> Array:
        """The graph families share one search for the rows' `vertices`, unless those are given."""
        if self.unable:
            raise MemberError(
                f"{self.unable} cannot label new rows. Use labels_ or fit_predict, "
                "or choose members that have a predict method."
            )
        tables = []
        for labeller in filter(None, self.parts.values()):
            if isinstance(labeller, VertexLabeller):
                vertices = labeller.finder(backend, X) if vertices is None else vertices
                tables.append(labeller.at(backend, vertices))
            else:
                tables.append(labeller(backend, X))
        return _stacked(backend, tables)


def make_ensemble(
    X: Any,
    members: MemberChoice = "kmeans",
    *,
    n_partitions: int = 30,
    cluster_range: tuple[int, int] | None = None,
    on_error: str = "raise",
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
) -> MemberEnsemble:
    """Cluster X with members of one or more kinds.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
        On the host or the GPU.
    members : str, clusterer or list of those
        Names from `members.FAMILIES` and scikit-learn-style clusterers, which share the
        partitions evenly, in order. Clusterers are cloned and seeded. One whose `n_clusters` (a
        mixture's `n_components`) is at its default gets the drawn count; any other value stays.
    n_partitions : int
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. The default is
        2 to √n, and at most 362.
    on_error : {"raise", "skip"}
        Whether a failing member raises `MemberError`, or is left out, warned of and recorded.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.
    """
    engine, on_device, X = get_backend(backend), lies_on_device(X), check_data(X)
    rng, n_rows = make_rng(random_state), X.shape[0]
    counts = draw_cluster_counts(n_partitions, cluster_range, (2, root_of(n_rows)), n_rows, rng)
    with reporting(verbose):
        return assemble(Workspace(engine, X), members, counts, rng, on_error, on_device)


def root_of(n_rows: int) -> int:
    """Return the customary √n clusters, for the rows that members learn from."""
    return math.isqrt(min(n_rows, MAX_ROWS))


def draw_cluster_counts(
    n_partitions: int,
    cluster_range: tuple[int, int] | None,
    default: tuple[int, int],
    n_rows: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a count for each member. Only the `default` range is cut down to fit the rows."""
    if cluster_range is None:
        low, high = min(default[0], n_rows), min(max(default), n_rows)
    elif np.shape(cluster_range) != (2,):
        raise ValueError(f"cluster_range must be a pair (low, high), not {cluster_range}.")
    else:
        low, high = (check_n_clusters(k, n_rows, "cluster_range") for k in cluster_range)
        check_count(high, "cluster_range[1]", minimum=low)
    return rng.integers(low, high + 1, size=check_count(n_partitions, "n_partitions"))


def assemble(
    workspace: Workspace,
    members: MemberChoice,
    counts: np.ndarray,
    rng: np.random.Generator,
    on_error: str,
    on_device: bool,
) -> MemberEnsemble:
    """Make one member for each of `counts`."""
    check_choice(on_error, "on_error", ("raise", "skip"))
    tables, labellers, names, skipped = [], {}, [], []
    for job in _plan(members, len(counts)):
        try:
            labels, labellers[str(job)] = job.family(workspace, counts[job.members], rng)
        except Exception as error:  # an outside clusterer may raise anything
            failure = f"{job} failed with {type(error).__name__}: {error}"
            if on_error == "skip":
                skipped.append(failure)
            elif isinstance(error, MemoryError):
                raise MemoryError(failure) from error
            else:
                raise MemberError(f"{failure} (on_error='skip' would go on without it.)") from error
        else:
            tables.append(labels)
            names += [job.name] * len(labels)
    if not tables:
        raise MemberError(f"Every member failed. {skipped[0]}")
    if skipped:
        message = f"Skipped {len(counts) - len(names)} of {len(counts)} members. {skipped[0]}"
        warnings.warn(message, ConsensusWarning, stacklevel=3)
    backend, stand_ins = workspace.backend, None
    of_vertices = [isinstance(labeller, VertexLabeller) for labeller in labellers.values()]
    if all(of_vertices):
        stand_ins = neighbourhood_of(workspace, rng).vertex_of_row
    else:
        for at in np.flatnonzero(of_vertices):
            vertices = neighbourhood_of(workspace, rng).vertex_of_row
            tables[at] = backend.xp.take(tables[at], vertices, axis=1)
    ensemble = MemberEnsemble.from_members(
        backend, _stacked(backend, tables), on_device, StackedLabeller(labellers), stand_ins
    )
    assert isinstance(ensemble, MemberEnsemble)
    ensemble.member_names, ensemble.skipped = names, skipped
    return ensemble


def kinds_of(members: MemberChoice) -> list[Any]:
    kinds = list(members) if isinstance(members, list | tuple) else [members]
    if not kinds:
        raise ValueError(f"members is empty. Name a clusterer or one of: {', '.join(FAMILIES)}.")
    return kinds


def _plan(members: MemberChoice, n_partitions: int) -> list[_Job]:
    """Give each family one job, and each clusterer one job a member, so that it fails alone."""
    kinds = kinds_of(members)
    if len(kinds) > n_partitions:
        raise ValueError(
            f"n_partitions={n_partitions} is too few for {len(kinds)} kinds of members. "
            f"Ask for at least {len(kinds)}."
        )
    jobs = []
    for kind, share in zip(kinds, np.array_split(np.arange(n_partitions), len(kinds)), strict=True):
        if isinstance(kind, str):
            family = FAMILIES[check_choice(kind, "members", FAMILIES)]
            jobs.append(_Job(kind, family, range(share[0], share[-1] + 1)))
        elif is_clusterer(kind):
            family = partial(clusterer_member, kind)
            jobs += [_Job(name_of(kind), family, range(at, at + 1)) for at in share]
        else:
            raise TypeError(
                f"{kind!r} cannot be a member. Use a clusterer instance, such as KMeans(), "
                f"or one of: {', '.join(FAMILIES)}."
            )
    return jobs


def _stacked(backend: Backend, tables: list[Array]) -> Array:
    return tables[0] if len(tables) == 1 else backend.xp.concatenate(tables)
