import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import adjusted_rand_score

from gpuclust import linkage
from gpuclust.hierarchy import matrix, ward
from tests.density.test_dbscan import distances_of
from tests.reference.inputs import awkward, groups, same_partition

METHODS = ["single", "ward", "complete", "average", "weighted", "centroid", "median"]


def assert_same_tree(ours, theirs):
    assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-9)
    assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])


def check_valid(tree, X, method):
    """Replay the merges: each must join a closest pair, at its distance."""
    n, distances = len(X), distances_of(X)
    clusters, scale = {row: [row] for row in range(n)}, distances.max()

    def apart(a, b):
        if method == "ward":
            return (
                np.linalg.norm(X[a].mean(axis=0) - X[b].mean(axis=0)) * (2 / (1 / len(a) + 1 / len(b))) ** 0.5
            )
        return {"single": np.min, "complete": np.max, "average": np.mean}[method](distances[np.ix_(a, b)])

    known = {(a, b): distances[a, b] for b in range(n) for a in range(b)}
    for step, (a, b, height, size) in enumerate(tree):
        assert_allclose([known[a, b], min(known.values())], height, atol=1e-12 * scale)
        union = clusters.pop(a) + clusters.pop(b)
        known = {pair: value for pair, value in known.items() if a not in pair and b not in pair}
        known |= {(other, n + step): apart(rows, union) for other, rows in clusters.items()}
        clusters[n + step] = union
        assert size == len(union)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [1, 3, 40])
def test_scipys_tree(device, sized, method, d, rng):
    X = groups(rng, rng.standard_normal((5, d)) * 3, sized(400, 110), 1.0)[0]
    tree = linkage(X, method)
    assert hierarchy.is_valid_linkage(tree)
    assert_same_tree(tree, hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "cosine", "sqeuclidean"])
def test_other_metrics(device, method, metric, rng):
    X = rng.standard_normal((120, 4))
    assert_same_tree(linkage(X, method, metric), hierarchy.linkage(X, method, metric))


@pytest.mark.parametrize("method", METHODS)
def test_given_distances_are_left_untouched(method, rng):
    condensed = pdist(rng.standard_normal((450, 3)))
    before, want = condensed.copy(), hierarchy.linkage(condensed, method)
    assert_same_tree(linkage(condensed, method), want)
    assert_array_equal(condensed, before)
    if method not in matrix.ON_SQUARES:
        assert_same_tree(linkage(squareform(condensed), method, "precomputed"), want)


@given(
    method=st.sampled_from(METHODS[:4]),
    kind=st.sampled_from(["ties", "duplicates", "constant", "tiny"]),
    n=st.integers(2, 45),
    d=st.sampled_from([1, 2, 3, 14]),
    in_rounds=st.booleans(),
)
def test_the_tree_is_valid_under_ties(device, method, kind, n, d, in_rounds):
    X = awkward(kind, n, d, seed=n)
    with pytest.MonkeyPatch.context() as patch:
        for module in (ward, matrix) if in_rounds else ():
            patch.setattr(module, "_FEWEST_FOR_ROUNDS", 3)
        tree = linkage(X, method)
        assert_array_equal(tree, linkage(X, method, device="cpu"))
    check_valid(tree, X - X[0], method)


def test_the_checker_rejects_a_wrong_tree(rng):
    X = rng.standard_normal((20, 2))
    with pytest.raises(AssertionError):
        check_valid(linkage(X, "average"), X, "complete")


@pytest.mark.parametrize("method", ["ward", "average"])
def test_chain_like_data(device, sized, method, rng):
    X = rng.permutation(np.arange(sized(2000.0, 600.0)) ** 1.5)[:, None]
    assert_allclose(linkage(X, method)[:, 2], hierarchy.linkage(X, method)[:, 2], rtol=1e-9)


@pytest.mark.parametrize("method", ["ward", "single"])
@pytest.mark.parametrize("rows", ["chain", "duplicates", "lattice", "groups"])
def test_large_awkward_inputs_take_linear_memory(method, rows, rng):
    n = 250_000
    X = {
        "chain": lambda: np.arange(n)[:, None] ** 1.5,
        "duplicates": lambda: rng.integers(0, 3, (n, 2)).astype(float),
        "lattice": lambda: np.indices((500, 500), float).reshape(2, -1).T.copy(),
        "groups": lambda: groups(rng, [[0, 0], [60, 0], [0, 150], [300, 300]], n // 4, 1.0)[0],
    }[rows]()
    linkage(X[:3000], method)
    tracemalloc.start()
    heights = linkage(X, method)[:, 2]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * n
    if method == "ward":
        assert_allclose((heights**2).sum() / 2, ((X - X.mean(axis=0)) ** 2).sum(), rtol=1e-9)


def test_ward_far_from_the_origin(device, rng):
    X = rng.standard_normal((300, 2)) + 1.7e9
    assert_same_tree(linkage(X, "ward"), hierarchy.linkage(X - 1.7e9, "ward"))


def test_what_cannot_be_done_names_what_can(rng):
    with pytest.raises(MemoryError, match=r'needs 4,000\.0 GB.* "ward" and "single"'):
        linkage(rng.random((1_000_000, 1)), "average")
    with pytest.raises(ValueError, match='"average", "complete" and "single" linkages take any metric'):
        linkage(np.eye(3), "ward", "cosine")
    with pytest.raises(ValueError, match="condensed distances"):
        linkage(np.ones(4))


def test_rs_agnes(device, public_data):
    (case,) = json.loads((public_data / "references.json").read_text())["agglomerative"]
    assert_allclose(
        linkage(np.load(public_data / case["file"])["X"], "average")[:, 2],
        case["merge_heights_sorted"],
        atol=1e-5,
    )


@pytest.mark.parametrize("method", METHODS)
def test_published_labels_wherever_scipy_finds_them(device, sized, method, public_data):
    n_compared = 0
    for path in sorted(public_data.glob("labelled/*.npz")):
        data = np.load(path)
        if len(data["X"]) <= sized(3100, 400) and f"pub_{method}" in data:
            X, published = data["X"].astype(float), data[f"pub_{method}"]
            ours, theirs = (
                first_merges(link(X, method), len(set(published))) for link in (linkage, hierarchy.linkage)
            )
            if adjusted_rand_score(theirs, published) > 0.99:
                assert adjusted_rand_score(ours, published) > 0.99, path.name
                n_compared += 1
    assert n_compared >= 3


def first_merges(tree, n_clusters):
    ranked = tree.copy()
    ranked[:, 2] = np.arange(len(tree))
    return hierarchy.fcluster(ranked, n_clusters, "maxclust")


@pytest.mark.gpu
def test_cumls_single_linkage(rng):
    cuml = pytest.importorskip("cuml", reason="cuML is not installed")
    X = rng.standard_normal((500, 3), np.float32)
    theirs = cuml.AgglomerativeClustering(n_clusters=6, connectivity="pairwise").fit_predict(X)
    assert same_partition(first_merges(linkage(X, device="cuda"), 6), theirs)


@pytest.mark.parametrize("most_for_matrix", [0, 400, 1000])
def test_ward_on_wide_heavy_tails_which_merge_one_pair_at_a_time(device, most_for_matrix, rng, monkeypatch):
    monkeypatch.setattr(ward, "_MOST_FOR_MATRIX", most_for_matrix)
    monkeypatch.setattr(ward, "_LOWEST_YIELD", 0.4)
    X = rng.standard_cauchy((700, 37))
    assert_allclose(linkage(X, "ward"), hierarchy.linkage(X, "ward"), rtol=1e-9)
