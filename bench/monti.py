"""MontiConsensus beside ConsensusClusterPlus: python -m bench.monti JOB

The jobs are agreement, speed, command, large and choice. "agreement" and "speed" need Rscript with
that package (Debian: r-bioc-consensusclusterplus). "choice" needs --data, a folder of
NAME.npz files as for bench.suite.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from bench.measure import peak_memory
from bench.papers.tables import print_table
from coassoc import ConsensusWarning, MontiConsensus, plot

CASES = {  # its arguments, and ours
    "distance='pearson'": {},
    "distance='spearman', innerLinkage='complete'": {"metric": "spearman", "linkage": "complete"},
    "distance='euclidean', innerLinkage='ward.D2', finalLinkage='ward.D2'": {
        "metric": "euclidean",
        "linkage": "ward",
        "final_linkage": "ward",
    },
    "innerLinkage='ward.D'": {"linkage": "ward.D"},
    "innerLinkage='mcquitty'": {"linkage": "weighted"},
    "pFeature=0.8": {"feature_fraction": 0.8},
    "clusterAlg='pam'": {"members": "pam"},
    "clusterAlg='km', distance='euclidean'": {"members": "kmeans", "metric": "euclidean"},
}
TIMED = ("distance='pearson'", "pFeature=0.8", "clusterAlg='pam'")
MEMBERS = {"average": {}, "ward": {"linkage": "ward"}} | {
    m: {"members": m} for m in ("pam", "kmeans")
}


def tumours(n, d, effect, n_factors=0, seed=0):
    """Four subtypes that each shift a tenth of the genes, in noise that factors may correlate."""
    rng = np.random.default_rng(seed)
    shifts = effect * rng.standard_normal((4, d)) * (rng.random((4, d)) < 0.1)
    X, subtypes = rng.standard_normal((n, d)), rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    for subtype, shift in enumerate(shifts):
        X[subtypes == subtype] += shift
    if n_factors:
        X += rng.standard_normal((n, n_factors)) @ rng.standard_normal((n_factors, d)) / 4
    return X, subtypes


def run_r(X, arguments):
    with tempfile.TemporaryDirectory() as folder:
        X.tofile(Path(folder, "X.bin"))
        script = Path(__file__).with_suffix(".R")
        subprocess.run(["Rscript", script, folder, str(X.shape[1]), arguments], check=True)
        return {path.stem: np.fromfile(path) for path in Path(folder).glob("*.bin")}


def agreement(_):
    """With its own draws replayed, we should match it exactly; with ours, as two seeds do."""
    X, ks, rows = tumours(100, 500, 0.9)[0], range(2, 7), []

    def fit(settings, seed):
        return MontiConsensus(ks, n_resamples=1000, random_state=seed, **settings).fit(X)

    def matrices(model):
        return np.ravel([model.consensus_matrix(k) for k in ks])

    for arguments, settings in CASES.items():
        theirs = run_r(X, f"maxK=6, reps=1000, {arguments}")
        ours = [matrices(fit(settings, seed)) for seed in range(4)]
        row = [arguments] + [
            f"{np.sqrt(np.mean(np.square(gaps))):.4f}"
            for gaps in (ours - theirs["matrices"], np.diff(ours, axis=0))
        ]
        if "km" in arguments:  # its starts use up random numbers between the draws
            rows.append([*row, "", "", ""])
            continue
        draws = theirs["draws"].astype(int).reshape(1000, -1)
        with mock.patch("coassoc.members.resampling._draw") as draw:
            draw.side_effect = [*draws[:, :80], *draws[:, 80:]]
            model = fit(settings, 0)
        labels = [model.labels_for(k) for k in ks]
        firsts = [np.argsort(np.unique(own, return_index=True)[1]) for own in labels]
        items = [model.item_consensus(k)[:, at].ravel() for k, at in zip(ks, firsts, strict=True)]
        row += [
            f"{abs(matrices(model) - theirs['matrices']).max():.1g}",
            f"{np.nanmax(abs(np.concatenate(items) - theirs['items'])):.1g}",
            f"{min(map(adjusted_rand_score, labels, theirs['labels'].reshape(-1, 100))):.3f}",
        ]
        rows.append(row)
    replayed = ["Same draws: matrices", "Item consensus", "Least ARI"]
    print_table("Agreement", ["Its arguments", "RMS from it", "RMS between seeds", *replayed], rows)


def draw_all(model):
    """The figures that ConsensusClusterPlus always draws."""
    for k in model.candidates_:
        plot.heatmap(model.consensus_for(k), ax=Figure().subplots()).figure.savefig(
            io.BytesIO(), format="pdf"
        )
    for chart in (plot.consensus_cdf, plot.delta_area, plot.tracking):
        chart(model, ax=Figure().subplots()).figure.savefig(io.BytesIO(), format="pdf")


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def speed(_):
    X, rows = tumours(500, 5000, 0.7)[0], []
    for case in TIMED:
        model = MontiConsensus(range(2, 11), random_state=0, **CASES[case])
        draw_all(model.fit(X))  # loads the compiled code and the fonts
        fit, plots = seconds(model.fit, X), seconds(draw_all, model)
        theirs = run_r(X, f"maxK=10, reps=200, {case}")["seconds"][0]
        figures = (theirs, fit, fit + plots, theirs / fit, theirs / (fit + plots))
        rows.append([case, *(f"{figure:.3g}" for figure in figures)])
    print_table(
        "Speed", ["Its arguments", "It, s", "Fit, s", "With plots, s", "Ratio", "With plots"], rows
    )


def command(_):
    """From the start of the process, on a file with genes in rows."""

    def run(*arguments):
        before = os.times()
        program = [sys.executable, "-m", "coassoc.cli", "cluster", *arguments]
        subprocess.run(program, check=True, capture_output=True, cwd=folder)
        return sum(os.times()[2:4]) - sum(before[2:4])

    given, rows = ("X.tsv", "--transpose", "--method", "monti", "-o", "out.csv"), []
    for n, d in ((60, 2000), (500, 5000)):
        genes = pd.DataFrame(tumours(n, d, 0.7)[0].T).add_prefix("s").add_prefix("g", axis=0)
        with tempfile.TemporaryDirectory() as folder:
            genes.round(3).to_csv(Path(folder, "X.tsv"), sep="\t")
            options = ((), ("--report", "out.html"))
            times = [min(run(*given, *more) for _ in range(2)) for more in options]
        rows.append([f"{n} x {d:,}", *np.round(times, 1)])
    print_table("Command line", ["Samples x genes", "Seconds", "With the report"], rows)


def large(_):
    X, subtypes = tumours(20_000, 5000, 0.7)
    model = MontiConsensus(range(2, 11), backend="cpu", random_state=0)
    print(f"{seconds(model.fit, X):.0f} s, {peak_memory('cpu')[0]:.2f} GB with X's 0.8")
    print(f"k = {model.n_clusters_}, ARI {adjusted_rand_score(subtypes, model.labels_):.3f}")


def choice(arguments):
    """Genes are centred on their medians, as the tutorial of ConsensusClusterPlus has it."""
    rows = []
    for path in sorted(arguments.data.glob("*.npz")):
        with np.load(path) as file:
            X, y = file["X"].astype(float), file["y"][:, 0]
        for name, settings in MEMBERS.items():
            model = MontiConsensus(random_state=0, **settings).fit(X - np.median(X, axis=0))
            found = model.evidence_
            ari = {k: adjusted_rand_score(y, model.labels_for(k)) for k in model.candidates_}
            by_pac, k = found.candidates[found.pac.argmin()], y.max() + 1
            scores = (adjusted_rand_score(y, model.labels_), ari[by_pac], ari[k], max(ari.values()))
            rows.append([path.stem, name, k, model.n_clusters_, by_pac, *np.round(scores, 2)])
    header = ["Set", "Members", "Classes", "Chosen", "By PAC", "ARI", "By PAC", "Told k", "Best k"]
    print_table("Real data", header, rows)
    rows = []
    for n, n_factors in [(40, 0), (200, 0), (40, 8), (200, 8), (40, 1), (200, 1)]:
        clouds = (tumours(n, 2000, 0, n_factors, seed)[0] for seed in range(20))
        found = [MontiConsensus(random_state=0).fit(X).evidence_ for X in clouds]
        counts = [(e.has_structure, e.best == 10, e.pac.argmin() == 8) for e in found]
        rows.append([n, n_factors, *np.sum(counts, axis=0)])
    print_table("Noise", ["Samples", "Factors", "Structure, of 20", "Best is 10", "By PAC"], rows)


def main():
    jobs = {job.__name__: job for job in (agreement, speed, command, large, choice)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    if arguments.job == "choice" and arguments.data is None:
        parser.error("choice needs --data")
    warnings.simplefilter("ignore", ConsensusWarning)
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
