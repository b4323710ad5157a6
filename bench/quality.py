"""Score the default ConsensusClustering, given the true k, beside scikit-learn's clusterers.

Run from the repository root: python -m bench.quality --data DIR
"""

import argparse
import warnings

import numpy as np
import scipy.sparse
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.preprocessing import StandardScaler

from bench import datasets
from bench.papers.tables import print_table
from coassoc import ConsensusClustering

GROUPS = {
    "raw": "fct isolet landsat letter mfeat mnist5000 optdigits segment semeion usps",
    "large": "mnist fashion_mnist pendigits",
    "small": "banknote breast bupa ecoli glass ionosphere iris leukemia libras lymphoma oq "
    "pima saheart sonar tr11 tr12 tr31 tr45 wdbc wine yeast zoo",
    "shapes": "aggregation flame jain spiral3",
}
SEEDS = (0, 1, 2)
PEERS = {
    "KMeans": lambda k, seed: KMeans(k, n_init=10, random_state=seed),
    "Ward": lambda k, _: AgglomerativeClustering(k),
    "Spectral": lambda k, seed: SpectralClustering(
        k, affinity="nearest_neighbors", random_state=seed
    ),
}


def scores(group, name, arguments):
    X, y = datasets.load(name, arguments.data)
    if group == "small":
        X = (TfidfTransformer() if scipy.sparse.issparse(X) else StandardScaler()).fit_transform(X)
    score = adjusted_rand_score if group == "shapes" else normalized_mutual_info_score

    def mean(make, data):
        return 100 * np.mean(
            [score(y, make(int(y.max()) + 1, seed).fit_predict(data)) for seed in SEEDS]
        )

    row = [
        mean(
            lambda k, seed: ConsensusClustering(k, backend=arguments.backend, random_state=seed), X
        )
    ]
    if group in ("small", "shapes"):
        with warnings.catch_warnings(action="ignore"):
            row += [
                mean(make, X.toarray() if scipy.sparse.issparse(X) else X)
                for make in PEERS.values()
            ]
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of NAME.npz")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    arguments = parser.parse_args()
    for group in arguments.only:
        names = GROUPS[group].split()
        table = np.array([scores(group, name, arguments) for name in names])
        rows = [*zip(names, table, strict=True), ("mean", table.mean(axis=0))]
        header = ["Set", *["coassoc", *PEERS][: table.shape[1]]]
        title = f"{group}: {'ARI' if group == 'shapes' else 'NMI'}"
        print_table(
            title, header, [[name, *(f"{value:.1f}" for value in row)] for name, row in rows]
        )


if __name__ == "__main__":
    main()
