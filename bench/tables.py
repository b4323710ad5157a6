"""Cluster real tables with gaps and text columns, beside plain scikit-learn pipelines.

    python -m bench.tables --data DIR    # DIR/NAME.npz: raw features X, and classes y

Each table is spoilt in several ways. All tools are told k, and the figures are mean ARIs.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from coassoc import ConsensusClustering

MOST_ROWS, MOST_COLUMNS = 1000, 40


def with_gaps(table, rng):
    return table.mask(rng.random(table.shape) < 0.15)


def as_text(table, step):
    """Turn every `step`th column into the names of its thirds."""
    words = np.array(["low", "middle", "high"])
    thirds = (table.iloc[:, ::step].rank(pct=True) * 2.999).astype(int)
    return table.assign(**{name: words[thirds[name]] for name in thirds})


def with_unrelated_text(table, rng):
    return table.assign(
        region=rng.choice(list("NSEW"), len(table)), member=rng.choice(["yes", "no"], len(table))
    )


SPOILERS = {
    "numbers with gaps": with_gaps,
    "half text": lambda table, rng: as_text(table, 2),
    "all text": lambda table, rng: as_text(table, 1),
    "unrelated text": with_unrelated_text,
    "everything": lambda table, rng: with_gaps(with_unrelated_text(as_text(table, 2), rng), rng),
}


def encoded(table):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=texts, sparse_threshold=0
    ).fit_transform(table)


TOOLS = {
    "the table itself": lambda table, k: ConsensusClustering(k, random_state=0).fit_predict(table),
    "one-hot, then ours": lambda table, k: TOOLS["the table itself"](encoded(table), k),
    "one-hot, k-means": lambda table, k: KMeans(k, n_init=10, random_state=0).fit_predict(
        encoded(table)
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--each", action="store_true", help="print every table too")
    options, rows = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for path in sorted(options.data.glob("*.npz")):
        X, y = (np.load(path)[name][:MOST_ROWS] for name in ("X", "y"))
        if X.shape[1] > MOST_COLUMNS:
            continue
        classes = y.reshape(len(X), -1)[:, 0]
        for spoilt, spoil in SPOILERS.items():
            table = spoil(pd.DataFrame(X.astype(float)).add_prefix("x"), np.random.default_rng(0))
            found = (cluster(table, len(set(classes))) for cluster in TOOLS.values())
            rows.append([spoilt, path.stem, *(adjusted_rand_score(classes, f) for f in found)])
    scores = pd.DataFrame(rows, columns=["spoilt", "table", *TOOLS]).set_index(["spoilt", "table"])
    if options.each:
        print(scores.unstack("spoilt").swaplevel(axis=1).sort_index(axis=1).round(2).to_string())
    print(f"{len(scores) // len(SPOILERS)} tables")
    print(scores.groupby("spoilt", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
