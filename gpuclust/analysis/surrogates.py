"""scikit-learn's classifiers, set up to imitate a labelling quickly, and how much each coordinate matters."""

import math
from typing import Any

import numpy as np

# The most rows that each trains on. A million rows then take seconds.
MOST_ROWS = {"tree": 20_000, "forest": 8000, "boosting": 8000, "logistic": 20_000}
_PERMUTED_ROWS, _PERMUTED_VALUES = 1000, 1 << 22


def surrogate(method: str, sizes: np.ndarray, seed: int) -> Any:
    """``sizes`` are the classes' among the rows to train on."""
    k = len(sizes)
    if method == "tree":
        from sklearn.tree import DecisionTreeClassifier

        depth = math.ceil(math.log2(k)) + 3
        return DecisionTreeClassifier(
            max_depth=max(depth, min(k - 1, 12)),
            max_leaf_nodes=3 * k + 2,
            min_impurity_decrease=0.03 / k,
            random_state=seed,
        )
    if method == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=300, tol=1e-3, random_state=seed)
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    if method == "forest":
        return RandomForestClassifier(50, n_jobs=-1, random_state=seed)
    smallest_leaf = int(np.clip(sizes.min() // 2, 1, 20))
    return HistGradientBoostingClassifier(
        learning_rate=0.25, max_iter=min(max(200 // k, 10), 40), max_leaf_nodes=15,
        min_samples_leaf=smallest_leaf, l2_regularization=1.0, early_stopping=False, random_state=seed,
    )  # fmt: skip


def trained(method: str, X: np.ndarray, codes: np.ndarray, seed: int) -> Any:
    """A small tree would ignore a small class, so that gets part of the weight that it lacks."""
    sizes = np.bincount(codes)
    if np.count_nonzero(sizes) == 1:
        from sklearn.dummy import DummyClassifier

        return DummyClassifier().fit(X, codes)
    weights = sizes[codes] ** -0.5 if method == "tree" else None
    return surrogate(method, sizes[sizes > 0], seed).fit(X, codes, sample_weight=weights)


def importances(model: Any, X: np.ndarray, edges: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Return shares for the columns whose coordinates in X lie between the edges."""
    if hasattr(model, "feature_importances_"):
        found = np.add.reduceat(model.feature_importances_, edges[:-1])
    elif hasattr(model, "coef_"):
        found = np.sqrt(np.add.reduceat((model.coef_**2).sum(axis=0) * X.var(axis=0), edges[:-1]))
    else:
        found = _by_permutation(
            model,
            X[
                random.permutation(len(X))[
                    : max(min(_PERMUTED_ROWS, _PERMUTED_VALUES // X.shape[1] ** 2), 50)
                ]
            ],
            edges,
        )
    return found / (found.sum() or 1)


def _by_permutation(model: Any, X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return how far the probabilities move when a column goes to other rows. X is in random order."""
    before, found = model.predict_proba(X), list[float]()
    for first in range(0, len(edges) - 1, 64):
        spans = list(zip(edges[first : first + 64], edges[first + 1 :], strict=False))
        mixed = np.tile(X, (len(spans), 1, 1))
        for copy, (begin, end) in zip(mixed, spans, strict=True):
            copy[:, begin:end] = np.roll(X[:, begin:end], 1, axis=0)
        after = model.predict_proba(mixed.reshape(-1, X.shape[1])).reshape(len(spans), *before.shape)
        found += np.abs(after - before).mean(axis=(1, 2)).tolist()
    return np.array(found)
