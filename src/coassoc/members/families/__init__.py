"""The built-in families of members, by name."""

from functools import partial

from coassoc.graphs.neighbourhood import PLAIN, SCALED
from coassoc.members.families.cure import cure_members
from coassoc.members.families.dbscan import dbscan_members
from coassoc.members.families.fesc import fesc_members
from coassoc.members.families.graph import (
    community_members,
    scaled_kmeans_members,
    spectral_members,
)
from coassoc.members.families.kmeans import kmeans_members
from coassoc.members.families.pcluster import pcluster_members
from coassoc.members.families.som import som_members
from coassoc.members.families.uspec import uspec_members
from coassoc.members.family import Family, GraphFamily

GRAPH_FAMILIES: dict[str, GraphFamily] = {
    "kmeans-scaled": scaled_kmeans_members,
    "spectral": partial(spectral_members, PLAIN),
    "spectral-scaled": partial(spectral_members, SCALED),
    "community": partial(community_members, PLAIN),
    "community-scaled": partial(community_members, SCALED),
}
FAMILIES: dict[str, Family | GraphFamily] = {
    "kmeans": kmeans_members,
    **GRAPH_FAMILIES,
    "uspec": uspec_members,
    "fesc": fesc_members,
    "dbscan": dbscan_members,
    "cure": cure_members,
    "som": som_members,
    "pcluster": pcluster_members,
}
