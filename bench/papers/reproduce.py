"""Print the papers' tables in Markdown: our figures, and the published ones in brackets.

Run from the repository root: python -m bench.papers.reproduce --data DIR
"""

import argparse
import time
from functools import partial

from bench.papers import bnmi, bnmi_pools, bnmi_small, lwea, memory, mrec, pcpa, race

EXPERIMENTS = {  # each with its default number of runs
    "lwea": (partial(lwea.compare, "lwea", ["lwea", "lwgp"], lwea.LWEA), 50),
    "pta": (partial(lwea.compare, "pta", ["pta", "ptgp"], lwea.PTA), 20),
    "tme": (partial(lwea.compare, "lwea", ["tme"], lwea.TME), 5),
    "race": (partial(race.race, ["nwca"]), 20),
    "race-cubic": (partial(race.race, ["nwca", "pta", "ptgp", "eccms"]), 2),
    "memory": (memory.peaks, 1),
    "bnmi-2": (bnmi.table_2, 20),
    "bnmi-2-mnist": (bnmi.table_2_mnist, 1),
    "bnmi-keep": (bnmi.sweep, 5),
    "bnmi-3": (bnmi_small.table_3, 10),
    "bnmi-4": (bnmi_small.table_4, 20),
    "bnmi-noise": (bnmi_small.noise, 30),
    "bnmi-5": (bnmi_pools.table_5, 10),
    "bnmi-5-alone": (bnmi_pools.cesbnmi_alone, 30),
    "bnmi-5-members": (bnmi_pools.table_5_members, 3),
    "pcpa": (pcpa.compare, 10),
    "mrec": (mrec.compare, 5),
    "mrec-alone": (mrec.default_alone, 20),
    "mrec-others": (mrec.other_sets, 5),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of NAME.npz and pools/NAME.npz")
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--runs", type=int, help="for every experiment, in place of its default")
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    for name in arguments.only:
        experiment, runs = EXPERIMENTS[name]
        print(f"\n## {name}", flush=True)
        start = time.process_time()
        experiment(arguments.data, arguments.runs or runs, arguments.backend)
        print(f"\n{time.process_time() - start:.0f} s of CPU time.", flush=True)


if __name__ == "__main__":
    main()
