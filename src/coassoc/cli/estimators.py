"""The estimators that the commands offer."""

from __future__ import annotations

from typing import Any

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering

ESTIMATORS: dict[str, Any] = {
    "consensus": ConsensusClustering,
    "pcpa": PCPA,
    "cesbnmi": CESBNMI,
    "mrec": MREC,
}
"""The choices of `cluster --method`; `doctor` checks each of them."""

DEFAULT_ESTIMATOR = "consensus"
"""What `demo` and a plain `cluster` run."""
