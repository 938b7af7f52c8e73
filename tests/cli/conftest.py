import json

import numpy as np
import pandas as pd
import pytest

from gpuclust.cli.main import main
from tests.reference.inputs import groups


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Run a command that must succeed, and return its JSON."""

    def call(*words):
        code = main([*map(str, words), "--json"])
        out, err = capsys.readouterr()
        assert code == 0, err
        return json.loads(out)

    return call


@pytest.fixture
def customers(rng):
    """Three groups in columns of unlike units, with blanks and the usual clutter, saved as customers.csv."""
    X, truth = groups(rng, [[0, 0], [9, 0], [4, 9]], 50, 1.0)
    table = pd.DataFrame(
        {
            "customer": [f"{number:05}" for number in range(150)],
            "income": (X[:, 0] * 4000 + 30_000).round(),
            "age": np.where(np.arange(150) == 7, np.nan, (X[:, 1] * 3 + 30).round(1)),
            "plan": np.array(["basic", "plus", "family"])[truth],
            "country": "NO",
            "remark": [f"called on day {day} about it" for day in range(150)],
            "segment": truth,
        }
    )
    table.to_csv("customers.csv", index=False, na_rep="NA")
    return table
