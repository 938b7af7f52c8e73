import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpuclust import KMeans
from gpuclust.cli.main import main
from gpuclust.engine.cpu import nearest

X = np.random.default_rng(0).integers(5, 99, (60, 3))
LINES = [",".join(map(str, row)) for row in X]
FILES = {
    "rows.npy": lambda path: np.save(path, X),
    "named.npz": lambda path: np.savez(path, y=X[:, 0], X=X),
    "only.npz": lambda path: np.savez_compressed(path, X),
    "header.csv": lambda path: path.write_text("\n".join(["a,b,2020", *LINES])),
    "bare.csv": lambda path: path.write_text("\n".join(LINES)),
    "windows.CSV": lambda path: path.write_bytes("\r\n".join([*LINES, "", ""]).encode("utf-8-sig")),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", FILES)
def test_fit_writes_the_librarys_labels(device, name, tmp_path, capsys):
    FILES[name](tmp_path / name)
    assert main(["fit", name, "-k", "4", "-o", "labels.npy"]) == 0
    assert_array_equal(np.load("labels.npy"), KMeans(4, random_state=0).fit(X).labels_)
    assert f"60 rows x 3 columns, k-means on {device.name}" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == {name, "labels.npy"}


@pytest.mark.parametrize(("option", "labels"), [("--header", 2), ("--no-header", 3)])
def test_the_option_settles_a_first_line_of_column_numbers(option, labels, tmp_path):
    (tmp_path / "a.csv").write_text("0,1\n5,6\n7,8\n")
    assert main(["fit", "a.csv", "-k", "1", option, "-o", "out.csv"]) == 0
    assert (tmp_path / "out.csv").read_text() == "cluster\n" + "0\n" * labels


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "x,y\n1,2\n3,oops\n", [], "column 'y' holds 'oops' in row 1"),
        ("a.csv", "x;y\n1;2\n3;4\n", [], "separated by commas"),
        ("a.csv", "x,y\n1,2\n3,\n", [], "NaN at row 1, column 1"),
        ("a.csv", "x,y\n1,2,3\n4,5,6\n", [], "Expected 2 fields in line 2"),
        ("a.csv", ",x\n0,2\n1,5\n", [], "saved index"),
        ("a.csv", "0,1\n5,6\n7,8\n", [], "--header or --no-header"),
        ("a.csv", "", [], "No columns"),
        ("a.csv", "x\n4\n", [], "n_samples=1 should be >= n_clusters=2"),
        ("a.csv", "x\n4\n5\n", ["-o", "a.csv"], "is the input file"),
        ("a.csv", "x\n4\n5\n", ["-o", "missing/b.npy"], "does not exist"),
        ("a.csv", "x\n4\n5\n", ["--device", "gpu"], "'device' parameter"),
        ("a.npy", "text", [], "not a NumPy file"),
        ("a.npz", "PK\x03\x04 cut short", [], "not a zip file"),
        ("a.json", "[]", [], "expected a .npy, .npz or .csv"),
    ],
)
def test_a_mistake_gets_a_message(name, content, options, message, tmp_path, capsys):
    (tmp_path / name).write_text(content)
    assert main(["fit", name, "-k", "2", *options]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / name).read_text() == content


def test_an_archive_of_several_unnamed_arrays_is_ambiguous(capsys):
    np.savez("a.npz", first=X, second=X)
    assert main(["fit", "a.npz", "-k", "2"]) == 2
    assert "['first', 'second']" in capsys.readouterr().err


def test_info_lists_both_devices(cuda, capsys):
    assert main(["info"]) == 0
    assert {"cpu", "cuda"} <= {line.partition(":")[0] for line in capsys.readouterr().out.splitlines()}


def test_check_passes(device, capsys):
    assert main(["check"]) == 0
    assert capsys.readouterr().out.endswith(" passed, 0 failed\n")


def test_check_notices_a_wrong_kernel(monkeypatch, capsys):
    monkeypatch.setattr(nearest, "nearest", lambda points, *_: np.zeros(len(points.X), np.int32))
    assert main(["check"]) == 1
    assert "FAILED nearest" in capsys.readouterr().out
