"""Many partitions of the same points, and the matrices that they define."""

from coassoc.ensemble.partitions import Ensemble, Labeller, as_ensemble

__all__ = ["Ensemble", "Labeller", "as_ensemble"]
