"""LWEA, LWGP, TME, PTA and PTGP on the pools of Huang, Wang and Lai (2018, 2016)."""

import numpy as np

from bench.papers.runs import nmi_on_pool
from bench.papers.tables import print_beside

LWEA = {
    "segment": (0.621, 0.629),
    "semeion": (0.655, 0.642),
    "vehicle": (0.133, 0.132),
    "steel_plates": (0.151, 0.152),
    "optdigits": (0.829, 0.816),
    "landsat": (0.616, 0.644),
    "mfeat": (0.659, 0.682),
    "mnist5000": (0.646, 0.635),
    "pendigits": (0.769, 0.774),
    "usps": (0.633, 0.614),
    "isolet": (0.745, 0.743),
    "letter": (0.416, 0.411),
    "fct": (0.231, 0.200),
}
TME = {
    "semeion": (0.575,),
    "mfeat": (0.687,),
    "fct": (0.199,),
    "mnist5000": (0.553,),
    "optdigits": (0.794,),
    "landsat": (0.510,),
    "pendigits": (0.789,),
    "usps": (0.573,),
    "isolet": (0.691,),
    "letter": (0.353,),
}
PTA = {
    "mfeat": (0.614, 0.613),
    "segment": (0.607, 0.611),
    "mnist5000": (0.578, 0.576),
    "optdigits": (0.804, 0.813),
    "landsat": (0.622, 0.625),
    "pendigits": (0.732, 0.738),
    "usps": (0.565, 0.551),
    "fc": (0.232, 0.220),
}


def compare(pools, methods, published, data_dir, runs, backend):
    recipes = [{"method": method} for method in methods]
    on_pools = [
        nmi_on_pool(f"{pools}_{s}", data_dir, 10, recipes, runs, backend) for s in published
    ]
    scores, names = np.array(on_pools)[:, :, 0], [method.upper() for method in methods]
    ours, theirs = scores.mean(axis=1), np.array(list(published.values()))
    print_beside(f"NMI, mean of {runs} runs", published, names, ours, theirs, digits=3)
    gaps, errors = np.abs(ours - theirs).max(axis=0), scores.std(axis=1).max(axis=0) / runs**0.5
    print(f"\nLargest gaps: {gaps.round(4)}. Largest standard errors: {errors.round(4)}.")
