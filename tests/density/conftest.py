import json

import numpy as np
import pytest

from tests.reference.inputs import groups


@pytest.fixture
def noisy(rng):
    """Four groups of two densities, in uniform noise."""
    tight, loose = groups(rng, [[0, 0], [2.5, 0]], 60, 0.3)[0], groups(rng, [[9, 9], [0, 10]], 60, 0.8)[0]
    return rng.permutation(np.vstack([tight, loose, rng.uniform(-4, 13, (40, 2))]))


@pytest.fixture
def published(public_data):
    def cases(method):
        for case in json.loads((public_data / "references.json").read_text())[method]:
            yield case, np.load(public_data / case["file"])

    return cases
