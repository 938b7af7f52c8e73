"""The classifiers' ``fit`` and ``predict`` beside scikit-learn's, and explaining a million rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import discriminant_analysis, neighbors

import gpuclust

from ..inputs import load, mixed_table
from ..race import OURS, Field, Job
from .on_gpu import gpu_rows, waited

_OPTIONS: dict[str, dict[str, Any]] = {
    "LinearDiscriminantAnalysis": {},
    "QuadraticDiscriminantAnalysis": {"reg_param": 0.01},
    "KNeighborsClassifier": {},
}


def _fit_and_predict(model: Any, X: Any, y: np.ndarray) -> Any:
    half = len(X) // 2
    return model.fit(X[:half], y[:half]).predict(X[half:])


def _field(name: str, data: str, dtype: str) -> Field:
    X = load(data, dtype)
    X = X[np.random.default_rng(0).permutation(len(X))[:100_000]]
    y = gpuclust.KMeans(
        3 if len(X) < 1000 else 4 if X.shape[1] > 100 else 10, random_state=0, device="cpu"
    ).fit_predict(X)
    y = (X[:, 0] > 0) + 2 * (X[:, 1] > 0) if data == "tokens" else y  # k-means leaves single rows there
    theirs = getattr(neighbors if name.startswith("K") else discriminant_analysis, name)
    models = {
        OURS: getattr(gpuclust, name)(**_OPTIONS[name], device="cpu"),
        "scikit-learn": theirs(**_OPTIONS[name]),
    }
    calls = {who: partial(_fit_and_predict, model, X, y) for who, model in models.items()}
    return Field(calls, lambda found: float((found == y[len(X) // 2 :]).mean()), "accuracy")


def _explanation(method: str) -> Field:
    table = mixed_table(1_000_000)
    labels = gpuclust.KMeans(8, random_state=0).fit_predict(table.iloc[:, :6].fillna(0))
    return Field(
        {OURS: partial(gpuclust.explain, table, labels, method, 0)}, lambda found: found.accuracy, "accuracy"
    )


def jobs() -> list[Job]:
    return [
        *(
            Job(f"{name}, {data} {dtype}", partial(_field, name, data, dtype), 1 if "200" in data else 2)
            for name in _OPTIONS
            for data in ("normal 200x5", "cities", "flights", "letters", "tokens", "fashion")
            for dtype in ("f4", "f8")
        ),
        *(
            Job(f"explain, {method}, 1M mixed rows", partial(_explanation, method), seconds_goal=10)
            for method in ("tree", "forest", "boosting", "logistic")
        ),
    ]


def _on_card(name: str) -> Field:
    X = gpu_rows("blobs", 1_000_000, 32)[1]
    return Field(
        {
            OURS: waited(
                partial(_fit_and_predict, getattr(gpuclust, name)(**_OPTIONS[name]), X, np.arange(len(X)) % 4)
            )
        }
    )


def gpu_jobs() -> list[Job]:
    return [Job(f"{name}, 1M x 32", partial(_on_card, name)) for name in _OPTIONS]
