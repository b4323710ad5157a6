"""Find many topics in sentence embeddings, and set aside the texts that belong to none."""

import numpy as np
from sklearn.metrics import adjusted_rand_score

from coassoc import ConsensusClustering

# Simulated embeddings of 60 topics, tight and loose, and 150 strays. Use your own model's instead.
rng = np.random.default_rng(0)
truth = np.append(np.repeat(np.arange(60), rng.integers(15, 40, 60)), np.full(150, -1))
directions = rng.normal(size=(60, 128)) * rng.uniform(1, 3, (60, 1))
embeddings = directions[truth] * (truth >= 0)[:, None] + rng.normal(size=(len(truth), 128))

model = ConsensusClustering(metric="cosine", noise=True, random_state=0).fit(embeddings)
is_noise, is_stray = model.labels_ < 0, truth < 0
print(f"{model.n_clusters_} topics; levels with {model.evidence_.levels} clusters")
print(f"Set aside {is_noise.sum()} texts, {(is_noise & is_stray).sum()} of them strays")
print("The strangest:", model.outlier_score_.argsort()[::-1][:5])

agreement = adjusted_rand_score(truth, model.labels_)
print(f"Adjusted Rand index against the topics and strays: {agreement:.2f}")

new = np.vstack([directions[0] + rng.normal(size=128), rng.normal(size=128)])
print("A new text on a known topic, and one on none:", model.predict(new))
