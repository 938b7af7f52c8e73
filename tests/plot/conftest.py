import io

import numpy as np
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    """Axes that are also rendered afterwards, since bad text and bad limits fail only then."""
    figure = Figure(dpi=50)
    yield figure.subplots()
    figure.savefig(io.BytesIO(), format="raw")


@pytest.fixture
def blobs(rng):
    labels = np.repeat([0, 1, 2], [60, 50, 40])
    return rng.standard_normal((150, 3)) * [1, 0.7, 0.4] + 12 * np.eye(3)[labels], labels
