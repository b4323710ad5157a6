"""LWEA and LWGP (Huang, Wang and Lai 2018) on the authors' own pools."""

import numpy as np

from bench.papers.runs import nmi_on_pool
from bench.papers.tables import print_beside

PUBLISHED = {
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


def compare(data_dir, runs, backend):
    recipes = [{"method": "lwea"}, {"method": "lwgp"}]
    scores = np.array([nmi_on_pool(s, data_dir, 10, recipes, runs, backend) for s in PUBLISHED])
    ours, theirs = scores.mean(axis=1), np.array(list(PUBLISHED.values()))
    print_beside(f"NMI, mean of {runs} runs", PUBLISHED, ["LWEA", "LWGP"], ours, theirs, digits=3)
    gaps, errors = np.abs(ours - theirs).max(axis=0), scores.std(axis=1).max(axis=0) / runs**0.5
    print(f"\nLargest gaps: {gaps.round(4)}. Largest standard errors: {errors.round(4)}.")
