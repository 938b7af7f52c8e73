"""Fitted models that hold every kind of value, each with rows to predict.

``python -m tests.saving.models FOLDER`` writes them and their labels, as a new format version's fixtures.
"""

import datetime
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpuclust
from gpuclust.analysis.features import Feature, Features
from gpuclust.analysis.model import TableModel
from gpuclust.analysis.source import FrameSource

_ROWS = np.arange(24)
X = np.column_stack([_ROWS % 3 * 6 + _ROWS * 7 % 11 / 10, 1 + _ROWS * 5 % 7 / 10])
TABLE = pd.DataFrame(
    {
        "x": np.where(_ROWS == 4, np.nan, X[:, 0]),
        "kind": np.array(["a", "b", None], object)[_ROWS % 3],
        "size": pd.Categorical.from_codes(_ROWS % 3, ["s", "m", "l"], ordered=True),
        "day": [datetime.date(2020, 1, 1 + row % 3) for row in range(24)],
        "at": pd.to_datetime(_ROWS % 3, unit="h"),
    }
)
_ESTIMATORS = {
    "kmeans": (gpuclust.KMeans(3, init=X[:3], n_init=1), X),
    "minibatch": (gpuclust.MiniBatchKMeans(3, random_state=np.random.RandomState(0)), X.astype(np.float32)),
    "mixture": (gpuclust.GaussianMixture(3, random_state=0), pd.DataFrame(X, columns=["u", "v"])),
    "fuzzy": (gpuclust.FuzzyCMeans(3, random_state=0), X),
    "dbscan": (gpuclust.DBSCAN(0.2, metric=gpuclust.metrics.Gower({"kind": "nominal"}, {"x": 2})), TABLE),
    "hdbscan": (gpuclust.HDBSCAN(metric="manhattan", store_centers="both"), X),
    "optics": (gpuclust.OPTICS(metric="circular", metric_params={"period": 30}), X),
    "meanshift": (gpuclust.MeanShift(bandwidth=2), X),
    "ward": (gpuclust.AgglomerativeClustering(3), X),
    "kmedoids": (gpuclust.KMedoids(3, metric="mahalanobis"), X),
    "spectral": (gpuclust.SpectralClustering(3, affinity="nearest_neighbors", n_neighbors=6), X),
    "linear": (gpuclust.LinearDiscriminantAnalysis(), X),
    "quadratic": (gpuclust.QuadraticDiscriminantAnalysis(store_covariance=True), X),
    "neighbors": (gpuclust.KNeighborsClassifier(3, metric="gower"), TABLE),
    "pipeline": (make_pipeline(StandardScaler(), PCA(2), gpuclust.KMeans(3, random_state=0)), X),
}
NAMES = [*_ESTIMATORS, "table"]


def rows_of(name):
    return TABLE if name == "table" else _ESTIMATORS[name][1]


def fitted(name):
    if name != "table":
        return clone(_ESTIMATORS[name][0]).fit(rows_of(name), _ROWS % 3)
    columns = {name: FrameSource(TABLE).column(name) for name in ("x", "kind")}
    features = Features([Feature.of(name, column, "auto") for name, column in columns.items()], "matrix")
    return TableModel(features, gpuclust.KMeans(3, random_state=0).fit(features.encode(columns)[0]))


if __name__ == "__main__":
    folder, models = Path(sys.argv[1]), {name: fitted(name) for name in NAMES}
    folder.mkdir()
    for name, model in models.items():
        gpuclust.save(model, folder / f"{name}.gpuclust")
    labels = {name: model.predict(rows_of(name)).tolist() for name, model in models.items()}
    (folder / "labels.json").write_text(json.dumps(labels))
