"""From a CSV file to a labelled one, in a new process, beside pandas with scikit-learn."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from ..inputs import load
from ..race import OURS, Field, Job

_PEER = """
import pandas, sklearn.cluster, sklearn.preprocessing
table = pandas.read_csv("in.csv")
X = sklearn.preprocessing.StandardScaler().fit_transform(table)
table.assign(cluster=sklearn.cluster.KMeans(8, random_state=0).fit_predict(X)).to_csv("out.csv", index=False)
"""


def _python(folder: tempfile.TemporaryDirectory[str], *words: str) -> None:
    code = f"import os, sys; os.chdir({folder.name!r}); {words[0]}"
    subprocess.run([sys.executable, "-c", code, *words[1:]], check=True, capture_output=True, timeout=300)


def _field(n: int, options: str, peer: bool = False) -> Field:
    folder = tempfile.TemporaryDirectory()
    pd.DataFrame(load(f"blobs {n}x10")).add_prefix("x").to_csv(Path(folder.name, "in.csv"), index=False)
    start = f"sys.path.insert(0, {str(Path(__file__).parents[2])!r}); import gpuclust.__main__"
    ours = {OURS: partial(_python, folder, start, *options.split())}
    return Field(
        ours | ({"pandas and scikit-learn": partial(_python, folder, _PEER.strip())} if peer else {})
    )


def jobs() -> list[Job]:
    return [
        Job("command line, --help", partial(_field, 10, "--help"), seconds_goal=0.3),
        Job("command line, 200 rows, k given", partial(_field, 200, "fit in.csv -k 8 -o out.csv", True)),
        Job(
            "command line, 1M x 10, k given",
            partial(_field, 1_000_000, "fit in.csv -k 8 -o out.csv", True),
            3,
        ),
        Job(
            "command line, 1M x 10, defaults and a report",
            partial(_field, 1_000_000, "fit in.csv -o out.csv --report page.html"),
            seconds_goal=30,
        ),
    ]
