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
    theirs = np.full(ours.shape, np.nan) if theirs is None else np.asarray(theirs)
    if len(ours) > 1:
        sets = [*sets, "**mean**"]
        ours, theirs = (np.vstack([table, table.mean(axis=0)]) for table in (ours, theirs))

    def cell(our, their):
        if np.isnan(our):
            return ""
        return f"{our:.{digits}f}" + ("" if np.isnan(their) else f" ({their:.{digits}f})")

    rows = zip(sets, ours, theirs, strict=True)
    print_table(title, ["Set", *columns], [[name, *map(cell, a, b)] for name, a, b in rows])


def rank_tests(scores):
    """Return mean ranks (1 is best), Iman and Davenport's F_F with its p, and Nemenyi's critical
    differences at 0.05 and 0.10."""
    n, k = scores.shape
    ranks = stats.rankdata(-scores.round(10), axis=1).mean(axis=0)  # equal clusterings must tie
    chi_squared = 12 * n / (k * (k + 1)) * (np.square(ranks).sum() - k * (k + 1) ** 2 / 4)
    f = (n - 1) * chi_squared / (n * (k - 1) - chi_squared)
    q = stats.studentized_range.ppf([0.95, 0.9], k, np.inf) / np.sqrt(2)
    return ranks, f, stats.f.sf(f, k - 1, (k - 1) * (n - 1)), q * np.sqrt(k * (k + 1) / (6 * n))


def print_ranks(title, columns, scores_by_metric):
    rows = []
    for metric, scores in scores_by_metric.items():
        ranks, f, p, differences = rank_tests(scores)
        figures = [f"{value:.2f}" for value in (*ranks, f, *differences)]
        rows.append([metric, *figures[:-2], f"{p:.2g}", *figures[-2:]])
    print_table(title, ["Score", *columns, "F_F", "p", "CD 0.05", "CD 0.10"], rows)


def wins_draws_losses(ours, theirs):
    """Count the sets by a paired t-test at 0.05, given (sets, runs) scores with NaN for none."""
    verdicts = []
    for gaps in ours - theirs:
        if len(gaps := gaps[~np.isnan(gaps)]) > 1:
            margin = stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
            verdicts.append(np.sign(gaps.mean()) * (abs(gaps.mean()) > margin + 1e-9))
    return "-".join(str(verdicts.count(verdict)) for verdict in (1, 0, -1))


def print_t_tests(title, columns, scores, champion):
    """Print how one column of (sets, runs, columns) scores fares against each of the others."""
    columns, ours = list(columns), scores[..., list(columns).index(champion)]
    others = [at for at, name in enumerate(columns) if name != champion]
    row = [champion, *(wins_draws_losses(ours, scores[..., at]) for at in others)]
    print_table(title, ["Wins-draws-losses", *(columns[at] for at in others)], [row])
