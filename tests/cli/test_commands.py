import numpy as np

from gpuclust.cli.main import main
from gpuclust.engine.cpu import nearest
from tests.processes import output_of


def test_help_loads_nothing_heavy():
    code = "import sys, gpuclust.cli.main as m; m.parser().format_help(); print('numpy' in sys.modules)"
    assert output_of(code) == "False"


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
