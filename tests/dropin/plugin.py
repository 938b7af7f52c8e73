"""A pytest plugin that points scikit-learn's installed tests at gpuclust, and keeps the score."""

import importlib
import sys
from collections import Counter
from pathlib import Path

import pytest

import gpuclust

from .left_out import reason_to_leave_out

# For each package whose names are swapped: where ours are, and its test modules.
SUITES = {
    "sklearn.cluster": (
        gpuclust,
        ["k_means", "dbscan", "hdbscan", "optics", "mean_shift", "hierarchical", "spectral"],
    ),
    "sklearn.mixture": (gpuclust, ["gaussian_mixture", "mixture"]),
    "sklearn.metrics.cluster": (gpuclust.metrics, ["supervised", "unsupervised", "common"]),
}
REQUIRED_SHARE = 0.9
_OUR_CODE = str(Path(gpuclust.__file__).parent)


def modules_to_run():
    """Return the package that each test file is about, by the file's path."""
    return {
        Path(importlib.import_module(package).__file__).parent / "tests" / f"test_{name}.py": package
        for package, (_, names) in SUITES.items()
        for name in names
    }


class DropIn:
    def __init__(self):
        self.packages = modules_to_run()
        self.reached = False
        self.passed, self.failed, self.left_out, self.uncounted = [], [], Counter(), Counter()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        """Swap only the package under test, and only while the test module imports from it.

        Were the scores swapped everywhere, a test of scikit-learn's own code would count as ours
        for judging its labels with our Rand index.
        """
        with pytest.MonkeyPatch.context() as patch:
            if name := self.packages.get(collector.path):
                theirs, ours = importlib.import_module(name), SUITES[name][0]
                for public in set(theirs.__all__) & set(ours.__all__):
                    patch.setattr(theirs, public, getattr(ours, public))
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        self.reached = False
        sys.setprofile(self._watch)
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    def _watch(self, frame, event, argument):
        if frame.f_code.co_filename.startswith(_OUR_CODE):
            self.reached = True
            sys.setprofile(None)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        reason = self.reached and reason_to_leave_out(item.originalname, call.excinfo and call.excinfo.value)
        if report.skipped:
            self.uncounted["skipped by scikit-learn"] += 1
        elif call.when == "call" and reason:
            self.left_out[reason] += 1
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, reason)
        elif report.failed:  # even before reaching our code: a signature that differs is never entered
            self.failed.append(item.name)
        elif call.when == "call" and self.reached:
            self.passed.append(item.name)
        elif call.when == "call":
            self.uncounted["never reach gpuclust"] += 1
        return report

    @property
    def share(self):
        return len(self.passed) / max(len(self.passed) + len(self.failed), 1)

    def summary(self):
        lines = [f"{count:5} not counted: {why}" for why, count in self.uncounted.most_common()]
        lines += [f"{count:5} left out: {why}" for why, count in self.left_out.most_common()]
        lines.append(
            f"{len(self.passed)} passed, {len(self.failed)} failed, {self.left_out.total()} left out: "
            f"{self.share:.1%} pass, and {REQUIRED_SHARE:.0%} must"
        )
        return "\n".join(lines)
