"""Find tumour subtypes in an expression matrix, see how stable they are, and list their markers."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.metrics import adjusted_rand_score

from coassoc import MontiConsensus, describe, plot

# Simulated log expression, with genes in rows. Each subtype raises 60 genes of its own.
rng = np.random.default_rng(0)
samples = pd.Index([f"T{number:02}" for number in range(72)], name="sample")
subtypes = rng.choice(4, len(samples), p=[0.4, 0.25, 0.2, 0.15])
is_marker = np.arange(3000)[:, None] // 60 == subtypes
values = rng.normal(rng.normal(8, 2, (3000, 1)) + is_marker * rng.uniform(0.8, 2, len(samples)))
expression = pd.DataFrame(values, [f"gene{number}" for number in range(3000)], samples)
clinical = pd.DataFrame(
    {
        "histology": np.array(["ductal", "lobular", "basal", "mucinous"])[subtypes],
        "age": rng.integers(35, 85, len(samples)),
    },
    samples,
)

# Put samples in rows, keep the most variable genes, and centre each on its median.
X = expression.T[expression.var(axis=1).nlargest(1000).index]
X = X - X.median()
monti = MontiConsensus(range(2, 9), random_state=0).fit(X)

print(f"{monti.n_clusters_} subtypes, with a consensus of", monti.cluster_consensus().round(2))
print(pd.crosstab(monti.labels_, clinical["histology"]))
agreement = adjusted_rand_score(clinical["histology"], monti.labels_)
doubtful = monti.confidence_.nsmallest(3).index
print("The least certain samples:", monti.item_consensus().loc[doubtful].round(2), sep="\n")
print(describe(expression.T, monti.labels_, direction="higher")[["size", "features"]].to_string())

plot.heatmap(monti, annotations=clinical)
_, axes = pyplot.subplots(1, 3, figsize=(14, 4), layout="constrained")
for draw, ax in zip((plot.consensus_cdf, plot.delta_area, plot.tracking), axes, strict=True):
    draw(monti, ax=ax)
if __name__ == "__main__":
    pyplot.show()
