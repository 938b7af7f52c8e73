import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal

from gpuclust import KNeighborsClassifier, metrics


@pytest.mark.parametrize(
    ("d", "options"),
    [
        (2, {}),
        (40, {"weights": "distance", "n_neighbors": 4}),
        (3, {"p": 1, "weights": lambda distances: np.exp(-distances)}),
        (5, {"metric": "cosine", "weights": "distance"}),
        (3, {"metric": lambda a, b: np.abs(a - b).max(), "algorithm": "brute"}),
    ],
)
def test_scikit_learns_values(device, d, options, rng):
    X, y, new = rng.random((150, d)), rng.choice(["a", "b", "c"], 150), rng.random((30, d))
    ours, theirs = (
        kind(**options).fit(X, y) for kind in (KNeighborsClassifier, sklearn.neighbors.KNeighborsClassifier)
    )
    assert_array_equal(ours.predict(new), theirs.predict(new))
    assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))
    assert_allclose(ours.kneighbors(new, 7), theirs.kneighbors(new, 7))
    if not callable(options.get("metric")):
        assert_array_equal(ours.predict(None), theirs.predict(None))
        assert_allclose(
            ours.kneighbors_graph(mode="distance").toarray(),
            theirs.kneighbors_graph(mode="distance").toarray(),
        )


def test_ties_and_copies(device):
    model = KNeighborsClassifier(2, weights="distance").fit([[0], [0], [0], [0], [1]], [5, 3, 3, 3, 9])
    assert model.kneighbors(return_distance=False).tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    assert model.predict_proba([[1], [-1]]).tolist() == [[0, 0, 1], [0.5, 0.5, 0]]
    assert model.predict([[-1]]).tolist() == [3]
    with pytest.raises(ValueError, match="n_neighbors = 6, n_samples_fit = 5"):
        model.kneighbors([[0]], 6)


def test_gower_equals_its_matrix(device, rng):
    table = pd.DataFrame({"x": rng.random(80), "kind": rng.choice(["u", "v", None], 80)})
    y, gower = rng.integers(0, 3, 60), metrics.Gower().fit(table[:60])
    matrix = metrics.pairwise_distances(table, table[:60], gower)
    found = KNeighborsClassifier(metric="gower").fit(table[:60], y).predict_proba(table[60:])
    assert_array_equal(
        found, KNeighborsClassifier(metric="precomputed").fit(matrix[:60], y).predict_proba(matrix[60:])
    )
