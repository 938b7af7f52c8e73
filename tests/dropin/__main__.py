"""Run scikit-learn's installed clustering tests on gpuclust. Arguments go to pytest."""

import os
import sys
from pathlib import Path

import pytest
import sklearn

from .plugin import REQUIRED_SHARE, DropIn


def main(arguments):
    os.environ["GPUCLUST_DEVICE"] = "cpu"
    plugin, root = DropIn(), Path(sklearn.__file__).parent
    options = ["-q", "--tb=no", "--disable-warnings", "-p", "no:cacheprovider", "-p", "no:xdist"]
    without_our_settings = ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
    status = pytest.main([*options, *without_our_settings, *map(str, plugin.packages), *arguments], [plugin])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        return status
    print(f"\nscikit-learn {sklearn.__version__}\n{plugin.summary()}")
    return int(plugin.share < REQUIRED_SHARE)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
