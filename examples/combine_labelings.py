"""Combine labelings that you already have. The data behind them is not needed."""

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from coassoc import combine

# Nine simulated tools sort 300 items into 4 groups. Each has its own names for the groups,
# guesses a quarter of the items and skips a tenth.
rng = np.random.default_rng(0)
truth = rng.choice(4, size=300, p=[0.4, 0.3, 0.2, 0.1])
table = pd.DataFrame(index=[f"item{row}" for row in range(300)])
for tool in range(9):
    groups = np.where(rng.random(300) < 0.25, rng.integers(4, size=300), truth)
    names = rng.permutation(list("ABCD"))[groups]
    table[f"tool{tool}"] = np.where(rng.random(300) < 0.1, None, names)
print(table.head())

result = combine(table, n_clusters="auto")
print(f"{result.n_clusters} clusters, of sizes {result.labels.value_counts().tolist()}")

labelled = table.notna().to_numpy()
singles = [
    adjusted_rand_score(truth[rows], table[tool][rows])
    for tool, rows in zip(table, labelled.T, strict=True)
]
agreement = adjusted_rand_score(truth, result.labels)
print(f"Adjusted Rand index: best tool {max(singles):.2f}, consensus {agreement:.2f}")

disputed = result.confidence.nsmallest(3)
print("The most disputed items:", table.join(disputed, how="right"), sep="\n")
