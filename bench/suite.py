"""Score the default on labelled real data, told k and not: python -m bench.suite --data DIR

DIR holds GROUP/NAME.npz, each with X and with y, one reference labelling a column and -1 for noise.
The group "tables" is standardised, and "text" is clustered by cosine. If DIR holds peers.csv, with
the columns group, name, mode ("told k" or "no k"), peer and ari, each group's best peer is shown.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.preprocessing import normalize, scale

from bench.papers.tables import print_table
from coassoc import ConsensusClustering, ConsensusWarning

PREPARE = {"tables": scale, "text": normalize}
STEADY = 0.8  # the ARI between two seeds' labels


def nearest_ari(references, labels):
    return max(adjusted_rand_score(y[y >= 0], labels[y >= 0]) for y in references)


def score_set(path, seeds, backend):
    group = path.parent.name
    with np.load(path) as file:
        X = PREPARE.get(group, np.asarray)(file["X"].astype(float)).astype(np.float32)
        references = file["y"].astype(int).T
    settings = {"metric": "cosine" if group == "text" else "euclidean", "backend": backend}

    def fit(k, seed):
        return ConsensusClustering(k, random_state=seed, **settings).fit(X)

    def told(seed):
        fits = {k: fit(k, seed).labels_ for k in set(references.max(axis=1) + 1)}
        return max(nearest_ari([y], fits[y.max() + 1]) for y in references)

    free = [fit("auto", seed) for seed in seeds]
    is_noise = references[0] < 0
    return {
        "group": group,
        "name": path.stem,
        "k": references[0].max() + 1,
        "chosen": ", ".join(str(model.n_clusters_) for model in free),
        "no k": np.mean([nearest_ari(references, model.labels_) for model in free]),
        "told k": np.mean([told(seed) for seed in seeds]),
        "best level": np.mean(
            [max(nearest_ari(references, level) for level in model.levels_.T) for model in free]
        ),
        "repeat": min(adjusted_rand_score(free[0].labels_, model.labels_) for model in free),
        "noise AUC": roc_auc_score(is_noise, free[0].outlier_score_) if is_noise.any() else np.nan,
    }


def print_groups(ours, peers, mode):
    rows, theirs = [], peers[peers["mode"] == mode].groupby(["group", "peer"])["ari"].mean()
    for group, own in ours.groupby("group"):
        known = theirs.get(group, pandas.Series({"": np.nan}))
        rows.append(
            [group, len(own), own[mode].mean(), known.max(), known.index[known.values.argmax()]]
        )
    rows.append(["mean", len(ours), *np.mean([row[2:4] for row in rows], axis=0), ""])
    cells = [[name, sets, f"{own:.3f}", f"{best:.3f}", who] for name, sets, own, best, who in rows]
    print_table(f"Mean ARI, {mode}", ["Group", "Sets", "coassoc", "Best peer", "Which"], cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="cpu")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConsensusWarning)
    paths, seeds = sorted(arguments.data.glob("*/*.npz")), range(arguments.seeds)
    if not paths:
        raise SystemExit(f"{arguments.data} holds no GROUP/NAME.npz.")
    ours = pandas.DataFrame([score_set(path, seeds, arguments.backend) for path in paths])
    table = arguments.data / "peers.csv"
    columns = ["group", "name", "mode", "peer", "ari"]
    peers = pandas.read_csv(table) if table.exists() else pandas.DataFrame(columns=columns)

    for mode in ("no k", "told k"):
        print_groups(ours, peers, mode)
    typical = peers[peers["mode"] == "no k"].groupby(["group", "name"])["ari"].median()
    typical = typical.reindex(pandas.MultiIndex.from_frame(ours[["group", "name"]])).to_numpy(float)
    collapses = ours["name"][(typical >= 0.3) & (ours["no k"] < typical / 2)]
    print(f"\nThe best of levels_ scores {ours.groupby('group')['best level'].mean().mean():.3f}.")
    print(f"Under half of a median peer that reaches 0.3: {', '.join(collapses) or 'none'}.")
    print(f"Two seeds agree at an ARI below {STEADY} on {(ours['repeat'] < STEADY).sum()} sets.")
    print_table("Each set", list(ours), ours.round(2).astype(object).fillna("").to_numpy().tolist())


if __name__ == "__main__":
    main()
