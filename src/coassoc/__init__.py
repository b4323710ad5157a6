"""Consensus clustering without the n x n matrix, on an NVIDIA GPU or the CPU."""

from importlib.metadata import version

from coassoc import annotated, members, metrics, scores
from coassoc.backends import GpuUnavailableError
from coassoc.coassociation import CoAssociation
from coassoc.consensus.combination import combine
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.resampling import choose_n_clusters
from coassoc.consensus.result import Consensus
from coassoc.ensemble import Ensemble
from coassoc.estimators.cesbnmi import CESBNMI
from coassoc.estimators.consensus_clustering import ConsensusClustering
from coassoc.estimators.mrec import MREC
from coassoc.estimators.pcpa import PCPA
from coassoc.estimators.uelm import UELM
from coassoc.validation import ConsensusWarning

__version__ = version("coassoc")
__all__ = [
    "CESBNMI",
    "MREC",
    "PCPA",
    "UELM",
    "CoAssociation",
    "Consensus",
    "ConsensusClustering",
    "ConsensusWarning",
    "Ensemble",
    "Evidence",
    "GpuUnavailableError",
    "annotated",
    "choose_n_clusters",
    "combine",
    "members",
    "metrics",
    "scores",
]
