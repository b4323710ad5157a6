import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference.samples import canonical, separated
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from without_cupy import anndata

from coassoc import PCPA, ConsensusWarning
from coassoc.annotated import cluster_obsm, cluster_obsp, combine_obs

X, TRUTH = separated([20, 15, 15])


@pytest.fixture
def adata():
    runs = {"coarse": TRUTH // 2, "fine": TRUTH, "renamed": 2 - TRUTH}
    obs = pd.DataFrame(runs, [f"cell{row}" for row in range(50)]).astype(str).astype("category")
    return anndata.AnnData(obs=obs, obsm={"X_pca": X})


def saved_and_read(adata, folder):
    adata.write_h5ad(folder / "cells.h5ad")
    return anndata.read_h5ad(folder / "cells.h5ad")


def test_clusters_of_an_embedding_survive_h5ad(adata, backend, tmp_path):
    model = cluster_obsm(adata, n_clusters=3, n_partitions=5, backend=backend, random_state=0)
    obs = saved_and_read(adata, tmp_path).obs
    assert obs["consensus"].cat.categories.tolist() == ["0", "1", "2"]
    assert canonical(obs["consensus"]) == TRUTH.tolist()
    assert_array_equal(obs["consensus_confidence"], model.confidence_)


@pytest.mark.parametrize("as_frame", [True, False])
def test_any_embedding_and_any_model(adata, as_frame):
    adata.obsm["other"] = (
        pd.DataFrame(X, adata.obs_names) if as_frame else scipy.sparse.csr_array(X)
    )
    cluster_obsm(adata, "other", key_added="pcpa", model=PCPA(), n_clusters=3, random_state=0)
    assert canonical(adata.obs["pcpa"]) == TRUTH.tolist()


def test_combined_columns_survive_h5ad_with_unlabelled_cells_missing(adata, tmp_path):
    adata.obs.loc["cell0"] = np.nan
    with pytest.warns(ConsensusWarning, match="abstains on 1 points"):
        combine_obs(adata, ["coarse", "fine", "renamed"])
    found = saved_and_read(adata, tmp_path).obs["consensus"]
    assert found.isna().tolist() == [True] + [False] * 49
    assert canonical(found[1:]) == TRUTH[1:].tolist()


def test_mistakes_are_named_and_write_nothing(adata):
    with pytest.raises(KeyError, match="It has: X_pca"):
        cluster_obsm(adata, "X_umap")
    with pytest.raises(KeyError, match="no column 'leiden'"):
        combine_obs(adata, ["fine", "leiden"])
    with pytest.raises(ValueError, match="would overwrite"):
        combine_obs(adata, ["fine", "coarse"], key_added="fine")
    assert list(adata.obs) == ["coarse", "fine", "renamed"]


def test_a_graph_and_its_levels_survive_h5ad_and_a_second_run(tmp_path):
    centres = 4 * np.eye(8) + 90 * (np.arange(8) // 4)[:, None]
    points, truth = make_blobs(320, centers=centres, random_state=0)
    cells = anndata.AnnData(
        points, obsp={"distances": kneighbors_graph(points, 14, mode="distance")}
    )
    model = cluster_obsp(cells, random_state=0)
    cells = saved_and_read(cells, tmp_path)
    names = list(cells.uns["consensus_levels"])
    assert names == ["consensus_2", "consensus_8"]
    assert canonical(cells.obs["consensus_2"]) == canonical(truth // 4)
    assert_array_equal(cells.obs[names].astype(int), model.levels_)
    cluster_obsp(cells, n_clusters=2)
    assert list(cells.obs) == ["consensus", "consensus_confidence"]
    with pytest.raises(KeyError, match=r"obsp has no 'knn'. It has: distances"):
        cluster_obsp(cells, "knn")
