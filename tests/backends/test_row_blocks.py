"""Large work is cut into blocks of rows, which must not show in the result."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.samples import blobs, noisy_table

from coassoc import Ensemble, backends, combine, members

TABLE = noisy_table(140, 8, noise=0.7, abstain=0.1)
JOBS = {
    "members": lambda on: members.kmeans_ensemble(blobs(50)[0], [4], random_state=0, **on).labels,
    "dense": lambda on: Ensemble(TABLE, **on).coassociation(matrix="eac").to_dense(),
    "product": lambda on: Ensemble(TABLE, **on).coassociation(matrix="itou") @ np.arange(140),
    "average": lambda on: combine(TABLE, 3, "pcpa", **on).tree,
    "single": lambda on: combine(TABLE, 3, "pcpa", consensus="single", **on).tree,
    "complete": lambda on: combine(TABLE, 3, "pcpa", consensus="complete", **on).tree,
    "confidence": lambda on: combine(TABLE, 3, "cesbnmi", keep=0.2, **on).confidence,
}


@pytest.mark.parametrize("job", JOBS)
def test_small_blocks_give_the_same_result(backend, monkeypatch, job):
    expected, row_blocks = JOBS[job]({"backend": backend}), backends.row_blocks

    def small_blocks(n_rows, row_size, multiple=1, values=None):
        return row_blocks(n_rows, 2**17, multiple)

    for name, module in list(sys.modules.items()):
        if name.startswith("coassoc") and hasattr(module, "row_blocks"):
            monkeypatch.setattr(module, "row_blocks", small_blocks)
    assert_allclose(JOBS[job]({"backend": backend}), expected, rtol=1e-6)


def test_blocks_cover_every_row_once():
    blocks = backends.row_blocks(1000, 2**15 + 1, multiple=16)
    assert len(blocks) > 1
    assert all(block.start % 16 == 0 for block in blocks)
    assert [row for block in blocks for row in range(block.start, block.stop)] == list(range(1000))
