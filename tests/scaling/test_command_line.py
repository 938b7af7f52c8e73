import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gpuclust.cli.main import main
from gpuclust.metrics import adjusted_rand_score
from tests.scaling.conftest import TRUTH, X

TABLE = pd.DataFrame(X).add_prefix("x").assign(side=np.where(TRUTH % 2, "left", "right"))


@pytest.fixture
def run(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    for i, rows in enumerate(np.split(np.arange(1000), [0, 100, 700])):
        TABLE.iloc[rows].to_parquet(f"parts/part-{i * 4}.parquet", index=False)

    def call(*words, code=0):
        assert main([*words, "--scheduler", client.scheduler.address, "--json"]) == code, (
            capsys.readouterr().err
        )
        return capsys.readouterr().err if code else json.loads(capsys.readouterr().out)

    call.address = client.scheduler.address
    return call


@pytest.mark.parametrize("method", ["kmeans", "gmm"])
def test_a_table_larger_than_its_sample(run, method, monkeypatch):
    monkeypatch.setattr("gpuclust.analysis.workers._MOST_SAMPLED", 300)
    found = run(
        "fit",
        "parts",
        "-m",
        method,
        "-k",
        "4",
        "-o",
        "out.parquet",
        "--model",
        "model",
        "--report",
        "page.html",
    )
    out = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(out[TABLE.columns], TABLE)
    assert adjusted_rand_score(out["cluster"], TRUTH) > 0.95
    assert list(found["sizes"].values()) == np.bincount(out["cluster"]).tolist()
    assert ("confidence" in out) == (method == "gmm")
    assert "sample of 300 rows" in found["notes"][0]
    run("predict", "model", "parts", "-o", "again.npy")
    assert_array_equal(np.load("again.npy"), out["cluster"])
    assert ".parquet or .npy" in run("fit", "parts", "-o", "out.csv", code=2)


def test_small_inputs_give_the_local_result(run):
    TABLE.to_csv("table.csv", index=False)
    assert main(["fit", "parts", "-o", "local.npy"]) == 0
    for name in ("parts", "table.csv"):
        assert main(["fit", name, "-o", "out.csv", "--scheduler", run.address]) == 0
        assert_array_equal(pd.read_csv("out.csv")["cluster"], np.load("local.npy"))


def test_other_methods_are_refused(run):
    assert "kmeans, minibatch" in run("fit", "parts", "-m", "ward", code=2)
