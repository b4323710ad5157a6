"""Markdown tables, and rank tests over data sets (Demšar 2006)."""

import itertools

import numpy as np
from scipy import stats


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in itertools.chain([header, ["---", *["---:"] * (len(header) - 1)]], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_beside(title, sets, columns, ours, theirs=None, digits=1):
    """Print a (sets, columns) array and its means, with published figures in brackets."""
    ours = np.vstack([ours, np.mean(ours, axis=0)])
    theirs = np.full(ours[:-1].shape, np.nan) if theirs is None else np.asarray(theirs)
    theirs = np.vstack([theirs, theirs.mean(axis=0)])

    def cell(our, their):
        return f"{our:.{digits}f}" + ("" if np.isnan(their) else f" ({their:.{digits}f})")

    rows = zip([*sets, "**mean**"], ours, theirs, strict=True)
    print_table(title, ["Set", *columns], [[name, *map(cell, a, b)] for name, a, b in rows])


def rank_tests(scores):
    """Return mean ranks (1 is best), Friedman's p and Nemenyi's critical difference at 0.05."""
    n_sets, n_methods = scores.shape
    scores = scores.round(10)  # equal clusterings must tie
    ranks = stats.rankdata(-scores, axis=1).mean(axis=0)
    q = stats.studentized_range.ppf(0.95, n_methods, np.inf) / np.sqrt(2)
    difference = q * np.sqrt(n_methods * (n_methods + 1) / (6 * n_sets))
    return ranks, stats.friedmanchisquare(*scores.T).pvalue, difference


def print_ranks(title, columns, scores_by_metric):
    rows = []
    for metric, scores in scores_by_metric.items():
        ranks, p, difference = rank_tests(scores)
        rows.append([metric, *(f"{rank:.2f}" for rank in ranks), f"{p:.2g}", f"{difference:.2f}"])
    print_table(title, ["Score", *columns, "Friedman p", "Nemenyi CD"], rows)
