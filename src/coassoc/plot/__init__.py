"""Figures of a consensus.

Each function takes a `Consensus` or a fitted estimator, draws on `ax` or a new figure, and returns
the axes. They aggregate, so what they draw does not grow with the number of points.
"""

import importlib.util

if importlib.util.find_spec("matplotlib") is None:
    raise ImportError("coassoc.plot needs matplotlib. Run: pip install 'coassoc[plot]'")

from coassoc.plot.charts import k_selection, stability
from coassoc.plot.matrix import heatmap
from coassoc.plot.points import embedding
from coassoc.plot.resampling import consensus_cdf, delta_area, tracking
from coassoc.plot.tree import dendrogram

__all__ = [
    "consensus_cdf",
    "delta_area",
    "dendrogram",
    "embedding",
    "heatmap",
    "k_selection",
    "stability",
    "tracking",
]
