"""The plots take the tables that a fit takes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from coassoc import combine

plot = pytest.importorskip("coassoc.plot")
Figure = pytest.importorskip("matplotlib.figure").Figure

GROUPS = np.arange(30) % 3
TABLE = pd.DataFrame(9 * np.eye(3)[GROUPS] + np.random.default_rng(0).normal(size=(30, 3)))
KINDS = np.array(list("abc"))[GROUPS]


@pytest.mark.parametrize(
    "X", [TABLE.assign(kind=KINDS), TABLE.mask(np.eye(30, 3) > 0), {"a": TABLE, "b": TABLE * 9}]
)
def test_the_embedding_takes_text_gaps_and_blocks(X):
    ax = plot.embedding(combine(np.c_[GROUPS, GROUPS], 3), X, ax=Figure().subplots())
    assert len(ax.collections[0].get_offsets()) == 30


def test_annotations_may_be_any_table():
    annotations, figure = pa.table({"kind": KINDS, "age": TABLE[0]}), Figure()
    plot.heatmap(combine(np.c_[GROUPS, GROUPS], 3), annotations=annotations, ax=figure.subplots())
    texts = {text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))}
    assert {"kind", "age"} <= texts
