"""Consensus clustering without the n x n matrix, on an NVIDIA GPU or the CPU."""

from importlib.metadata import version

from coassoc import members, metrics, scores
from coassoc.backends import GpuUnavailableError
from coassoc.coassociation import CoAssociation
from coassoc.consensus.combination import combine
from coassoc.consensus.result import Consensus
from coassoc.ensemble import Ensemble
from coassoc.estimators.cesbnmi import CESBNMI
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
    "ConsensusWarning",
    "Ensemble",
    "GpuUnavailableError",
    "combine",
    "members",
    "metrics",
    "scores",
]
