"""Tests that take ``device`` run on the CPU and on CUDA: a real GPU if there is one, else the emulator."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from gpuclust.engine import devices
from tests import emulator

REAL_GPU = devices.count_present_gpus() > 0
if not REAL_GPU:
    emulator.install()
os.environ["GPUCLUST_DEVICE"] = "cpu"
_LACKING = re.compile(
    r"ModuleNotFoundError: (?:No module named '|import of )(pyarrow|matplotlib|jinja2|PIL)\b"
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_report_header():
    return f"cuda: {'a real GPU' if REAL_GPU else 'emulated'}"


class _SkipIfLacking:
    """A GPU host may lack the packages for files and figures. Their tests skip there, but not in CI."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        report = yield
        lacking = report.failed and _LACKING.search(str(report.longrepr))
        if lacking and not os.environ.get("CI"):
            report.outcome, report.longrepr = "skipped", (str(collector.path), 0, f"needs {lacking[1]}")
        return report


def pytest_configure(config):
    # A hook of this file would not be called for a folder whose own conftest.py fails.
    config.pluginmanager.register(_SkipIfLacking())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        device = getattr(getattr(item, "callspec", None), "params", {}).get("device")
        in_cuda_folder = item.path.parent.name == "cuda"
        if (
            device == "cuda"
            or "cuda" in item.fixturenames
            or in_cuda_folder
            or item.get_closest_marker("gpu")
        ):
            item.add_marker("cuda")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not REAL_GPU:
        pytest.skip("needs a real GPU")


@pytest.fixture
def cuda(monkeypatch):
    if not REAL_GPU and not shutil.which("g++"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the CUDA emulator needs g++")
    monkeypatch.setenv("GPUCLUST_DEVICE", "cuda")
    return devices.cuda(0)


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """The engine's device, which is also what ``device="auto"`` means during the test."""
    return devices.cpu() if request.param == "cpu" else request.getfixturevalue("cuda")


@pytest.fixture
def sized(device):
    """Pick the full size of an input, or a small one for the emulator."""
    return lambda full, emulated: full if REAL_GPU or device.name == "cpu" else emulated


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def public_data():
    """The folder of public data sets."""
    folder = os.environ.get("GPUCLUST_DATA")
    if not folder:
        pytest.skip("set GPUCLUST_DATA to the folder of public data")
    return Path(folder)
