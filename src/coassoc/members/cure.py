"""CURE members: hierarchies of scattered representatives."""

from __future__ import annotations

import numpy as np

from coassoc.backends import get_backend, require_memory, to_host
from coassoc.backends.cpu.runtime import spread, thread_count
from coassoc.members.prototypes import PrototypeLabeller
from coassoc.members.workspace import Members, Workspace
from coassoc.numerics.cure import cure
from coassoc.progress import progress_bar

_SAMPLE = 2000
_SHRINKS = (0.2, 0.7)  # the range in which Guha et al. find the result stable


def cure_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member clusters a sample of its own; all rows go to their nearest representative."""
    points, view = workspace.reduced(rng)
    size = min(len(points), max(_SAMPLE, 6 * int(counts.max())))
    needed = 4 * size**2 * min(thread_count(), len(counts))
    require_memory(get_backend("cpu"), needed, "CURE's sample", "Ask for fewer clusters a member.")
    samples = [to_host(points[workspace.sample(size, rng)]) for _ in counts]
    shrinks, found = rng.uniform(*_SHRINKS, len(counts)), {}
    with progress_bar("CURE", len(counts), "member") as bar:

        def run(start: int, stop: int) -> None:
            for member in range(start, stop):
                found[member] = cure(samples[member], int(counts[member]), shrinks[member])
                bar.update()

        spread(run, len(counts), 10 * len(counts) * size**2 * points.shape[1])
    prototypes, clusters = zip(*(found[member] for member in range(len(counts))), strict=True)
    sizes = np.array([len(part) for part in clusters])
    labeller = PrototypeLabeller(view, np.concatenate(prototypes), sizes, np.concatenate(clusters))
    return labeller.label(workspace.backend, points), labeller
