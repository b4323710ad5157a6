"""What the commands offer, by name alone, so that listing it loads nothing."""

ESTIMATORS = {
    "consensus": "ConsensusClustering",
    "pcpa": "PCPA",
    "cesbnmi": "CESBNMI",
    "mrec": "MREC",
}
"""The estimators that draw members and label new rows; `doctor` checks each of them."""

CLUSTER_METHODS = ESTIMATORS | {"monti": "MontiConsensus"}
"""The choices of `cluster --method`."""

DEFAULT_ESTIMATOR = "consensus"
"""What `demo` and a plain `cluster` run."""

METHODS_WITH = {
    "metric": ("consensus", "monti"),
    "levels": ("consensus", "monti"),
    "noise": ("consensus",),
    "members": ("monti",),
    "resamples": ("monti",),
}
"""The options of `cluster` that only some methods take."""

METRICS = ("euclidean", "cosine", "correlation", "spearman", "precomputed")
