"""Cluster a table with text columns and gaps, say what the clusters are, and label new rows."""

import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from coassoc import ConsensusClustering, ConsensusWarning, describe

# Real measurements, made as untidy as a spreadsheet.
wines, cultivars = load_wine(return_X_y=True, as_frame=True)
rng = np.random.default_rng(0)
wines["colour"] = pd.qcut(wines.pop("color_intensity"), 3, ["pale", "ruby", "deep"]).astype(str)
wines["organic"] = rng.choice(["yes", "no"], len(wines))
wines = wines.mask(rng.random(wines.shape) < 0.05)
wines["lot"] = [f"L-{row:03}" for row in wines.index]

# What is done to the columns comes as a warning, and stays in `preparation_`.
warnings.filterwarnings("ignore", "Prepared X", ConsensusWarning)
model = ConsensusClustering(random_state=0).fit(wines)
print("Prepared X:", model.preparation_)
agreement = adjusted_rand_score(cultivars, model.labels_)
print(f"{model.n_clusters_} clusters; adjusted Rand index against the cultivars: {agreement:.2f}")

clusters = describe(wines, model.labels_, n_features=3)
print(clusters[["size", "features", "effect_sizes"]].explode(["features", "effect_sizes"]))

report = pd.concat([wines["lot"], model.labels_, model.runner_up_, model.confidence_], axis=1)
print("The least certain wines:", report.nsmallest(5, "confidence"), sep="\n")

new = wines.head(2).assign(colour=["ruby", "amber"], alcohol=np.nan)
print("New rows, with a gap and an unknown colour:", model.predict(new).tolist())
