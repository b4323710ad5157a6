"""What every consensus method must do, whatever its definition."""

import warnings

import numpy as np
import pytest
from reference.samples import canonical, noisy_table

from coassoc import combine
from coassoc.consensus.cesbnmi import CESBNMI_ROUTES
from coassoc.consensus.methods import METHODS
from coassoc.validation import ConsensusWarning

RECIPES = [
    *({"method": name} for name in METHODS if name != "hgpa"),
    {"method": "ecpcs", "consensus": "mc"},
    {"method": "kcc", "utility": "category"},
    {"method": "kcc", "utility": "cosine"},
]
VOTING = [{"method": "mcla"}, {"method": "womc"}, {"method": "ecpcs", "consensus": "mc"}]
SPECTRAL = [{"method": "cspa"}, {"method": "hbgf"}, {"method": "lwgp"}, *VOTING]
SKEWED = np.repeat([0, 1, 2], [900, 80, 20])
SPLIT_CLASSES = 2 * (np.arange(90)[:, None] % 3) + (np.random.default_rng(0).random((90, 12)) < 0.1)
"""Each partition splits a few points off each of three classes."""


def each(recipes):
    return pytest.mark.parametrize("recipe", recipes, ids=lambda recipe: "-".join(recipe.values()))


def labels_of(table, k, recipe, backend="cpu", **options):
    return canonical(combine(table, k, backend=backend, random_state=0, **recipe, **options).labels)


@each(RECIPES)
@pytest.mark.parametrize("n_partitions", [1, 2, 6])
def test_a_unanimous_skewed_ensemble_comes_back_unchanged(recipe, n_partitions):
    table = np.column_stack([(SKEWED + m) % 3 for m in range(n_partitions)])
    assert labels_of(table, 3, recipe) == canonical(SKEWED)


@each(RECIPES)
@pytest.mark.parametrize("truth", [np.repeat([0, 1, 2], 40), SKEWED], ids=["even", "skewed"])
def test_half_the_rows_may_abstain_in_five_of_six_partitions(recipe, truth):
    table = np.tile(truth[:, None], 6)
    table[::2, 1:] = -1
    assert labels_of(table, 3, recipe) == canonical(truth)


@each(RECIPES)
def test_noisy_classes_are_recovered(recipe, backend):
    table = noisy_table(n=45, m=9, noise=0.12, abstain=0.05)
    assert labels_of(table, 3, recipe, backend) == canonical(np.arange(45) % 3)


@each(RECIPES)
def test_selected_clusters_label_every_point(recipe, backend):
    assert labels_of(SPLIT_CLASSES, 3, recipe, backend, keep=0.5) == canonical(np.arange(90) % 3)


@each(RECIPES)
def test_one_cluster(recipe):
    assert set(labels_of(noisy_table(abstain=0.2), 1, recipe)) == {0}


@each(RECIPES)
def test_partitions_of_one_cluster(recipe):
    with pytest.warns(ConsensusWarning, match="only 1 distinct"):
        assert set(labels_of(np.zeros((9, 3), int), 2, recipe)) == {0}


@each([recipe for recipe in RECIPES if recipe not in VOTING])
@pytest.mark.parametrize("k", [11, 16])
def test_more_clusters_than_base_clusters_up_to_one_a_row(recipe, k):
    table = np.arange(16)[:, None] >> np.arange(4) & 1
    assert len(set(labels_of(table, k, recipe))) == k


@each(VOTING)
def test_a_vote_that_leaves_clusters_empty_says_so(recipe):
    with pytest.warns(ConsensusWarning, match="left the others empty"):
        labels = labels_of(np.arange(16)[:, None] >> np.arange(4) & 1, 11, recipe)
    assert 1 < len(set(labels)) <= 8


@each(SPECTRAL)
def test_surplus_pieces_stay_whole_and_the_largest_stay_apart(recipe, backend):
    pieces = np.repeat(np.arange(5), [40, 30, 4, 4, 4])
    halves = np.random.default_rng(0).integers(2, size=(len(pieces), 3))
    table = np.column_stack([pieces, 2 * pieces[:, None] + halves])
    assert labels_of(table, 3, recipe, backend) == canonical(np.minimum(pieces, 2))


@each(SPECTRAL)
def test_too_few_pieces_are_split_and_never_joined(recipe):
    truth = np.arange(60) % 3
    table = np.vstack([noisy_table(m=9, noise=0.1), np.full((5, 9), 50)])
    assert labels_of(table, 4, recipe) == canonical(np.append(truth, [3] * 5))


@each(RECIPES)
def test_ragged_tables_get_labels_that_repeat(recipe):
    rng = np.random.default_rng(1)
    for _ in range(8):
        table = rng.integers(-2, rng.integers(1, 7), size=(rng.integers(6, 30), rng.integers(1, 5)))
        table[0], k, keep = 0, int(rng.integers(1, 7)), float(rng.choice([0.4, 1]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConsensusWarning)
            first, second = (
                combine(table, k, keep=keep, random_state=3, **recipe).labels for _ in range(2)
            )
        assert first.tolist() == second.tolist()
        assert first.max() < k
        assert (first < 0).tolist() == (table < 0).all(axis=1).tolist()


@pytest.mark.parametrize("route", CESBNMI_ROUTES)
def test_every_consensus_function_of_cesbnmi(route):
    recipe = {"method": "cesbnmi", "consensus": route}
    assert labels_of(SPLIT_CLASSES, 3, recipe) == canonical(np.arange(90) % 3)


@pytest.mark.parametrize(
    ("method", "option", "value", "error"),
    [
        ("cspa", "balanced", "yes", TypeError),
        ("hgpa", "balanced", True, TypeError),
        ("lwgp", "theta", 0, ValueError),
        ("weac", "beta", -1, ValueError),
        ("wct", "decay", 1.5, ValueError),
        ("wct", "linkage", "ward", ValueError),
        ("srs", "n_iter", 1, ValueError),
        ("ecpcs", "consensus", "average", ValueError),
        ("ecpcs", "n_steps", 0, ValueError),
        ("nwca", "theta", 0, ValueError),
        ("pta", "n_neighbors", 0, ValueError),
        ("ptgp", "n_steps", 1.5, TypeError),
        ("eccms", "alpha", 2, ValueError),
        ("eccms", "fidelity", 0, ValueError),
        ("rsec", "rank_penalty", -1, ValueError),
        ("lce", "decay", 2, ValueError),
        ("wct-kmeans", "n_init", 0, ValueError),
        ("kcc", "utility", "U_H", ValueError),
        ("sec", "n_init", 0, ValueError),
        ("fcm", "fuzziness", 1, ValueError),
    ],
)
def test_a_bad_option_is_named(method, option, value, error):
    with pytest.raises(error, match=option):
        combine(noisy_table(), 3, method, **{option: value})


@pytest.mark.parametrize("method", ["mcla", "womc", "wct", "srs", "ecpcs", "lce"])
@pytest.mark.filterwarnings("ignore:.*looks like an id")
def test_cluster_matrices_that_cannot_fit_are_refused(method):
    with pytest.raises(MemoryError, match="base clusters"):
        combine(np.tile(np.arange(100_000)[:, None], 3), 2, method, backend="cpu")
