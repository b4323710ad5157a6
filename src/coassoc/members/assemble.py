"""Sharing out an ensemble's members among families and clusterers."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import BackendName, get_backend, to_host
from coassoc.backends.base import Array
from coassoc.backends.placement import placed
from coassoc.data.form import Form
from coassoc.data.rows import MemoryRows
from coassoc.data.square import refuse_graph
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble
from coassoc.graphs.neighbourhood import Neighbourhood
from coassoc.members.families import FAMILIES, GRAPH_FAMILIES
from coassoc.members.families.clusterers import clusterer_member, is_clusterer, name_of
from coassoc.members.families.kmeans import MAX_ROWS
from coassoc.members.labeller import MemberError, MemberGroup, MemberLabeller, at_vertices, stacked
from coassoc.progress import reporting
from coassoc.storage.parts import stored
from coassoc.typing import Data, Member, MemberChoice, OnError, Seed
from coassoc.validation import (
    check_choice,
    check_count,
    check_data,
    check_n_clusters,
    make_rng,
    warn,
)


@stored("MemberEnsemble", public="coassoc.members")
@dataclass(frozen=True, eq=False, init=False, repr=False, kw_only=True)
class MemberEnsemble(Ensemble):
    """An `Ensemble` that knows what made each partition.

    Attributes
    ----------
    member_names : list of str
        The family or the clusterer's class behind each partition.
    skipped : list of str
        What went wrong with each member that `on_error="skip"` left out.

    See Also
    --------
    make_ensemble : Makes one.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import members
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> members.make_ensemble(X, ["kmeans", "som"], n_partitions=4, random_state=0).member_names
    ['kmeans', 'kmeans', 'som', 'som']
    """

    labeller: MemberLabeller
    member_names: list[str]
    skipped: list[str]


class _Job(NamedTuple):
    name: str
    family: Callable[..., Any]
    members: range
    on_graphs: bool = False

    def __str__(self) -> str:
        first, last = self.members[0], self.members[-1]
        which = f"Member {first}" if first == last else f"Members {first} to {last}"
        return f"{which} ({self.name})"


@placed
def make_ensemble(
    X: Data,
    members: MemberChoice = "kmeans",
    *,
    n_partitions: int = 30,
    cluster_range: tuple[int, int] | None = None,
    on_error: OnError = "raise",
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
        The number of members.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. The default is
        2 to √n, and at most 362.
    on_error : {"raise", "skip"}
        Whether a failing member raises `MemberError`, or is left out, warned of and recorded.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.

    Returns
    -------
    MemberEnsemble
        One partition for each member that did not fail.

    See Also
    --------
    kmeans_ensemble : k-means members with given numbers of clusters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.mixture import GaussianMixture
    >>> from coassoc import members
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> ensemble = members.make_ensemble(X, ["kmeans", GaussianMixture()], random_state=0)
    >>> ensemble.labels.shape
    (150, 30)
    """
    rows = MemoryRows(get_backend(backend, X).name, Form.of(X), check_data(X))
    refuse_graph(rows.piece)
    rng, n_rows = make_rng(random_state), rows.shape[0]
    counts = draw_cluster_counts(n_partitions, cluster_range, (2, root_of(n_rows)), n_rows, rng)
    with reporting(verbose):
        return assemble(Workspace.of(rows, rng), members, counts, rng, on_error)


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
    on_error: OnError = "raise",
    neighbourhood: Neighbourhood | None = None,
) -> MemberEnsemble:
    """Make one member for each of `counts`.

    Without a `neighbourhood`, one is built when the first family that cuts its graphs is reached.
    """
    check_choice(on_error, "on_error", ("raise", "skip"))
    tables, groups, names, skipped = [], [], [], []
    for job in _plan(members, len(counts)):
        try:
            if job.on_graphs:
                neighbourhood = neighbourhood or Neighbourhood(workspace, rng)
                labels = neighbourhood.by_majority(
                    job.family(neighbourhood, counts[job.members], rng)
                )
                group = MemberGroup(str(job), vertex_labels=to_host(labels))
            else:
                labels, labeller = job.family(workspace, counts[job.members], rng)
                group = MemberGroup(str(job), labeller)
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
            groups.append(group)
            names += [job.name] * len(labels)
    if not tables:
        raise MemberError(f"Every member failed. {skipped[0]}")
    if skipped:
        warn(f"Skipped {len(counts) - len(names)} of {len(counts)} members. {skipped[0]}")
    return _joined(workspace, neighbourhood, tables, groups, member_names=names, skipped=skipped)


def vertex_table(ensemble: MemberEnsemble, neighbourhood: Neighbourhood) -> Array:
    """Return the members' int32 (partitions, vertices) labels, with -1 to abstain."""
    backend, groups = ensemble.backend, ensemble.labeller.groups
    tables = [group.vertex_labels for group in groups if group.vertex_labels is not None]
    if len(tables) == len(groups):
        return stacked(backend, [*map(backend.asarray, tables)])
    codes, offsets = ensemble.H.codes
    table = backend.xp.take(codes, ensemble.row_of_point[neighbourhood.row_of_vertex], axis=1)
    return backend.xp.maximum(table - backend.asarray(offsets[:-1, None], np.int32), -1)


def _joined(
    workspace: Workspace,
    neighbourhood: Neighbourhood | None,
    tables: list[Array],
    groups: list[MemberGroup],
    **fields: Any,
) -> MemberEnsemble:
    """If all members label vertices, no table of all rows is written."""
    backend, finder, stand_ins = workspace.backend, None, None
    of_vertices = [at for at, group in enumerate(groups) if group.vertex_labels is not None]
    if neighbourhood is not None and of_vertices:
        finder = neighbourhood.finder
        if len(of_vertices) == len(groups):
            stand_ins = neighbourhood.vertex_of_row
        else:
            for at in of_vertices:
                tables[at] = at_vertices(backend, tables[at], neighbourhood.vertex_of_row)
    labeller = MemberLabeller(groups, finder)
    if labeller.unable and not workspace.rows.in_memory:
        raise MemberError(
            f"{labeller.unable} cannot label new rows, and members see only a sample of a Dask "
            "array or of streamed data. Choose members that have a predict method."
        )
    fields |= {"form": workspace.form, "labeller": labeller}
    return MemberEnsemble.from_members(
        backend, stacked(backend, tables), stand_ins=stand_ins, **fields
    )


def cuts_graphs(kind: Member) -> bool:
    return isinstance(kind, str) and kind in GRAPH_FAMILIES


def kinds_of(members: MemberChoice) -> list[Member]:
    kinds: list[Any] = list(members) if isinstance(members, list | tuple) else [members]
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
            jobs.append(_Job(kind, family, range(share[0], share[-1] + 1), kind in GRAPH_FAMILIES))
        elif is_clusterer(kind):
            family = partial(clusterer_member, kind)
            jobs += [_Job(name_of(kind), family, range(at, at + 1)) for at in share]
        else:
            raise TypeError(
                f"{kind!r} cannot be a member. Use a clusterer instance, such as KMeans(), "
                f"or one of: {', '.join(FAMILIES)}."
            )
    return jobs
