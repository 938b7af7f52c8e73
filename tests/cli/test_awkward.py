"""Tables and requests at the edges of what the commands expect."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import gpuclust
from gpuclust.analysis import request
from gpuclust.cli.main import main
from tests.reference.inputs import groups, same_partition


@pytest.fixture
def say(capsys):
    """Run a command, and return its exit code and what it wrote to stderr."""
    return lambda line: (main(line.split()), capsys.readouterr().err)


@pytest.fixture
def blobs(rng):
    X, truth = groups(rng, [[0, 0], [9, 0], [4, 9]], 20, 0.5)
    pd.DataFrame(X, columns=["a", "b"]).assign(group=truth).to_csv("blobs.csv", index=False)
    return X, truth


def test_a_name_counts_only_with_values_that_suit_it(rng, run):
    order = rng.permutation(60)
    used = {
        "body_mass_index": rng.normal(25, 3, 60), "Heat Index": 70 + order % 30, "key": order % 12,
        "has_phone": order % 2, "amount paid": order * 7, "year": order % 4, "day": order * 5,
        "sales to date": 20_000 + order * 9,
    }  # fmt: skip
    identifiers = dict.fromkeys(
        ["CUSTOMERID", "userid", "Customer", "SKU", "index", "Kundennummer"], order * 7
    )
    dates = {"order_date": 20240101 + order % 28, "month": order % 12 + 1}
    pd.DataFrame(used | identifiers | dates).to_csv("in.csv", index=False)
    assert run("fit", "in.csv", "-k", 2)["columns"] == list(used)


@pytest.mark.parametrize("metric", ["euclidean", "gower", "cosine"])
def test_eps_is_chosen_among_duplicates(metric, run):
    pd.DataFrame({"plan": list("abc") * 20, "seats": [1, 5, 9] * 20}).to_csv("in.csv", index=False)
    found = run("fit", "in.csv", "-m", "dbscan", "--metric", metric, "-o", "out.npy", "--report", "page.html")
    assert "repeat" in found["reasons"][0]
    assert same_partition(np.load("out.npy"), np.arange(60) % 3)


def test_a_total_changes_nothing_in_any_command(blobs, run):
    clean = run("fit", "blobs.csv", "--truth", "group")
    table = pd.read_csv("blobs.csv")
    pd.concat([table, table[["a", "b"]].sum().to_frame().T]).to_csv("in.csv", index=False)
    found = run("fit", "in.csv", "--truth", "group", "-o", "out.csv", "--model", "model")
    assert found["scores"] == pytest.approx(clean["scores"])
    assert pd.read_csv("out.csv")["cluster"].isna().tolist() == [False] * 60 + [True]
    assert "line 62" in run("predict", "model", "in.csv", "-o", "again.csv")["notes"][0]
    assert pd.read_csv("again.csv").equals(pd.read_csv("out.csv"))
    scored = run("score", "out.csv", "--labels", "cluster", "--truth", "group")
    assert scored["scores"] == pytest.approx(clean["scores"])


def test_k_stops_at_the_number_of_different_rows(say):
    pd.DataFrame({"plan": list("abc") * 20}).to_csv("in.csv", index=False)
    assert say("fit in.csv -o out.npy") == (0, "")
    assert same_partition(np.load("out.npy"), np.arange(60) % 3)


@pytest.mark.parametrize(("rows", "message"), [(np.ones((9, 2)), "all equal"), (np.eye(2), "just two rows")])
def test_no_k_to_choose(rows, message, say):
    np.save("in.npy", rows)
    code, err = say("fit in.npy")
    assert (code, err.count("\n")) == (2, 1)
    assert message in err


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit, blobs, say):
    pd.DataFrame(blobs[0] * unit, columns=["a", "b"]).to_csv("in.csv", index=False)
    assert say("fit in.csv -o out.npy") == (0, "")
    assert same_partition(np.load("out.npy"), blobs[1])


@pytest.mark.parametrize("options", ["--metric precomputed", "-m spectral -k 3 -p affinity=precomputed"])
def test_a_matrix_may_name_its_rows(options, blobs, run):
    distances, names = cdist(blobs[0], blobs[0]), [f"site {i}" for i in range(60)]
    pd.DataFrame(np.exp(-distances) if "affinity" in options else distances, names, names).to_csv("in.csv")
    run("fit", "in.csv", *options.split(), "-o", "out.npy", "--report", "page.html")
    assert same_partition(np.load("out.npy"), blobs[1])


@pytest.mark.parametrize(
    "command", ["score --labels", "fit -k 3 --truth", "fit -m average -k 3 --truth", "fit --eps 3 --truth"]
)
def test_a_metrics_options_reach_it(command, blobs, run):
    options = "group blobs.csv --scale none --metric minkowski -p p=3"
    expected = gpuclust.metrics.silhouette_score(
        cdist(blobs[0], blobs[0], "minkowski", p=3), blobs[1], metric="precomputed"
    )
    assert run(*command.split(), *options.split())["scores"]["silhouette"] == pytest.approx(expected)


def test_spectral_takes_a_few_rows(run):
    np.save("in.npy", [0, 0.1, 0.3, 9, 9.1, 9.3])
    assert run("fit", "in.npy", "-m", "spectral")["sizes"] == {"0": 3, "1": 3}


def test_hours_of_work_need_force(rng, say, monkeypatch):
    monkeypatch.setattr(request, "_MOST_HOURS", 0)
    np.save("in.npy", rng.random((50, 32)))
    code, err = say("fit in.npy -m hdbscan")
    assert (code, "--force" in err) == (2, True)
    assert say("fit in.npy -m hdbscan --force") == say("fit in.npy -k 2") == (0, "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plan": "PLUS"}, "did not see in 150 of the rows, such as 'PLUS'"),
        ({"age": "2024-01-31"}, "'age' is far from its values"),
        ({"age": None}, "'age' is blank in every row"),
        ({}, ""),
    ],
)
def test_predict_warns_of_a_changed_column(change, message, customers, say):
    say("fit customers.csv -k 3 --model model")
    customers.assign(**change).to_csv("new.csv", index=False)
    code, err = say("predict model new.csv -o out.csv")
    assert (code, message in err, bool(err)) == (0, True, bool(message))


def test_a_python_model_names_the_column_of_text(customers, say):
    gpuclust.save(gpuclust.KMeans(2).fit(np.eye(2)), "model")
    customers[["income", "plan"]].to_csv("new.csv", index=False)
    assert "Column 'plan' must hold numbers" in say("predict model new.csv -o out.csv")[1]


@pytest.mark.parametrize("setting", ["linkage=[1]", "metric_params=3", "p=three", "kinds=x"])
def test_a_parameter_of_the_wrong_type(setting, blobs, say):
    assert say(f"fit blobs.csv -m average --metric minkowski -p {setting}")[0] == 2


@pytest.mark.parametrize(("ticked", "unticked"), [("1", ""), ("x", ""), ("Yes", "No"), ("TRUE", "FALSE")])
def test_flags_in_any_spelling(ticked, unticked, rng, run, say):
    flags = rng.random((40, 6)) < 0.3
    flags[np.arange(40), np.arange(40) % 6] = True
    pd.DataFrame(np.where(flags, ticked, unticked), columns=list("abcdef")).to_csv("in.csv", index=False)
    line = "fit in.csv --metric jaccard -k 3 -o out.npy --model model --report page.html"
    found = run(*line.split())
    expected = gpuclust.metrics.silhouette_score(flags, np.load("out.npy"), metric="jaccard")
    assert found["scores"]["silhouette"] == pytest.approx(expected)
    assert say("predict model in.csv -o again.npy") == (0, "")
    assert np.array_equal(np.load("again.npy"), np.load("out.npy"))


def test_wide_rows_may_all_be_noise(rng, run):
    np.save("in.npy", rng.random((30, 20)))
    assert run("fit", "in.npy", "--eps", 0.01, "--report", "page.html")["sizes"] == {"-1": 30}


def test_json_has_no_infinity(blobs, run):
    assert "eps" not in run("fit", "blobs.csv", "-m", "optics", "--eps", "inf")["parameters"]


def test_a_high_k_short_of_ten_is_tried_further(rng, run):
    rows = groups(rng, [[9 * (i % 3), 9 * (i // 3)] for i in range(9)], 30, 0.05)[0]
    np.save("in.npy", np.vstack([rows, rows + 1.5]))
    assert run("fit", "in.npy")["n_clusters"] == 18
