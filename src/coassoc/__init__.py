"""Consensus clustering without the n x n matrix, on an NVIDIA GPU or the CPU."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from coassoc.storage import OldModuleFinder

if TYPE_CHECKING:
    from coassoc import annotated, members, metrics, scores
    from coassoc import plot as plot
    from coassoc.backends import GpuUnavailableError
    from coassoc.consensus.evidence import Evidence
    from coassoc.consensus.results import Consensus
    from coassoc.description.summary import describe
    from coassoc.ensemble import Ensemble
    from coassoc.ensemble.coassociation import CoAssociation
    from coassoc.estimators.cesbnmi import CESBNMI
    from coassoc.estimators.combination import combine
    from coassoc.estimators.consensus_clustering import ConsensusClustering
    from coassoc.estimators.monti import MontiConsensus
    from coassoc.estimators.mrec import MREC
    from coassoc.estimators.pcpa import PCPA
    from coassoc.estimators.uelm import UELM
    from coassoc.selection.choice import choose_n_clusters
    from coassoc.validation import ConsensusWarning

__version__ = "0.1.0"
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
    "MontiConsensus",
    "annotated",
    "choose_n_clusters",
    "combine",
    "describe",
    "members",
    "metrics",
    "scores",
]

_MODULES = {
    "backends": ["GpuUnavailableError"],
    "validation": ["ConsensusWarning"],
    "ensemble.coassociation": ["CoAssociation"],
    "ensemble": ["Ensemble"],
    "metrics": [],
    "scores": [],
    "members": [],
    "estimators.combination": ["combine"],
    "consensus.evidence": ["Evidence"],
    "selection.choice": ["choose_n_clusters"],
    "consensus.results": ["Consensus"],
    "estimators.cesbnmi": ["CESBNMI"],
    "estimators.consensus_clustering": ["ConsensusClustering"],
    "estimators.monti": ["MontiConsensus"],
    "estimators.mrec": ["MREC"],
    "estimators.pcpa": ["PCPA"],
    "estimators.uelm": ["UELM"],
    "estimators.vertex_labeller": [],  # stored models name it
    "description.summary": ["describe"],
    "annotated": [],
}

sys.meta_path.append(OldModuleFinder())


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # a type checker would accept any name

    def __getattr__(name: str) -> object:
        """Load the library on first use, so that `coassoc --help` need not wait for it."""
        if name not in (*__all__, "plot"):
            raise AttributeError(f"module 'coassoc' has no attribute {name!r}")
        # All of it, in one order: threads that enter SciPy by different modules can deadlock.
        loaded = {module: import_module(f"coassoc.{module}") for module in _MODULES}
        for module, names in _MODULES.items():
            globals().update({public: getattr(loaded[module], public) for public in names})
        # Only on request, since matplotlib is optional.
        return import_module("coassoc.plot") if name == "plot" else globals()[name]
