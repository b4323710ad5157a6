"""The state that models and results pickle as."""

import copy
import io
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from storage.cases import CASES, TABLE, blobs, build, observed

import coassoc
from coassoc import PCPA, ConsensusClustering, combine
from coassoc.storage.state import FORMAT


class Recorder(pickle.Unpickler):
    def __init__(self, stored):
        super().__init__(io.BytesIO(stored))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


class Tuned(PCPA):
    def __init__(self, level, n_clusters=3):
        super().__init__(n_clusters, n_partitions=4)
        self.level = level


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_names_one_public_class_and_keeps_everything(name):
    thing = build(name)
    reader, kind = Recorder(pickle.dumps(thing)), type(thing).__name__
    loaded = reader.load()
    ours = {path for path in reader.names if not path.startswith(("numpy", "storage.cases"))}
    assert ours == {"coassoc.members.MemberEnsemble" if "Member" in kind else f"coassoc.{kind}"}
    found, expected = observed(loaded), observed(thing)
    assert found.keys() == expected.keys()
    lazy = {key for key in found if "dask" in name and found[key].tolist() == "None"}
    for key in found.keys() - lazy:
        assert_array_equal(found[key], expected[key], key, strict=True)


@pytest.mark.parametrize("name", ["default", "uelm", "combine", "ensemble", "coassociation"])
def test_a_newer_format_is_refused(monkeypatch, name):
    with monkeypatch.context() as later:
        later.setattr("coassoc.storage.state.FORMAT", FORMAT + 1)
        stored = pickle.dumps(build(name))
    with pytest.raises(
        pickle.UnpicklingError, match=f"newer coassoc: .* format {FORMAT + 1}.* Upgrade"
    ):
        pickle.loads(stored)


def test_an_unknown_part_is_refused():
    stored = pickle.dumps(build("ensemble")).replace(b"hypergraph", b"supergraph")
    with pytest.raises(pickle.UnpicklingError, match=r"newer coassoc: .* 'supergraph'"):
        pickle.loads(stored)


def test_joblib_writes_the_shared_vertices_once(tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 40))
    model = ConsensusClustering(3, n_partitions=5, random_state=0).fit(X)
    joblib.dump(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 2 * model._labeller.finder.vertices.nbytes
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert loaded.consensus_.ensemble.labeller is loaded.ensemble_.labeller


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(72, 0, -2, name="row"),
        pd.Index([f"cell {row}" for row in range(36)], name="id"),
        pd.Index([("a", row) for row in range(36)], tupleize_cols=False),
        pd.Index([None, *range(35)], dtype="Int64"),
        pd.date_range("2020", periods=36, tz="UTC"),
        pd.MultiIndex.from_product([list("abcd"), range(9)]),
        pd.CategoricalIndex(list("abc") * 12),
    ],
    ids=lambda index: f"{type(index).__name__}-{index.dtype}",
)
def test_every_kind_of_index_comes_back(index):
    model = PCPA(3, n_partitions=3, random_state=0).fit(pd.DataFrame(blobs(36), index))
    result = combine(pd.DataFrame(TABLE, index), 3)
    ours, loaded = pickle.loads(pickle.dumps((model, result)))
    pd.testing.assert_series_equal(ours.labels_, model.labels_, check_index_type=True)
    pd.testing.assert_series_equal(loaded.labels, result.labels, check_index_type=True)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_subclass_keeps_its_type_and_attributes(duplicate):
    model = Tuned({"depth": [1, 2]}).fit(blobs(36))
    twin = duplicate(model)
    assert (type(twin), twin.level) == (Tuned, {"depth": [1, 2]})
    assert_array_equal(twin.predict(blobs(36)), model.labels_)


def test_a_model_of_this_package_can_be_a_member():
    model = PCPA(3, members=coassoc.CESBNMI(n_partitions=4), n_partitions=2, random_state=0)
    loaded = pickle.loads(pickle.dumps(model.fit(blobs(36))))
    assert_array_equal(loaded.predict(blobs(36)), model.labels_)
