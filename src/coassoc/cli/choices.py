"""What the commands offer, by name alone, so that listing it loads nothing."""

ESTIMATORS = {
    "consensus": "ConsensusClustering",
    "pcpa": "PCPA",
    "cesbnmi": "CESBNMI",
    "mrec": "MREC",
}
"""The choices of `cluster --method`; `doctor` checks each of them."""

DEFAULT_ESTIMATOR = "consensus"
"""What `demo` and a plain `cluster` run."""
