"""`describe` against its definition, for every kind of input."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from reference import description as literal

from coassoc import describe
from coassoc.backends import get_backend


def sample(seed, gaps=0.0):
    """Sparse columns in unlike units, with some noise and a cluster of one row."""
    rng = np.random.default_rng(seed)
    labels = np.append(rng.choice([-1, 0, 1, 2], 79, p=[0.1, 0.5, 0.25, 0.15]), 3)
    X = (rng.normal(size=(80, 9)) + rng.normal(size=(5, 9))[labels]) * 10.0 ** np.arange(-4, 5)
    X[rng.random(X.shape) < 0.4] = 0
    X[rng.random(X.shape) < gaps] = np.nan
    return X, labels


def assert_literal(table, X, labels, count, weights=1):
    rows = np.flatnonzero(labels >= 0)
    X, labels = X[rows].astype(np.float64), labels[rows]
    assert table.index.tolist() == sorted(set(labels))
    for cluster, found in table.iterrows():
        columns, *figures = zip(*literal.telling_features(X, labels, cluster)[:count], strict=True)
        assert found["size"] == (labels == cluster).sum()
        assert [int(str(name).split()[-1]) for name in found.features] == list(columns)
        listed = [found.effect_sizes, found.means, found.other_means]
        np.testing.assert_allclose(listed, figures, rtol=1e-9, atol=1e-12)
        own = rows[labels == cluster]
        order = literal.atypicality(X, labels, cluster, weights).argsort() if len(own) > 1 else [0]
        assert found.typical_rows == own[order[:3]].tolist()


@pytest.mark.parametrize("gaps", [0, 0.3])
@pytest.mark.parametrize("strip", [2**18, 8])
@pytest.mark.parametrize(
    "kind", [np.asfortranarray, scipy.sparse.csr_matrix, scipy.sparse.csc_array, pd.DataFrame]
)
def test_it_follows_the_definition(kind, strip, gaps, monkeypatch):
    monkeypatch.setattr("coassoc.description.features._STRIP_VALUES", strip)
    for seed in range(3):
        X, labels = sample(seed, gaps)
        assert_literal(describe(kind(X), labels, n_features=4), X, labels, 4)


def test_arrays_of_either_backend(backend):
    (X, labels), place = sample(0, 0.1), get_backend(backend).asarray
    assert_literal(describe(place(X), place(labels)), X, labels, 5)


def test_rows_in_many_blocks_on_many_threads(monkeypatch):
    X, labels = sample(1)
    X = (X[:, 5:7] * 30).astype(np.int16) + np.arange(80, dtype=np.int16)[:, None]
    monkeypatch.setattr("coassoc.backends.threads._WORTH_A_THREAD", 0)
    monkeypatch.setattr("coassoc.backends.threads.thread_count", lambda: 3)
    blocks = [slice(0, 7), slice(7, 80)]
    monkeypatch.setattr("coassoc.description.moments.row_blocks", lambda *_, values: blocks)
    assert_literal(describe(X, labels), X, labels, 5)


def test_long_sparse_rows():
    X, labels = sample(3, 0.1)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(80, 20))]).astype(np.float32)
    assert_literal(describe(scipy.sparse.csr_array(X), labels), X, labels, 5)


def test_no_block_outweighs_another_by_its_width():
    X, labels = sample(2)
    blocks = {"rna": scipy.sparse.csr_array(X[:, :7]), "protein": X[:, 7:]}
    table = describe(blocks, labels, feature_names={"protein": [7, 8]})
    assert_literal(table, X, labels, 5, weights=np.repeat([1 / 7, 1 / 2], [7, 2]))
    names = set(describe(blocks, labels, n_features=9).features[0])
    assert names == {*(f"rna: {at}" for at in range(7)), "protein: 0", "protein: 1"}


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_constants_tell_nothing_and_a_far_origin_changes_nothing(kind):
    labels = np.repeat([0, 1, 2], [7, 11, 13])
    varied = np.random.default_rng(0).integers(5, size=31) + labels
    X = np.column_stack([np.full(31, 0.1), np.where(labels == 1, 0.3, 0.7), varied + 1e9, varied])
    table = describe(kind(X), labels)
    assert all(sorted(features) == [1, 2, 3] for features in table.features)
    effects = dict(zip(table.features[1], table.effect_sizes[1], strict=True))
    assert (table.features[1][0], effects[1]) == (1, -np.inf)
    assert effects[2] == pytest.approx(effects[3], abs=1e-5)


def customers():
    rng, rich = np.random.default_rng(0), np.arange(120) < 40
    return {
        "customer": [f"c{at}" for at in range(120)],
        "order_id": [7 * at for at in range(120)],
        "reply": [f"we will write to you within {at // 40} days" for at in range(120)],
        "spend": [None if at % 9 == 0 else 50.0 * rich[at] + at % 7 for at in range(120)],
        "plan": ["gold"] * 30 + ["basic"] * 40 + ["trial"] * 50,
        "churned": [None if at == 5 else bool(at >= 44) for at in range(120)],
        "region": [None] * 20 + rng.choice(["north", "south"], 100).tolist(),
        "remark": [f"called on day {at} about the bill and asked for help" for at in range(120)],
    }, np.where(rich, "rich", "rest")


@pytest.mark.parametrize("library", ["pandas", "nullable", "categories", "polars"])
def test_tables_with_text_and_gaps(library):
    columns, labels = customers()
    X = pd.DataFrame(columns)
    if library == "polars":
        polars = pytest.importorskip("polars")
        X, labels = polars.DataFrame(columns), polars.Series(labels)
    elif library == "nullable":
        X = X.convert_dtypes()
    elif library == "categories":
        X["plan"] = pd.Categorical(X.plan, ["unused", "trial", "gold", "basic"])
    table = describe(X, labels, n_features=9)
    rich = table.loc["rich"]
    assert table["size"].to_dict() == {"rest": 80, "rich": 40}
    assert rich.features == ["spend", "churned = no", "plan = gold", "region = (missing)"]
    assert rich.means[1:] == pytest.approx([39 / 40, 30 / 40, 20 / 40])
    assert rich.other_means[1:] == [pytest.approx(4 / 80), 0, 0]
    assert rich.effect_sizes[2] == pytest.approx(0.75 / np.sqrt(0.75 * 0.25 * 40 / 39 / 2))
    assert all(row < 30 and row % 9 for row in rich.typical_rows)


def test_of_two_categories_it_names_the_one_that_the_cluster_has():
    X = pd.DataFrame({"smoker": [True, True, True, False, False, False, False]}, list("abcdefg"))
    table = describe(X, [0, 0, 0, 0, 1, 1, 1], n_typical=9)
    assert table.features.tolist() == [["smoker = yes"], ["smoker = no"]]
    assert table.typical_rows.tolist() == [list("abcd"), list("efg")]


def test_rare_categories_keep_their_names():
    kinds = np.arange(400) // 4
    table = describe(pd.DataFrame({"kind": [f"k{kind}" for kind in kinds]}), kinds)
    assert table.features.sum() == [f"kind = k{kind}" for kind in range(100)]


def test_names_may_repeat_and_numbers_may_be_nullable():
    X = pd.DataFrame([[1, 5], [2, None], [8, 5], [9, 6]], columns=["TP53"] * 2, dtype="Int64")
    assert describe(X, [0, 0, 1, 1]).means.tolist() == [[1.5, 5], [8.5, 5.5]]


def test_only_higher_features_under_their_names():
    X, labels = sample(0)
    both = describe(X, labels, n_features=9, feature_names=np.array(list("abcdefghi")))
    higher = describe(X, labels, n_features=2, direction="higher", feature_names="abcdefghi")
    for (_, row), names in zip(both.iterrows(), higher.features, strict=True):
        pairs = zip(row.features, row.effect_sizes, strict=True)
        assert names == [name for name, effect in pairs if effect > 0][:2]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["b", "a", None, "b", "-1", "a"], ["a", "b"]),
        (pd.Categorical(["10", "2", None, "10", None, "2"]), ["2", "10"]),
        (pd.Series([70, 5, None, 70, -1, 5], dtype="Int64"), [5, 70]),
        (np.array([1, 0, np.nan, 1, -1, 0]), [0, 1]),
    ],
)
def test_labels_keep_their_names_and_noise_is_left_out(labels, names):
    table = describe([[9], [1], [1e6], [7], [1e6], [3]], labels)
    assert table.index.tolist() == names
    assert (table.means.tolist(), table.other_means.tolist()) == ([[2], [8]], [[8], [2]])


def test_one_cluster_has_typical_rows_and_no_telling_features():
    table = describe([[0.0], [4.0], [9.0]], [0, 0, 0], n_typical=1)
    assert table.loc[0].tolist() == [3, [], [], [], [], [1]]


def test_a_typical_document_has_its_topics_words():
    rng, labels = np.random.default_rng(0), np.arange(600) % 3
    is_topical = np.arange(300) // 20 == labels[:, None]
    X = (rng.random((600, 300)) < np.where(is_topical, 0.3, 0.03)) & (np.arange(600) >= 30)[:, None]
    table = describe(scipy.sparse.csr_array(X), labels)
    assert all({word // 20 for word in words} == {at} for at, words in table.features.items())
    assert (X & is_topical)[table.typical_rows.sum()].sum(axis=1).min() >= 4


def test_repeated_sparse_entries_add_up_in_a_copy():
    X = scipy.sparse.csr_array(([1.0, 2, 5, 1, 1], [0] * 5, [0, 2, 3, 4, 5]), (4, 1))
    assert describe(X, [0, 0, 1, 1]).means.tolist() == [[4], [1]]
    assert len(X.data) == 5


def test_wide_sparse_data_with_many_clusters_takes_little_memory():
    n, width = 4000, 5_000_000
    labels = np.arange(n) % 400
    columns = np.column_stack([labels, np.random.default_rng(0).integers(400, width, n)]).ravel()
    X = scipy.sparse.csr_array((np.ones(2 * n), columns, np.arange(0, 2 * n + 1, 2)), (n, width))
    tracemalloc.start()
    table = describe(X, labels, n_features=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert table.features.sum() == list(range(400))
    assert peak < 200e6  # a table of clusters by columns would take 16 GB


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        ([[1], [2]], [0, 1, 1], {}, "2 rows, but there are 3 labels"),
        ({"a": [[1], [2]], "b": [[1]]}, [0, 1], {}, "1 rows, but there are 2 labels"),
        ([[1], [2]], [[0], [1]], {}, "one label a row"),
        ([[1], [2]], [0.5, 1], {}, "0.5, which is not a label"),
        ([[1], [2]], [-1, -1], {}, "no cluster"),
        ([[1, 1], [2, np.inf]], [0, 1], {"feature_names": "ab"}, "'b' of X holds infinity"),
        ([[1], [2]], [0, 1], {"feature_names": "ab"}, "2 names for 1 columns"),
        ([[1], [2]], [0, 1], {"direction": "up"}, "both, higher"),
        ({}, [0, 1], {}, "empty dict"),
        (pd.DataFrame(customers()[0])[["remark"]], [0, 1] * 60, {}, "free text"),
    ],
)
def test_bad_input(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        describe(X, labels, **options)


def test_rows_whose_names_show_another_order_are_refused():
    X, labels = sample(0)
    table = pd.DataFrame(X).add_prefix("row", axis=0)
    with pytest.raises(ValueError, match="another order"):
        describe(table, pd.Series(labels, table.index)[::-1])
    with pytest.raises(ValueError, match="different indexes"):
        describe({"a": table, "b": table[::-1]}, labels)
    assert describe(table, pd.Series(labels)).equals(describe(table, labels))
