"""The built-in families of members, by name."""

from functools import partial

from coassoc.members.cure import cure_members
from coassoc.members.dbscan import dbscan_members
from coassoc.members.graph import community_members, scaled_kmeans_members, spectral_members
from coassoc.members.kmeans import kmeans_members
from coassoc.members.neighbourhood import PLAIN, SCALED
from coassoc.members.pcluster import pcluster_members
from coassoc.members.som import som_members
from coassoc.members.uspec import uspec_members
from coassoc.members.workspace import Family

FAMILIES: dict[str, Family] = {
    "kmeans": kmeans_members,
    "kmeans-scaled": scaled_kmeans_members,
    "spectral": partial(spectral_members, PLAIN),
    "spectral-scaled": partial(spectral_members, SCALED),
    "community": partial(community_members, PLAIN),
    "community-scaled": partial(community_members, SCALED),
    "uspec": uspec_members,
    "dbscan": dbscan_members,
    "cure": cure_members,
    "som": som_members,
    "pcluster": pcluster_members,
}
