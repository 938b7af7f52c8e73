"""Generated inputs, each awkward for fast arithmetic in its own way."""

import numpy as np


def groups(rng, centers, size, spread):
    """Return shuffled Gaussian groups, and the group of each row."""
    centers = np.asarray(centers, np.float64)
    labels = rng.permutation(np.repeat(np.arange(len(centers)), size))
    return centers[labels] + spread * rng.standard_normal((len(labels), centers.shape[1])), labels


def _with_sentinels(rng, n, d):
    X = rng.standard_normal((n, d))
    X[rng.integers(0, n, 1 + n // 50), rng.integers(0, d)] = 1e30
    return X


KINDS = {
    "normal": lambda rng, n, d: rng.standard_normal((n, d)),
    "ties": lambda rng, n, d: rng.integers(0, 3, (n, d)).astype(float),
    "duplicates": lambda rng, n, d: rng.standard_normal((7, d))[rng.integers(0, 7, n)],
    "offset": lambda rng, n, d: rng.standard_normal((n, d)) * 0.01 + 12_000,
    "bursts": lambda rng, n, d: rng.uniform(1.4e9, 1.8e9, (4, d))[rng.integers(0, 4, n)] + rng.random((n, d)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) * 10.0 ** rng.integers(-4, 4, d),
    "sentinels": _with_sentinels,
    "tiny": lambda rng, n, d: rng.standard_normal((n, d)) * 1e-25,
    "huge": lambda rng, n, d: rng.standard_normal((n, d)) * 1e25,
    "constant": lambda rng, n, d: np.full((n, d), 0.1),
}


def awkward(kind, n, d, dtype=np.float64, seed=0):
    return KINDS[kind](np.random.default_rng(seed), n, d).astype(dtype)


def same_partition(a, b):
    """Whether two labellings have the same groups and the same noise, whatever the numbers."""
    a, b = np.asarray(a), np.asarray(b)
    pairs = set(zip(a.tolist(), b.tolist(), strict=True))
    return np.array_equal(a < 0, b < 0) and len(pairs) == len(set(a.tolist())) == len(set(b.tolist()))
