"""Cluster a table of measurements, and find the rows that deserve a second look."""

import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from coassoc import ConsensusClustering

wines, cultivars = load_wine(return_X_y=True, as_frame=True)

# The columns have different units, so standardise them. pandas output keeps the index.
model = ConsensusClustering(n_clusters=3, random_state=0)
pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model).fit(wines)

print(pd.crosstab(model.labels_, cultivars.rename("cultivar")))
agreement = adjusted_rand_score(cultivars, model.labels_)
print(f"Adjusted Rand index against the cultivars: {agreement:.2f}")
print("Stability of each cluster:", model.cluster_stability_.round(2))

report = pd.concat([model.labels_, model.runner_up_, model.confidence_], axis=1)
print("The least certain wines:", report.nsmallest(5, "confidence"), sep="\n")

typical = wines.groupby(cultivars).mean()
print("Clusters of each cultivar's average wine:", pipeline.predict(typical), sep="\n")
