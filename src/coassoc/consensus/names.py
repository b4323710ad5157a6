"""The consensus methods by name alone, so that the command line can list them at once."""

_BY_MODULE = {
    "pcpa": ["pcpa"],
    "cesbnmi": ["cesbnmi"],
    "linkage": ["eac", "lwea", "nwca"],
    "refined": ["weac", "wct", "srs", "ecpcs"],
    "trajectories": ["pta", "ptgp"],
    "enhanced": ["eccms"],
    "links": ["wct-kmeans", "lce"],
    "robust": ["rsec"],
    "cuts": ["cspa", "hgpa", "mcla", "womc", "hbgf", "lwgp"],
    "centroids": ["kcc", "sec", "kmeans", "fcm"],
}

MODULE_OF_METHOD = {name: module for module, names in _BY_MODULE.items() for name in names}
"""Each method is the function of that name in that module of this package."""

MODULE_OF_FEATURE_METHOD = {"wosp": "objects", "wohb": "objects", "tme": "paths"}
"""Likewise, for the methods that need the features too."""
