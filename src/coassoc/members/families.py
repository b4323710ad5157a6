"""The built-in families of members, by name."""

from coassoc.members.kmeans import kmeans_members
from coassoc.members.workspace import Family

FAMILIES: dict[str, Family] = {
    "kmeans": kmeans_members,
}
