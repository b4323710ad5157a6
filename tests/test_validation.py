import numpy as np
import pandas as pd
import pytest

from coassoc import PCPA
from coassoc.validation import check_data


@pytest.mark.parametrize(
    "cells", [list("xyz"), pd.Categorical(list("xyx")), pd.date_range("2020-01-01", periods=3)]
)
def test_a_column_that_is_not_numbers_is_named(cells):
    frame = pd.DataFrame({"a": np.arange(3.0), "dose": pd.Categorical([1, 2, 1]), "batch": cells})
    with pytest.raises(ValueError, match="Column 'batch' of X"):
        PCPA(2).fit(frame)


def test_numbers_in_any_dtype_are_read_and_the_frame_is_left_alone():
    frame = pd.DataFrame({"a": ["0", "1", "9"], "dose": pd.Categorical([1, 1, 8])})
    before = frame.copy()
    np.testing.assert_array_equal(check_data(frame), [[0, 1], [1, 1], [9, 8]])
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(ValueError, match="NaN"):
        check_data(frame.assign(a=["0", None, "9"]))
