"""Every primitive against the reference, on inputs small enough to take seconds on any device."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from . import reference
from .contract import DISTANCE_TOLERANCE, Block, Device, Fuzzy, Gaussians, Groups, LinearMap, Measure
from .terms import Term, table_of


def _survey(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    assert_allclose(block.survey().variances, X.var(axis=0), rtol=1e-9)
    scales = block.device.download(block.on_unit_sphere().scales)
    assert_array_equal(X * scales[:, None], reference.unit_rows(X))


def _pairwise(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    for other, Y in [(None, X), (block.take(np.arange(5)), X[:5])]:
        found = block.device.download(block.pairwise(other, squared=False))
        assert_allclose(found, np.sqrt(reference.sq_distances(X, Y)), rtol=DISTANCE_TOLERANCE[found.dtype])
    found = block.device.download(block.projected(LinearMap(X[0], centers, centers[:, 0].copy())))
    assert_allclose(found, (X - X[0]) @ centers.T + centers[:, 0], atol=1e-6)
    sphere, units = block.on_unit_sphere(), reference.unit_rows(X)
    found = block.device.download(sphere.cosine_distances(sphere.take(np.arange(5))))
    assert_allclose(found, reference.sq_distances(units, units[:5]) / 2, rtol=DISTANCE_TOLERANCE[found.dtype])


def _nearest(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    centers = np.vstack([centers, centers[[0] * 9]])  # more ties than a filter has room for
    uploaded, want = block.device.upload(centers), reference.sq_distances(X, centers)
    labels = block.nearest(uploaded)
    assert_array_equal(block.device.download(labels), want.argmin(axis=1))
    assert_allclose(block.inertia(uploaded, labels), want.min(axis=1).sum(), rtol=1e-12)
    residuals = reference.moments(X, np.ones(len(X)), centers)[1]
    assert_allclose(block.device.download(block.residuals(uploaded, labels)), residuals, atol=1e-9)


def _lloyd(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    device, partition = block.device, block.partition(len(centers))
    for _ in range(3):
        uploaded = device.upload(centers)
        move = device.move_centers(uploaded, partition.assign(uploaded), spherical=False)
        assert_array_equal(device.download(partition.labels_for(uploaded)), reference.nearest(X, centers))
        weights, residuals = reference.moments(X, np.ones(len(X)), centers)
        want, centers = centers + residuals / np.maximum(weights, 1)[:, None], device.download(move.centers)
        assert_allclose(centers, want, rtol=1e-12)


def _seeding(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    uniforms = np.random.default_rng(0).random((6, 4))
    seeder = block.seeder(*uniforms.shape)
    for trials in uniforms:
        seeder.add_best(seeder.draw(block.device.upload(trials)))
    assert_array_equal(seeder.chosen(), reference.seeds(X, np.ones(len(X)), uniforms))


def _soft(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    means, dtype = centers[:5] + 0.25, block.X.dtype
    (k, d), tolerance = means.shape, 1e-3 if dtype == np.float32 else 1e-10
    triangle = (np.tri(d) / d + np.eye(d)) / 2
    whiteners = {"full": np.stack([triangle] * k), "tied": triangle, "diag": np.full((k, d), 0.4)}
    for kind, whitener in (whiteners | {"spherical": np.full(k, 0.4)}).items():
        # Rational offsets would tie unlike components on the grid, and leave the label to rounding.
        model = Gaussians(kind, means, whitener, -np.arange(k) / np.pi, dtype)
        shares = reference.responsibilities(X, model)
        assert_allclose(block.device.download(block.responsibilities(model)), shares, atol=tolerance)
        assert_array_equal(block.device.download(block.likeliest(model)), shares.argmax(axis=1))
        want = reference.statistics(X, shares, means, kind).scatter
        assert_allclose(block.expectations(model, means).scatter, want, atol=tolerance * np.abs(want).max())
    fuzzy = Fuzzy(means, 1.5, dtype)
    want = (reference.responsibilities(X, fuzzy) ** fuzzy.m).sum(axis=0)
    assert_allclose(block.expectations(fuzzy, means).weights, want, rtol=tolerance)


def _neighbors(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    device, X = block.device, X[:200]
    block, queries = block.take(np.arange(200)), block.take(np.arange(200, 210))
    for p in (1, 2):
        index, distances = block.index(p), reference.reduced_distances(X, X, p)
        cores, root = np.sort(distances)[:, 3].copy(), np.sqrt if p == 2 else np.asarray
        radius, uploaded = float(np.sort(cores)[100]), device.upload(cores)
        assert_array_equal(device.download(index.kth_distances(60)), np.sort(distances)[:, 59])
        assert_array_equal(device.download(index.kth_distances(4)), cores)
        labels = device.download(index.radius_components(radius, 4).labels)
        assert_array_equal(labels, reference.dbscan(distances <= radius, np.ones(200), 4)[0])
        edges, links = (
            np.maximum(distances, np.maximum.outer(cores, cores)),
            index.forest(uploaded).cheapest_edges(),
        )
        linked = links.foreign >= 0
        assert_array_equal(
            links.weights[linked], (edges + np.diag([np.inf] * 200)).min(axis=1)[links.rows[linked]]
        )
        want = reference.reachability_order(root(distances), root(cores), distances <= np.inf)
        assert_array_equal(index.reachability_order(uploaded, np.inf).rows, want.rows)
        asked = reference.reduced_distances(device.download(queries.X), X, p)
        assert_array_equal(
            device.download(index.nearest_reachable(queries, uploaded)[0]),
            np.maximum(asked, cores).argmin(axis=1),
        )
    assert_array_equal(index.ball_sums(X[:9], radius)[0], (distances[:9] <= radius).sum(axis=1))


def _all_pairs(block: Block, X: np.ndarray, centers: np.ndarray) -> None:
    device, X, measure = block.device, X[:150], Measure(2, "root")
    block, want = block.take(np.arange(150)), reference.distances(X, X, measure)
    assert_array_equal(device.download(block.distances(block, measure)), want)
    assert_array_equal(block.condensed(measure), want[np.triu_indices(150, 1)])
    labels, floors = np.arange(150, dtype=np.int32) % 3, want[0] / 2
    groups = Groups(device.upload(labels), 3, device.upload(floors), device.upload(want[0].copy()))
    over = device.download(block.capped_sums(block, measure, groups)[0])
    assert_allclose(over, (want.clip(floors, want[0]) - floors) @ np.eye(3)[labels], rtol=1e-9)
    starts = np.array([0, 70, 71, 150])
    for found, wanted in zip(
        block.group_distances(measure, starts, True), reference.spread(want, starts), strict=True
    ):
        assert_allclose(device.download(found), wanted, rtol=DISTANCE_TOLERANCE[block.X.dtype])
    mixed = Measure(1, "none", table_of([Term(0.5, cap=1, blank=999, absent=1000)] * X.shape[1]))
    assert_array_equal(device.download(block.distances(block, mixed)), reference.distances(X, X, mixed))
    sums = device.download(block.gaussian_sums(0.01, device.upload(X)))
    assert_allclose(sums, (np.exp(-0.01 * want**2) - np.eye(150)) @ X, rtol=1e-9)
    ranked = reference.sq_distances(X, X).argsort(kind="stable")
    assert_array_equal(device.download(block.index(2).nearest_rows(5)[0]), ranked[:, :5])
    partners = device.block(device.upload(X)).weighted(labels + 1.0).index(2).ward_nearest(np.arange(150))[0]
    assert_array_equal(partners, reference.ward_costs(X, labels + 1.0).argmin(axis=1))


_BASIC = [_survey, _pairwise, _nearest, _lloyd, _seeding]
_ALL = [*_BASIC, _soft, _neighbors, _all_pairs]
# Rows, columns and centres that reach the narrow, middling and wide kernels, off every tile's edge.
_CASES = {
    (701, 3, 7): _ALL,
    (403, 16, 33): _BASIC,
    (301, 70, 130): _ALL,
    (523, 5, 70): _BASIC,
    (67, 1030, 5): _BASIC,
}


def outcomes(device: Device, dtypes: Sequence[type] = (np.float32, np.float64)) -> Iterator[tuple[str, str]]:
    """Yield each check's name, and what went wrong or an empty string."""
    random = np.random.default_rng(0)
    for dtype in dtypes:
        for (n, d, k), checks in _CASES.items():
            # Rows far from the origin, half of them on a grid, where distances tie.
            values = 1000 + random.standard_normal((n, d))
            values[::2] = values[::2].round()
            X = values.astype(dtype).astype(np.float64)
            for check in checks:
                failure = ""
                try:
                    check(device.block(device.upload(X.astype(dtype))), X, X[: 2 * k : 2].copy())
                except Exception as error:
                    failure = " ".join(f"{type(error).__name__} {error}".split())[:300]
                yield f"{check.__name__[1:]}, {n} x {d} {dtype.__name__}", failure
