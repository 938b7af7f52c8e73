"""scikit-learn's own checks, and the two that it leaves to us, on every public estimator."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import gpuclust
from tests.reference.inputs import same_partition

ESTIMATORS = [
    gpuclust.KMeans(3, n_init=2, max_iter=20),
    gpuclust.MiniBatchKMeans(3, n_init=2, max_iter=5),
    gpuclust.GaussianMixture(2, n_init=2, max_iter=5),
    gpuclust.FuzzyCMeans(3, max_iter=20),
    gpuclust.DBSCAN(),
    gpuclust.HDBSCAN(),
    gpuclust.OPTICS(),
    gpuclust.MeanShift(bandwidth=1.0),
    gpuclust.AgglomerativeClustering(),
    gpuclust.KMedoids(3),
    gpuclust.SpectralClustering(3, n_init=2),
    gpuclust.LinearDiscriminantAnalysis(),
    gpuclust.QuadraticDiscriminantAnalysis(),
    gpuclust.KNeighborsClassifier(),
]


def expected_failures(estimator):
    if "random_state" not in estimator.get_params() or isinstance(estimator, gpuclust.SpectralClustering):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "shuffled rows start differently"}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_checks(estimator, check, device):
    check(estimator)


def test_no_estimator_is_left_out():
    public = [getattr(gpuclust, name) for name in gpuclust.__all__]
    assert {kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)} == set(
        map(type, ESTIMATORS)
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_parameter_is_checked(estimator):
    for name in estimator.get_params():
        with pytest.raises(ValueError, match=f"The '{name}' parameter of {type(estimator).__name__} must be"):
            clone(estimator).set_params(**{name: object()}).fit([[0.0], [1.0], [2.0]], [0, 0, 1])


def test_the_one_call_forms():
    X = np.array([[0.0], [0.2], [9], [9.4]])
    centers, labels, inertia, n_iter = gpuclust.k_means(X, 2, init=X[[0, 2]], return_n_iter=True)
    assert (centers.ravel().tolist(), inertia, n_iter) == (pytest.approx([0.1, 9.2]), pytest.approx(0.1), 2)
    assert [each.tolist() for each in gpuclust.dbscan(X, 0.3, min_samples=2)] == [[0, 1], [0, 0, -1, -1]]
    assert same_partition(gpuclust.mean_shift(X, bandwidth=1)[1], labels)
    assert same_partition(gpuclust.spectral_clustering(np.exp(-np.abs(X - X.T)), n_clusters=2), labels)
