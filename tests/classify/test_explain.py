import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import gpuclust
from gpuclust.cli.main import main
from tests.processes import ROOT

PENGUINS = ROOT / "examples/penguins.csv"


@pytest.fixture
def planted(rng):
    table = pd.DataFrame(
        {
            "noise": rng.random(600),
            "price": 1.7e9 + rng.integers(0, 10, 600) * 1000,
            "id": [f"row{i}" for i in range(600)],
            "town": rng.choice(["Oslo", "Rome", "Lima"], 600),
            "blank": np.where(rng.random(600) < 0.5, np.nan, 1.0),
        }
    )
    return table, np.where(
        table["price"] > 1.7e9 + 6500, "dear", np.where(table["town"] == "Oslo", "north", "other")
    )


@pytest.mark.parametrize("method", ["tree", "forest", "boosting", "logistic"])
def test_planted_rules_are_found(method, planted):
    table, labels = planted
    found = gpuclust.explain(table, labels, method, random_state=0)
    assert min(found.accuracy, found.balanced_accuracy, *found.f1.values()) > 0.95
    assert found.importances.index.tolist() == table.columns.tolist()
    assert found.importances[["price", "town"]].sum() > 0.85
    assert found.importances.sum() == pytest.approx(1)
    assert (found.predict(table[::-1]) == labels[::-1]).mean() > 0.97
    assert (found.left_out, found.sample_size, bool(found.rules)) == (
        {"id": "an identifier"},
        None,
        method == "tree",
    )
    assert found.importances.equals(gpuclust.explain(table, labels, method, random_state=0).importances)


def test_rules_are_short_exact_and_in_original_units(planted):
    rules = gpuclust.explain(*planted, random_state=0).rules
    assert [(rule.label, sorted(rule.conditions), rule.coverage, rule.precision) for rule in rules] == [
        ("dear", ["price > 1700006000"], 1, 1),
        ("north", ["price <= 1700006000", "town is Oslo"], 1, 1),
        ("other", ["price <= 1700006000", "town is not Oslo"], 1, 1),
    ]


def test_the_penguins():
    birds = pd.read_csv(PENGUINS)
    found = gpuclust.explain(birds.drop(columns="species"), birds["species"], random_state=0)
    best = {label: next(rule for rule in found.rules if rule.label == label) for label in found.f1}
    assert "flipper_length_mm > 206" in best["Gentoo"].conditions
    assert any(text.startswith("bill_length_mm <= 4") for text in best["Adelie"].conditions)
    assert any(text.startswith("bill_length_mm > 4") for text in best["Chinstrap"].conditions)
    gentoos = birds.query(
        best["Gentoo"]
        .text.replace("island is Biscoe", "island == 'Biscoe'")
        .replace("island is not Dream", "island != 'Dream'")
    )
    assert best["Gentoo"].precision == pytest.approx((gentoos["species"] == "Gentoo").mean())
    assert min(min(rule.coverage, rule.precision) for rule in best.values()) > 0.8


def test_random_labels_are_not_explained(rng):
    found = gpuclust.explain(rng.random((600, 4)), rng.integers(0, 2, 600), "forest", 0)
    assert found.accuracy == pytest.approx(0.5, abs=0.08)


def test_a_sample_keeps_a_rare_class_and_says_so(rng):
    X = rng.random((50_000, 3))
    X[:40, 2] += 5
    labels = np.where(X[:, 2] > 2, -1, X[:, 0] > 0.5)
    found = gpuclust.explain(X, labels, random_state=0, sample_size=1000)
    assert found.f1[-1] == 1
    assert f"stratified sample of {found.sample_size:,} rows" in str(found)
    assert_array_equal(found.predict(X[:40]), -1)


@pytest.mark.parametrize(
    ("labels", "message"), [([0] * 6, "1 different"), (range(6), "6 different"), ([0, 1], "inconsistent")]
)
def test_mistakes_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        gpuclust.explain(np.eye(6), labels)


def test_the_command_and_the_report(tmp_path, capsys):
    assert main(["explain", str(PENGUINS), "--labels", "sex", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["n_rows"], list(found["f1"])) == (333, ["female", "male"])
    assert main(["explain", str(PENGUINS), "--labels", "species"]) == 0
    assert "flipper_length_mm > 206" in capsys.readouterr().out
    assert main(["fit", str(PENGUINS), "--exclude", "species", "--report", str(tmp_path / "page.html")]) == 0
    page = (tmp_path / "page.html").read_text()
    assert "The columns that matter" in page
    assert "Rule:</b> flipper_length_mm &gt; 206" in page


@pytest.mark.parametrize("command", ["explain", "score"])
def test_a_measurement_is_refused_as_labels(command, capsys):
    assert main([command, str(PENGUINS), "--labels", "bill_length_mm"]) != 0
    assert "164 different decimal numbers" in capsys.readouterr().err
