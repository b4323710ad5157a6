"""The table of consensus methods."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from coassoc.consensus import centroids, cuts, linkage, refined
from coassoc.consensus.pcpa import pcpa
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import MATRICES
from coassoc.validation import check_choice

CESBNMI_ROUTES = (*linkage.LINKAGES, "cspa", "hgpa", "mcla", "kmeans", "fcm")


def cesbnmi(problem: Problem, *, consensus: str = "average", matrix: str = "itou") -> Cut:
    """One of the BNMI paper's consensus functions; `matrix` is what the linkages link."""
    check_choice(matrix, "matrix", MATRICES)
    if check_choice(consensus, "consensus", CESBNMI_ROUTES) in linkage.LINKAGES:
        return linkage.eac(problem, linkage=consensus, matrix=matrix)
    return METHODS[consensus](problem)


METHODS: dict[str, Callable[..., Cut]] = {
    "pcpa": pcpa,
    "cesbnmi": cesbnmi,
    "eac": linkage.eac,
    "lwea": linkage.lwea,
    "weac": refined.weac,
    "wct": refined.wct,
    "srs": refined.srs,
    "ecpcs": refined.ecpcs,
    "cspa": cuts.cspa,
    "hgpa": cuts.hgpa,
    "mcla": cuts.mcla,
    "womc": cuts.womc,
    "hbgf": cuts.hbgf,
    "lwgp": cuts.lwgp,
    "kcc": centroids.kcc,
    "sec": centroids.sec,
    "kmeans": centroids.kmeans,
    "fcm": centroids.fcm,
}
"""Each takes a `Problem`, and its own options by keyword."""

DEFAULT_KEEP = {"cesbnmi": 0.5}


def find_method(name: str, options: dict[str, Any]) -> Callable[..., Cut]:
    """Look a method up, and refuse options that it does not have."""
    method = METHODS[check_choice(name, "method", METHODS)]
    known = list(inspect.signature(method).parameters)[1:]
    for option in options:
        if option not in known:
            offer = f"Its options are: {', '.join(known)}." if known else "It has none."
            raise TypeError(f"method={name!r} has no option {option!r}. {offer}")
    return method
