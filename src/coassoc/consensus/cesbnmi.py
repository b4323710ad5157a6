"""CESBNMI's consensus functions, which take the clusters that were selected."""

from __future__ import annotations

from collections.abc import Callable

from coassoc.consensus.centroids import fcm, kmeans
from coassoc.consensus.cuts import cspa, hgpa, mcla
from coassoc.consensus.linkage import LINKAGES, chosen_route, eac
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import MATRICES
from coassoc.validation import check_choice

_OTHERS: dict[str, Callable[[Problem], Cut]] = {
    method.__name__: method for method in (cspa, hgpa, mcla, kmeans, fcm)
}
CESBNMI_ROUTES = (*LINKAGES, *_OTHERS)


def cesbnmi(
    problem: Problem,
    *,
    consensus: str | None = None,
    linkage: str | None = None,
    matrix: str = "itou",
) -> Cut:
    """One of the BNMI paper's consensus functions; `matrix` is what the linkages link."""
    check_choice(matrix, "matrix", MATRICES)
    route = chosen_route(consensus, linkage, CESBNMI_ROUTES)
    return (
        eac(problem, linkage=route, matrix=matrix) if route in LINKAGES else _OTHERS[route](problem)
    )
