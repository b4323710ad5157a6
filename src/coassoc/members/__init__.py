"""Base clusterers, which make the partitions of an ensemble.

The keys of `FAMILIES` are the names of the built-in ones, which `members=` takes.
"""

from coassoc.members.assemble import MemberEnsemble, make_ensemble
from coassoc.members.families import FAMILIES
from coassoc.members.families.kmeans import kmeans_ensemble
from coassoc.members.labeller import MemberError

__all__ = ["FAMILIES", "MemberEnsemble", "MemberError", "kmeans_ensemble", "make_ensemble"]
