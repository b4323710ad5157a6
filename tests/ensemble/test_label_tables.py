import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference.samples import noisy_table

from coassoc import ConsensusWarning, Ensemble, combine, scores
from coassoc.backends import get_backend, to_host

COLUMNS = {
    "gaps": [70, 3, -1, 70, 9],
    "huge": [2**62 + 1, 0, -5, 2**62 + 1, 2**62],
    "nan": [7.0, 3.0, np.nan, 7.0, 5.0],
    "none": [7, 3, None, 7, 5],
    "text": ["c", "a", None, "c", "b"],
    "text and nan": ["c", "a", np.nan, "c", "b"],
    "text and noise": ["c", "a", -1, "c", "b"],
    "noise as text": pd.Categorical(["7", "3", "-1", "7", "5"]),
    "blank": ["c", "a", " ", "c", "b"],
    "nan as text": ["7.0", "3.0", "nan", "7.0", "5.0"],
    "bytes": [b"7", b"3", b"-1", b"7", b"5"],
    "dashes": ["T-1", "-1a", "", "T-1", "NA"],
    "numbers and text": ["c", 2, pd.NA, "c", 10],
    "int8": np.array([127, 0, -128, 127, 5], np.int8),
    "float16": np.array([7, 0, -3, 7, 5], np.float16),
    "nullable": pd.array([7, 3, pd.NA, 7, 5], "Int64"),
    "string": pd.array(["c", "a", pd.NA, "c", "b"], "string"),
    "unused category": pd.Categorical(["c", "a", None, "c", "b"], list("abcz")),
    "noise category": pd.Categorical([7, 3, -1, 7, 5]),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_labels_ascend_from_zero_and_missing_values_abstain(backend, name):
    column = COLUMNS[name]
    for table in (pd.DataFrame({"a": column, "b": column}), [[value] * 2 for value in column]):
        ensemble = Ensemble(table, backend=backend)
        assert_array_equal(ensemble.labels.T, [[2, 0, -1, 2, 1]] * 2)
        assert list(ensemble.label_names[0]) == [column[1], column[4], column[0]]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint64, np.int16, np.float32, str, object])
def test_every_dtype_and_layout(backend, dtype):
    table = noisy_table(12, 3) % 2
    for typed in (table.astype(dtype), np.asfortranarray(table.astype(dtype))):
        typed.flags.writeable = False
        assert_array_equal(Ensemble(typed, backend=backend).labels, table)


def test_masked_entries_abstain():
    table = np.ma.masked_equal([[0, 9], [1, 4], [9, 5]], 9)
    assert_array_equal(Ensemble(table).labels, [[0, -1], [1, 0], [-1, 1]])


def test_a_huge_label_is_not_rounded_to_fit_a_float_column():
    table = pd.DataFrame({"a": [2**60, 2**60 + 1], "b": [0.0, np.nan]})
    assert_array_equal(Ensemble(table).labels, [[0, 0], [1, -1]])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([[0, 1], [0]], "ragged"),
        ([[0, 1], [0, 1.5]], r"Column 1 .* 1\.5"),
        ([["a", 1], ["b", -0.5]], r"Column 1 .* -0\.5"),
        ([[0], [np.inf]], "holds inf"),
        ([0, 1, 1], r"shape \(3,\)"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 3)), r"shape \(0, 3\)"),
        (pd.DataFrame(), r"shape \(0, 0\)"),
        ([[-1], [np.nan]], "no cluster"),
    ],
)
def test_bad_tables(backend, table, message):
    with pytest.raises(ValueError, match=message):
        Ensemble(table, backend=backend)


def test_a_sparse_matrix_is_refused():
    with pytest.raises(TypeError, match="sparse matrix is not a label table"):
        Ensemble(scipy.sparse.eye_array(3))


@pytest.mark.parametrize(("n", "m"), [(1000, 20), (150, 30), (100, 10)])
def test_a_transposed_table_is_named(n, m):
    with pytest.warns(ConsensusWarning, match=f"{m} rows and {n} columns.*transposed") as caught:
        Ensemble(noisy_table(n, m).T)
    assert caught[0].filename == __file__


def test_more_partitions_than_points_can_be_right():
    assert Ensemble(noisy_table(40, 100)).n_points == 40


def test_an_id_column_is_warned_of():
    table = np.column_stack([np.arange(60) % 3, np.arange(60)])
    with pytest.warns(ConsensusWarning, match="Column 1 .* looks like an id"):
        Ensemble(table)


def test_a_reference_in_another_row_order_is_refused():
    table = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 1, 1]}, index=list("wxyz"))
    with pytest.raises(ValueError, match="another index"):
        scores.stability(table, reference=table.iloc[::-1])


def test_a_dict_of_labelings_is_a_table(backend):
    index = list("pqrs")
    runs = {"coarse": ["a", "a", "b", None], "fine": pd.Series([5, 7, 9, 9], index)}
    runs["other"] = get_backend(backend).asarray(np.array([1, 1, 0, -1]))
    ensemble = Ensemble(runs, backend=backend)
    assert to_host(ensemble.labels).T.tolist() == [[0, 0, 1, -1], [0, 1, 2, 2], [1, 1, 0, -1]]
    assert combine(runs, 2, backend=backend).labels.index.tolist() == index
    with pytest.raises(ValueError, match=r"Labeling 'short' has shape \(2,\)"):
        Ensemble(runs | {"short": [0, 1]})
    with pytest.raises(ValueError, match="'fine' and 'turned' have different indexes"):
        Ensemble(runs | {"turned": runs["fine"][::-1]})


@pytest.mark.parametrize(
    "name", ["builtins.dict", "pandas.DataFrame", "polars.DataFrame", "pyarrow.table"]
)
def test_labels_that_look_alike_are_one(name):
    library, _, maker = name.partition(".")
    make = getattr(pytest.importorskip(library), maker)
    cells = ["T cell", "T\u00a0cell", " T cell\u200b", "Be\u0301", "B\u00e9", "\u00a0"]
    ensemble = Ensemble(make({"type": cells, "run": [0, 0, 0, 1, None, 1]}))
    assert ensemble.labels.T.tolist() == [[1, 1, 1, 0, 0, -1], [0, 0, 0, 1, -1, 1]]
    assert ensemble.label_names[0].tolist() == ["B\u00e9", "T cell"]
