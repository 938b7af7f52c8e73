import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis
from sklearn.covariance import OAS
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuclust
from tests.reference.inputs import groups

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
METHODS = "predict_proba", "decision_function"


def rows_of(rng, k, d=6):
    X, y = groups(rng, 1.5 * rng.standard_normal((k, d)), 60, 1.0)
    return (X * (1 + y[:, None] / 2) @ rng.standard_normal((d, d)))[25:], y[25:]


def both(name, X, y, **options):
    return (getattr(library, name)(**options).fit(X, y) for library in (gpuclust, discriminant_analysis))


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        (LDA, {"store_covariance": True}),
        (LDA, {"store_covariance": True, "priors": True, "n_components": 1}),
        (LDA, {"solver": "lsqr", "shrinkage": "auto", "priors": True}),
        (LDA, {"solver": "eigen", "shrinkage": 0.3, "priors": True}),
        (LDA, {"solver": "eigen", "covariance_estimator": OAS()}),
        (QDA, {"store_covariance": True}),
        (QDA, {"reg_param": 0.2, "priors": True}),
        (QDA, {"solver": "eigen", "shrinkage": "auto", "store_covariance": True}),
    ],
)
def test_scikit_learns_values(device, name, options, k, rng):
    X, y = rows_of(rng, k)
    options = options | ({"priors": rng.dirichlet(np.ones(k))} if "priors" in options else {})
    ours, theirs = both(name, X, np.array(list("dcba"))[y], **options)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    for method in (*METHODS, "predict_log_proba"):
        assert_allclose(
            getattr(ours, method)(X),
            getattr(theirs, method)(X),
            rtol=1e-6,
            atol=1e-6 if "log" in method else 1e-9,
            err_msg=method,
        )
    for attribute in ("means_", "priors_", "covariance_", "coef_", "intercept_", "explained_variance_ratio_"):
        if hasattr(theirs, attribute):
            assert_allclose(
                getattr(ours, attribute), getattr(theirs, attribute), 1e-7, 1e-9, err_msg=attribute
            )
    if name == QDA:
        assert_allclose(ours.scalings_, theirs.scalings_)
        assert_allclose(np.abs(ours.rotations_), np.abs(theirs.rotations_), atol=1e-8)
    elif options.get("solver") != "lsqr":
        found, want = ours.transform(X), theirs.transform(X)
        assert_allclose(found * np.sign(found[0] * want[0]), want, atol=1e-8)


@pytest.mark.parametrize("data", ["labelled/iris", "labelled/wine", "labelled/wdbc", "large/letter"])
@pytest.mark.parametrize("name", [LDA, QDA, "KNeighborsClassifier"])
def test_public_data(device, sized, public_data, data, name):
    from sklearn import neighbors

    file, size = np.load(public_data / f"{data}.npz"), sized(6000, 1500)
    X, y = file["X"][:size].astype(np.float64), file["y"][:size]
    X = X + np.random.default_rng(0).normal(0, 1e-4, X.shape)  # ties among neighbours have no one answer
    options = {"tol": 1e-12} if name == QDA else {}
    theirs = (getattr(discriminant_analysis, name, None) or neighbors.KNeighborsClassifier)(**options).fit(
        X, y
    )
    ours = getattr(gpuclust, name)().fit(X, y)
    assert_array_equal(ours.predict(X[::5]), theirs.predict(X[::5]))
    assert_allclose(ours.predict_proba(X[::5]), theirs.predict_proba(X[::5]), atol=1e-6)


def test_more_columns_than_rows_and_constant_or_repeated_ones(device, rng):
    X, y = groups(rng, rng.standard_normal((3, 40)), 8, 1.0)
    X = np.column_stack([X, X[:, :2], np.full(24, 7.0)])
    ours, theirs = both(LDA, X, y)
    assert_allclose(ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1), atol=1e-6)
    with pytest.raises(np.linalg.LinAlgError, match="class 0 is not full rank"):
        gpuclust.QuadraticDiscriminantAnalysis().fit(X, y)
    assert gpuclust.QuadraticDiscriminantAnalysis(reg_param=0.1).fit(X, y).score(X, y) == 1


def test_the_priors_decide_where_the_means_coincide(device):
    model = gpuclust.LinearDiscriminantAnalysis().fit(np.ones((5, 2)), [0, 0, 1, 1, 1])
    assert_allclose(model.predict_proba([[4, 2]]), [[0.4, 0.6]])
    assert model.transform([[4, 2]]).shape == (1, 0)


@pytest.mark.parametrize("name", [LDA, QDA])
def test_the_origin_and_the_units_do_not_matter(device, name, rng):
    X, y = rows_of(rng, 3, 3)
    moved = ((X + np.array([1e4, 0, 0])) * [1, 1e-9, 1e9]).astype(np.float32)
    plain = moved / np.array([1, 1e-9, 1e9]) - [1e4, 0, 0]
    found, want = (getattr(gpuclust, name)().fit(rows, y).predict_proba(rows) for rows in (moved, plain))
    assert found.dtype == np.float32
    assert_allclose(found, want, atol=1e-4)


@pytest.mark.parametrize("name", [LDA, QDA])
def test_streamed_equals_resident(name, rng, monkeypatch):
    X, y = rows_of(rng, 3)
    model = getattr(gpuclust, name)(solver="eigen", shrinkage="auto")
    want = model.fit(X, y).predict_proba(X)
    monkeypatch.setenv("GPUCLUST_MEMORY_LIMIT", "9000")
    assert_allclose(model.fit(X, y).predict_proba(X), want, atol=1e-12)


@pytest.mark.parametrize(
    ("name", "grid"),
    [
        (LDA, {"tol": [1e-4, 0.1]}),
        (QDA, {"reg_param": [0, 0.5]}),
        ("KNeighborsClassifier", {"n_neighbors": [3, 9]}),
    ],
)
def test_in_scikit_learns_wrappers(name, grid, rng):
    X, y = groups(rng, 8 * np.eye(3), 30, 1.0)
    search = GridSearchCV(getattr(gpuclust, name)(), grid, cv=3, error_score="raise")
    assert make_pipeline(StandardScaler(), OneVsRestClassifier(search)).fit(X, y).score(X, y) == 1


def test_answers_stay_on_the_inputs_card(cuda, rng):
    X, y = rows_of(rng, 3)
    for model in (
        gpuclust.LinearDiscriminantAnalysis(),
        gpuclust.QuadraticDiscriminantAnalysis(),
        gpuclust.KNeighborsClassifier(),
    ):
        want = model.fit(X, y).predict(X)
        assert_array_equal(model.fit(cuda.upload(X), cuda.upload(y)).predict(cuda.upload(X)).get(), want)
        assert model.predict_proba(cuda.upload(X)).get().shape == (len(X), 3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"priors": [1, -1, 1]}, ValueError, "non-negative"),
        ({"priors": [0.5, 0.5]}, ValueError, "3 classes"),
        ({"n_components": 3}, ValueError, "cannot be larger"),
        ({"shrinkage": 0.1}, NotImplementedError, "'svd'"),
    ],
)
def test_mistakes_are_named(options, error, message, rng):
    with pytest.raises(error, match=message):
        gpuclust.LinearDiscriminantAnalysis(**options).fit(*rows_of(rng, 3))
