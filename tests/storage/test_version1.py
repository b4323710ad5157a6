"""Files that coassoc 0.1.0 wrote."""

import gzip
import json
import pickle
import subprocess
import sys
from importlib import import_module

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from storage.cases import CASES, JOBLIB, VERSION1, blobs, observed

from coassoc import combine
from coassoc.backends import get_backend

EXPECTED = json.loads(gzip.decompress((VERSION1 / "expected.json.gz").read_bytes()))
FILES = [f"{name}.pickle" for name in CASES] + [f"{name}.joblib" for name in JOBLIB]

FRESH = """
import pickle, sys
with open(sys.argv[1], "rb") as file:
    thing = pickle.load(file)
pickle.dump(thing, sys.stdout.buffer)
"""


def load(file):
    path = VERSION1 / file
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def assert_as_it_was(thing, file):
    found = observed(thing)
    for key, (dtype, values) in EXPECTED[file.partition(".")[0]].items():
        if np.dtype(dtype).kind == "f":
            assert_allclose(
                found[key], np.array(values, dtype), 1e-5, 1e-7, err_msg=key, strict=True
            )
        else:
            assert_array_equal(found[key], np.array(values, dtype), key, strict=True)


@pytest.mark.parametrize("file", FILES)
def test_a_file_opens_whole_and_can_be_stored_again(file):
    thing = load(file)
    assert_as_it_was(thing, file)
    assert_as_it_was(pickle.loads(pickle.dumps(thing)), file)


@pytest.mark.parametrize(
    "name", ["default", "pcpa-dask", "uelm", "combine-dask", "ensemble-kmeans", "coassociation"]
)
def test_a_process_that_has_imported_nothing_opens_a_file(name):
    stored = subprocess.check_output([sys.executable, "-c", FRESH, VERSION1 / f"{name}.pickle"])
    assert_as_it_was(pickle.loads(stored), name)


def test_the_members_still_label_rows():
    ensemble = load("pcpa-families.pickle").ensemble_
    table = ensemble.labeller(get_backend("cpu"), blobs(36)).T
    names = [np.append(own, -1) for own in ensemble.label_names]
    assert_array_equal(
        table.T, [own[codes] for own, codes in zip(names, ensemble.labels.T, strict=True)]
    )
    assert_array_equal(
        combine(ensemble, 3, "pcpa").labels, EXPECTED["pcpa-families"]["/labels_"][1]
    )


def test_the_vertices_stay_shared():
    model = load("default.joblib")
    assert model._labeller.finder is model.ensemble_.labeller.finder


def test_the_members_are_still_asked_about_rows_beyond_the_vertices():
    model = load("default-beyond-vertices.pickle")
    assert model._labeller.unrefined is not None
    assert_array_equal(model.predict(blobs(60, spread=3)), model.labels_)


def test_an_old_model_gains_new_settings_and_fits_again():
    model = load("pcpa.pickle")
    assert model.get_params()["exact"] is False
    assert model.set_params(n_clusters=2).fit(blobs(36)).n_clusters_ == 2


@pytest.mark.parametrize("name", ["coassoc.absent", "coassoc.distributed.shards"])
def test_other_modules_stay_absent(name):
    with pytest.raises(ModuleNotFoundError, match=name):
        import_module(name)
