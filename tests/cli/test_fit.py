import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import gpuclust
from gpuclust.analysis import fitting
from gpuclust.analysis.catalogue import METHODS
from gpuclust.cli.main import main
from tests.processes import ROOT
from tests.reference.inputs import groups, same_partition
from tests.test_estimators import ESTIMATORS

FIT = "fit", "customers.csv", "--truth", "segment"


def test_the_defaults_explain_themselves_and_predict_repeats_them(device, customers, run):
    found = run(*FIT, "-o", "out.csv", "--model", "model")
    assert (found["method"], found["n_clusters"], found["device"]) == ("kmeans", 3, device.name)
    assert found["scaling"] == {"standardised": ["income", "age"], "categories": ["plan"]}
    assert found["left_out"] == {
        "customer": "an identifier", "country": "constant", "remark": "free text",
        "segment": "the true classes",
    }  # fmt: skip
    assert found["scores"]["adjusted_rand"] == 1
    lines = Path("out.csv").read_text().splitlines()
    assert [line.rpartition(",")[0] for line in lines] == Path("customers.csv").read_text().splitlines()
    run("predict", "model", "customers.csv", "-o", "again.csv")
    assert Path("again.csv").read_text().splitlines() == lines
    assert_array_equal(
        gpuclust.load("model").predict(customers[::-1]), pd.read_csv("out.csv")["cluster"][::-1]
    )


def test_the_summary_gives_original_units(customers, capsys):
    assert main(list(FIT)) == 0
    out, err = capsys.readouterr()
    richest = customers["income"][customers["segment"] == 1].mean()
    assert re.search(rf"Cluster \d  50 rows \(33%\): .*high income \({richest:,.0f}; overall", out)
    assert "Blanks    in 1 of the rows" in out
    assert err == ""


@pytest.mark.parametrize("method", METHODS)
def test_every_method_with_its_defaults(method, customers, run):
    found = run(*FIT, "--method", method, "-o", "out.csv", "--model", "model", "--report", "page.html")
    assert found["scores"]["adjusted_rand"] > 0.9
    assert ("confidence" in pd.read_csv("out.csv")) == (method in ("gmm", "fuzzy", "hdbscan"))
    assert Path("page.html").read_text().count("data:image/png") >= 3
    assert run("predict", "model", "customers.csv", "-o", "again.npy")["n_rows"] == 150
    assert (np.load("again.npy") == pd.read_csv("out.csv")["cluster"]).mean() > 0.8


def test_every_clusterer_has_a_method():
    assert {method.estimator for method in METHODS.values()} == {
        type(each).__name__ for each in ESTIMATORS if hasattr(each, "fit_predict")
    }


@pytest.mark.parametrize(
    ("options", "method"),
    [
        (["--metric", "gower"], "kmedoids"),
        (["--metric", "manhattan", "-k", "3"], "kmedoids"),
        (["--eps", "0.9", "--columns", "income,age", "plan"], "dbscan"),
        (["--min-cluster-size", "20", "--metric", "gower"], "hdbscan"),
        (["-m", "Gaussian-Mixture", "-p", "covariance_type=diag", "-p", "n_components=3"], "gmm"),
        (["-m", "agglomerative", "-p", "linkage=average", "-p", "distance_threshold=1.8"], "ward"),
    ],
)
def test_options_reach_the_estimator(options, method, customers, run):
    found = run(*FIT, *options, "--model", "model", "--report", "page.html")
    assert (found["method"], found["n_clusters"]) == (method, 3)
    assert run("predict", "model", "customers.csv", "-o", "out.csv")["sizes"] == found["sizes"]


def test_new_rows_may_have_new_categories_and_another_order(customers, run):
    run(*FIT, "--model", "model", "-o", "first.npy")
    customers.assign(plan="2")[["plan", "age", "income"]][:6].to_parquet("new.parquet")
    run("predict", "model", "new.parquet", "-o", "new.npy")
    assert_array_equal(np.load("new.npy"), np.load("first.npy")[:6])


def test_an_earlier_result_is_neither_used_nor_overwritten(customers, run):
    run(*FIT, "-o", "once.csv")
    assert run("fit", "once.csv", "-k", "2", "-o", "twice.csv")["left_out"]["cluster"] == "an earlier result"
    assert pd.read_csv("twice.csv").iloc[:, -2:].nunique().tolist() == [3, 2]


def test_noise_gets_its_best_k_and_a_caution(rng, run):
    np.save("noise.npy", rng.random((400, 3)))
    found = run("fit", "noise.npy", "--report", "page.html")
    assert found["n_clusters"] >= 2
    assert found["has_structure"] is False
    assert "no clear clusters" in Path("page.html").read_text()


def test_many_clusters_and_many_rows(rng, run, monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_ROWS_FOR_RESTARTS", 5000)
    monkeypatch.setitem(METHODS, "kmeans", METHODS["kmeans"]._replace(most_swept=800))
    X, truth = groups(rng, 15 * np.indices((4, 4)).reshape(2, -1).T, 400, 1.0)
    np.save("grid.npy", X)
    assert "sample of 800 rows" in " ".join(run("fit", "grid.npy", "-o", "labels.npy")["reasons"])
    assert same_partition(np.load("labels.npy"), truth)


def test_places_take_degrees_and_metres(rng, run):
    places = groups(rng, [[60, 179.999], [60.02, 179.999]], 30, 0.001)[0]
    table = pd.DataFrame({"y": [*places[:, 0], np.nan], "x": [*((places[:, 1] + 180) % 360 - 180), 5]})
    table.to_csv("places.csv", index=False)
    fit = "fit", "places.csv", "--lat", "y", "--lon", "x"
    found = run(*fit, "--eps", "500", "--model", "model", "--report", "page.html")
    assert (found["sizes"], found["parameters"]["eps"]) == ({"-1": 1, "0": 30, "1": 30}, pytest.approx(500))
    assert run("predict", "model", "places.csv", "-o", "out.csv")["sizes"] == found["sizes"]
    assert run(*fit, "--eps", "2500")["n_clusters"] == 1
    assert run(*fit, "-k", "2")["sizes"] == found["sizes"]
    assert 50 < run(*fit)["parameters"]["eps"] < 500


def test_embeddings_are_used_alone(rng, run):
    X, truth = groups(rng, 9 * np.eye(3, 32), 30, 1.0)
    pd.DataFrame({"length": rng.random(90), "vector": list(X.astype("f4"))}).to_parquet("texts.parquet")
    assert run("fit", "texts.parquet", "-o", "out.parquet", "--report", "page.html")["columns"] == ["vector"]
    assert same_partition(pd.read_parquet("out.parquet")["cluster"], truth)


def test_an_image_comes_back_segmented(rng, run):
    picture = np.array([[200, 30, 30], [20, 20, 220]])[np.arange(30)[:, None] // 15 * np.ones(20, int)]
    Image.fromarray((picture + rng.integers(-9, 10, picture.shape)).astype(np.uint8)).save("flag.png")
    run("fit", "flag.png", "-o", "out.png", "--report", "page.html")
    assert np.abs(np.asarray(Image.open("out.png")) - picture).max() <= 1


def test_text_stays_text_in_the_report(customers, run):
    attack = "<script>$\\frac{$</script>"
    customers.replace("plus", attack).rename(columns={"age": f"{attack}age"}).to_csv(
        "customers.csv", index=False
    )
    run("fit", "customers.csv", "--exclude", "segment", "--truth", "plan", "--report", "page.html")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page
    assert not re.search(r"<script|(src|href)=\"(?!data:)", page)


def test_a_model_from_python_predicts_a_file(customers, run):
    model = gpuclust.KMedoids(3, metric="gower").fit(customers[["age", "plan"]])
    gpuclust.save(model, "model")
    run("predict", "model", "customers.csv", "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), model.labels_)


def test_score_repeats_the_fits_scores(customers, run):
    scores = run(*FIT, "--eps", "0.25", "-o", "out.csv")["scores"]
    assert scores["noise"] > 0
    assert run("score", "out.csv", "--labels", "cluster", "--truth", "segment")["scores"] == pytest.approx(
        scores
    )


def test_the_demo_finds_the_gentoo_penguins(run):
    run("fit", ROOT / "examples/penguins.csv", "--truth", "species", "-o", "out.csv")
    birds = pd.read_csv("out.csv").dropna(subset="body_mass_g")
    assert not set(birds["cluster"][birds["species"] == "Gentoo"]) & set(
        birds["cluster"][birds["species"] != "Gentoo"]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--columns", "incom"], "Did you mean 'income'"),
        (["--columns", "segment"], "both used and the true classes"),
        (["--exclude", "income,age,plan"], "No column is left"),
        (["-m", "birch"], "no method 'birch'"),
        (["-m", "dbscan", "-k", "3"], "leave out -k"),
        (["-m", "gmm", "--metric", "gower"], "kmedoids"),
        (["--metric", "furlongs"], "'metric' parameter"),
        (["-p", "colour=1"], "no parameter 'colour'"),
        (["-p", "max_iter=lots"], "'max_iter' parameter"),
        (["-k", "151"], "more clusters than the 150 rows"),
        (["--lat", "income", "--lon", "age"], "swapped"),
        (["--lat", "age"], "go together"),
        (["--device", "gpu"], "cuda:N"),
        (["-o", "customers.csv"], "same file"),
        (["-o", "missing/out.csv"], "does not exist"),
        (["-o", "out.csv", "--report", "out.csv"], "same name"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(options, message, customers, capsys, tmp_path):
    assert main([*FIT, *options]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, [path.name for path in tmp_path.iterdir()]) == ("", ["customers.csv"])
