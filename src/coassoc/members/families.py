"""The built-in families of members, by name."""

from coassoc.members.cure import cure_members
from coassoc.members.dbscan import dbscan_members
from coassoc.members.kmeans import kmeans_members
from coassoc.members.pcluster import pcluster_members
from coassoc.members.som import som_members
from coassoc.members.workspace import Family

FAMILIES: dict[str, Family] = {
    "kmeans": kmeans_members,
    "dbscan": dbscan_members,
    "cure": cure_members,
    "som": som_members,
    "pcluster": pcluster_members,
}
