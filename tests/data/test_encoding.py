"""Tables with text columns, ids and gaps."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.impute import KNNImputer

from coassoc import PCPA, ConsensusClustering, ConsensusWarning, combine
from coassoc.backends import get_backend, to_host
from coassoc.data.blocks import Blocks
from coassoc.data.categories import Images
from coassoc.data.columns import why_not_categories
from coassoc.data.encoding import Encoding
from coassoc.data.gaps import Imputer
from coassoc.metrics import ari

N = 240
GROUPS = np.arange(N) % 3
quiet = pytest.mark.filterwarnings("ignore:Prepared X")


def in_polars(table):
    return pytest.importorskip("polars").DataFrame(table)


def blurred(rng, share, names="abc"):
    return np.array(list(names))[np.where(rng.random(N) < share, rng.integers(3, size=N), GROUPS)]


def customers():
    rng = np.random.default_rng(0)
    X = 9 * np.eye(3)[GROUPS] + rng.normal(size=(N, 3))
    table = pd.DataFrame(X * [1, 1e4, 0.01], columns=["age", "income", "churn"])
    table = table.assign(
        city=pd.Categorical(blurred(rng, 0.1)),
        member=GROUPS == 1,
        colour=rng.choice(["red", "green", "blue", "grey"], N),
        comment=[f"called us on day {row}" for row in range(N)],
        customer_id=7 * rng.permutation(N),
        joined=pd.date_range("2020-01-01", periods=N),
    )
    table.loc[::17, "income"], table.loc[5::19, "city"] = np.nan, None
    return table


def test_a_real_table_clusters_and_one_line_says_how():
    table = customers().set_axis(range(100, 100 + N))
    with pytest.warns(ConsensusWarning) as caught:
        model = ConsensusClustering(random_state=0).fit(table)
    assert [str(warning.message) for warning in caught] == [f"Prepared X: {model.preparation_}."]
    assert model.preparation_ == (
        "encoded 'city', 'member' and 'colour' as categories; gave little weight to 'colour' "
        "(unrelated to the other columns); standardised the numbers; filled 28 of 1,440 values, "
        "which were missing; left out 'comment' (free text), 'customer_id' (an id) and 'joined' "
        "(times)"
    )
    assert ari(GROUPS, model.labels_) == 1
    assert model.feature_names_in_.tolist() == list(table)
    model = pickle.loads(pickle.dumps(model))
    new = table.iloc[::-7, 5::-1].assign(colour="unseen")
    pd.testing.assert_series_equal(model.predict(new), model.labels_[::-7])
    with pytest.raises(ValueError, match="one column named 'age'"):
        model.predict(table.drop(columns="age"))
    with pytest.raises(TypeError, match="must be a table"):
        model.predict(np.zeros((2, 9)))


@pytest.mark.parametrize("convert", [in_polars, pa.table, pd.DataFrame.convert_dtypes])
def test_every_library_gives_the_same_features(convert):
    table = customers()
    before, (encoding, features) = table.copy(), Encoding.fit(table)
    other, again = Encoding.fit(convert(table))
    assert other.note == encoding.note
    assert_allclose(again, features, atol=1e-9)
    assert_allclose(encoding(convert(table)), features, atol=1e-9)
    pd.testing.assert_frame_equal(table, before)


def test_neither_order_nor_batch_changes_a_rows_features():
    table = customers()
    encoding, features = Encoding.fit(table)
    assert_allclose(Encoding.fit(table[::-1])[1][::-1], features, atol=1e-9)
    for row in (0, 1, 5):
        assert_allclose(encoding(table[row : row + 1])[0], features[row], atol=1e-12)


def test_an_image_is_the_ridge_regression_on_the_other_columns():
    rng = np.random.default_rng(0)
    codes = np.stack([np.unique(blurred(rng, 0.2), return_inverse=True)[1] for _ in "ab"], axis=1)
    numbers = (GROUPS - 1 + rng.normal(size=N))[:, None]
    numbers -= numbers.mean()
    parts = [(H - H.mean(axis=0)) / np.sqrt(H.mean(axis=0)) for H in np.eye(3)[codes.T]]
    expected = []
    for own, other in (parts, parts[::-1]):
        Z = np.hstack([other, numbers])
        expected.append(Z @ np.linalg.solve(Z.T @ Z + 0.1 * N * np.eye(4), Z.T @ own))
    left, deviations, _ = np.linalg.svd(np.hstack(expected), full_matrices=False)
    images = Images.fit(numbers, codes, [3, 3])(numbers, codes)
    assert_allclose(abs(images), abs(left * deviations)[:, :2], atol=1e-8)


@quiet
@pytest.mark.parametrize("kind", ["categories", "one category", "coin flips", "binned wine"])
def test_categories_find_groups_and_tear_none(kind):
    rng, truth, k = np.random.default_rng(0), GROUPS, "auto"
    table = pd.DataFrame({name: blurred(rng, 0.1) for name in "uvwx"})
    if kind == "one category":
        table = pd.DataFrame({"plan": blurred(rng, 0), "noise": rng.normal(size=N)})
    elif kind == "coin flips":
        table = table.assign(flag=rng.integers(2, size=N), colour=rng.choice(list("abcde"), N))
        k = 3  # with no numbers, the choice of k may give rare combinations their own clusters
    elif kind == "binned wine":
        table, truth = load_wine(return_X_y=True, as_frame=True)
        table = table.assign(**{name: pd.qcut(table[name], 4) for name in table.columns[::2]})
    assert ari(truth, ConsensusClustering(k, random_state=0).fit(table).labels_) > 0.75


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (np.arange(N)[::-1] + 500, "an id"),
        ([f"{row:04}" for row in range(N)], "an id"),
        ([f"C-{row // 2 + row % 2 * (row < 100) * N}" for row in range(N)], "an id"),
        ([f"we were told to come back in {row % 5} days" for row in range(N)], "free text"),
        ([f"P{row // 3}" for row in range(N)], "an id"),
        (["none" if row % 9 else f"rang about order {row}" for row in range(N)], "free text"),
        ([f"2024-03-{row % 9 + 10}" for row in range(N)], "times"),
        ([f"{1000 + row:,}" for row in range(N)], "numbers written as text, such as '1,000'"),
        (["same"] * N, "constant"),
        ([None] * N, "empty"),
        ([*map(str, np.linspace(0, 1, N - 1)), "<5"], "numbers mixed with text such as '<5'"),
    ],
)
def test_columns_that_are_never_features(cells, reason):
    values = np.random.default_rng(0).normal(size=(N, 2))
    encoding, features = Encoding.fit(pd.DataFrame(values, columns=["x", "x"]).assign(c=cells))
    assert encoding.note == f"left out 'c' ({reason})"
    assert_array_equal(features, values)


def test_a_key_is_an_id_only_if_it_is_unique():
    keys = np.random.default_rng(0).choice(10**6, N, replace=False)
    table = pd.DataFrame({"order_no": keys, "userid": keys, "zip_code": keys % 50, "paid": keys})
    assert Encoding.fit(table.assign(z=np.nan))[0].note == (
        "left out 'order_no' (an id), 'userid' (an id) and 'z' (empty)"
    )


def test_many_idle_categories_do_not_hide_a_telling_column():
    table = customers()[["age", "income", "city"]]
    table["state"] = np.random.default_rng(0).choice([f"S{at}" for at in range(55)], N)
    assert "little weight to 'state' (unrelated" in Encoding.fit(table)[0].note


def test_what_is_a_feature():
    assert why_not_categories("answer", ["Neither agree nor disagree", "Agree"], np.ones(2)) is None
    assert why_not_categories("shop_id", ["a", "b"], np.array([50, 50])) == "an id"
    cells = ["New York", "New\u00a0York ", "Oslo", "Oslo", " ", "NA"]
    table = {"acid": [1, 2, 3, 4, 5, 6], "dose": ["1.5", "2", "", "4", "1", "2"], "city": cells}
    layout = Encoding.fit(in_polars(table))[0].layout
    assert (layout.numeric, layout.categories) == ([0, 1], {2: {"New York": 0, "Oslo": 1}})


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.DataFrame({"name": list("abcd")}), r"no column to cluster: left out 'name' \(an id\)"),
        (pd.DataFrame({"a": [1, np.inf, 2, 3], "b": list("xxyy")}), "Column 'a' .* infinity"),
        (np.array([[1.5, "Oslo"], [2, "Rome"]], object), "text, such as 'Oslo'.*DataFrame"),
        ({"age": [1, 2], "city": ["Oslo", "Rome"]}, "'age': It is one column.*DataFrame"),
        (np.full((4, 2), np.nan), "no values"),
        (np.array([[np.nan, 1], [np.inf, 2]]), "contains infinity"),
        (scipy.sparse.csr_array([[np.nan, 1], [0, 2]]), "contains NaN. Impute"),
    ],
)
def test_tables_that_cannot_be_clustered(X, message):
    with pytest.raises(ValueError, match=message):
        ConsensusClustering().fit(X)


def test_other_estimators_name_a_polars_text_column():
    with pytest.raises(ValueError, match=r"Column 'city' of X holds String.*ConsensusClustering"):
        PCPA(2).fit(in_polars({"age": [1.0, 2, 3], "city": list("aab")}))


def test_gaps_get_the_mean_of_the_nearest_donors_or_a_value_on_the_grid():
    rng = np.random.default_rng(0)
    donors, X = rng.normal(size=(2, 60, 4)) * [1, 1e3, 1, 1] + [0, 0, 1e6, 0]
    donors[:, 3] = rng.integers(1, 6, 60)
    X[rng.random(X.shape) < 0.2] = np.nan
    centres, scales = donors.mean(axis=0), donors.std(axis=0)
    imputer = KNNImputer().fit((donors - centres) / scales)
    expected = imputer.transform((X - centres) / scales) * scales + centres
    expected[:, 3] = np.where(np.isnan(X[:, 3]), expected[:, 3].round(), X[:, 3])
    assert_allclose(Imputer(donors)(X), expected)


def test_an_array_with_gaps_clusters_where_it_lies(backend):
    rng, truth = np.random.default_rng(0), GROUPS[:60]
    X = 9 * rng.normal(size=(3, 6))[truth] + rng.normal(size=(60, 6))
    X[rng.random(X.shape) < 0.1] = np.nan
    given = get_backend(backend).asarray(X)
    with pytest.warns(ConsensusWarning, match=f"filled {np.isnan(X).sum()} of 360 values"):
        model = ConsensusClustering(3, n_partitions=4, random_state=0).fit(given)
    assert type(model.labels_) is type(given)
    assert ari(truth, to_host(model.labels_)) == ari(truth, to_host(model.predict(given))) == 1
    assert np.isnan(to_host(given)).any()


def test_new_rows_may_have_gaps_that_the_fit_did_not():
    X = 9 * np.eye(3)[GROUPS] + np.random.default_rng(0).normal(size=(N, 3))
    model = ConsensusClustering(3, n_partitions=4, random_state=0).fit(X)
    assert model.preparation_ == ""
    masked = np.ma.masked_array(X[:3], np.eye(3))
    assert_array_equal(model.predict(masked), model.labels_[:3])


def test_a_block_may_be_a_table():
    X = {"clinic": customers(), "rna": np.random.default_rng(0).normal(size=(N, 100))}
    with pytest.warns(ConsensusWarning, match="Prepared X: in 'clinic', encoded 'city'"):
        model = ConsensusClustering(3, random_state=0).fit(X)
    assert ari(GROUPS, model.predict(X)) == 1


def test_a_column_that_decides_alone_is_named():
    wines, model = load_wine(as_frame=True).data, ConsensusClustering(3, n_partitions=4)
    with pytest.warns(ConsensusWarning, match="Column 'proline' spreads 21 times as far"):
        model.set_params(random_state=0).fit(wines)
    with pytest.warns(ConsensusWarning, match="Column 1 spreads"):
        model.fit(wines[["alcohol", "proline"]].to_numpy())
    model.fit(np.random.default_rng(0).normal(size=(N, 2)) + np.outer(GROUPS, [100, 0]))


def test_a_record_batch_is_a_table():
    table = customers()
    (encoding, features), batch = Encoding.fit(table), pa.RecordBatch.from_pandas(table)
    assert_allclose(Encoding.fit(batch)[1], features)
    assert_allclose(encoding(batch), features)
    labelings = pa.record_batch({"a": GROUPS, "b": GROUPS.astype(str)})
    assert ari(GROUPS, combine(labelings, 3).labels) == 1


def test_an_empty_column_is_left_out_among_numbers_too():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 3)))
    late = np.where(np.arange(N) < 30, np.nan, 0.5)
    encoding, features = Encoding.fit(table.assign(empty=np.nan, late=late))
    assert features.shape == (N, 4)
    assert encoding.note.endswith("left out 'empty' (empty)")


def test_the_blanks_of_a_tick_box_mean_no():
    numbers = pd.DataFrame(np.eye(3)[GROUPS] + np.random.default_rng(0).normal(size=(N, 3)) / 9)
    table = numbers.assign(ticked=np.where(GROUPS == 0, "x", None), site=[None] + ["UK"] * (N - 1))
    encoding, features = Encoding.fit(table)
    spelt_out = numbers.assign(ticked=np.where(GROUPS == 0, "yes", "no"))
    assert_allclose(features, Encoding.fit(spelt_out)[1])
    assert_allclose(encoding(table[1:3]), features[1:3])
    assert encoding.note.endswith("left out 'site' (constant)")


@quiet
def test_blocks_whose_ids_show_another_order_are_refused():
    table = pd.DataFrame({"sample": [f"s{row}" for row in range(N)], "x": GROUPS + 0.5})
    with pytest.raises(ValueError, match="differ in column 'sample'"):
        Blocks.fit({"a": table, "b": table.sort_values("sample", ignore_index=True)})
    assert Blocks.fit({"a": table, "b": pa.table(table)})[1].shape == (N, 2)
