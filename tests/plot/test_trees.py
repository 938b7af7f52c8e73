import numpy as np
import pytest
from scipy.cluster import hierarchy

from gpuclust import HDBSCAN, OPTICS, AgglomerativeClustering, plot
from tests.plot.reading import badges, hexes, ticks, words


def leaf_sizes(ax):
    return [int(text.strip("()").replace(",", "")) if "(" in text else 1 for text in ticks(ax.xaxis)]


def test_leaves_are_in_scipys_order(ax, blobs):
    Z = hierarchy.linkage(blobs[0][::6], "average")
    plot.dendrogram(Z, ax=ax)
    assert ticks(ax.xaxis) == list(map(str, hierarchy.leaves_list(Z)))
    assert {line[-1, 1] for line in ax.collections[0].get_segments()} == set(Z[:, 2])


@pytest.mark.parametrize("options", [{"n_clusters": 3}, {"n_clusters": None, "distance_threshold": 30}])
def test_branches_have_their_clusters_colours(ax, blobs, options):
    model = AgglomerativeClustering(**options).fit(blobs[0])
    plot.dendrogram(model, n_leaves=12, ax=ax)
    lines, sizes = ax.collections[0], np.array(leaf_sizes(ax))
    feet = {
        line[0, 0]: colour
        for line, colour in zip(lines.get_segments(), hexes(lines.get_colors()), strict=True)
        if line[0, 1] == 0
    }
    colours = np.array([feet[x] for x in range(12)])
    assert [sizes[colours == plot.colour_of(k)].sum() for k in range(3)] == np.bincount(
        model.labels_
    ).tolist()
    assert model.distances_[-3] < ax.lines[0].get_ydata()[0] < model.distances_[-2]


@pytest.mark.parametrize("k", [1, 60, 150])
def test_cuts_at_the_ends(ax, blobs, k):
    model = AgglomerativeClustering(k).fit(blobs[0])
    plot.dendrogram(model, ax=ax)
    assert (model.distances_ > ax.lines[0].get_ydata()[0]).sum() == k - 1


def test_a_long_chain(ax):
    n = 50_000
    Z = np.column_stack([np.r_[0, n : 2 * n - 2], np.arange(1, n), np.arange(1.0, n), np.arange(2, n + 1)])
    Z[-1, 2] = np.inf
    plot.dendrogram(Z, ax=ax)
    assert sorted(leaf_sizes(ax)) == [1] * 39 + [n - 39]
    assert "infinite" in words(ax)


def test_rows_are_not_a_linkage_matrix(rng):
    with pytest.raises(ValueError, match="not the merges"):
        plot.dendrogram(rng.random((9, 4)))
    with pytest.raises(TypeError, match="shape"):
        plot.dendrogram(rng.random((9, 3)))


def test_reachability(ax, blobs):
    model = OPTICS(cluster_method="dbscan", eps=1).fit(blobs[0])
    plot.reachability(model, ax=ax)
    bars = ax.collections[0]
    heights = [path.vertices[:, 1].max() for path in bars.get_paths()]
    assert np.allclose(heights[1:], model.reachability_[model.ordering_][1:])
    assert hexes(bars.get_facecolors()) == list(map(plot.colour_of, model.labels_[model.ordering_]))
    assert "eps = 1" in words(ax)


def test_selected_clusters_start_as_wide_as_their_rows(ax, blobs):
    model = HDBSCAN(8).fit(blobs[0])
    plot.condensed_tree(model, ax=ax)
    shapes = ax.collections[1]
    widths = {
        colour: np.ptp(path.vertices[:, 0])
        for colour, path in zip(hexes(shapes.get_facecolors()), shapes.get_paths(), strict=True)
    }
    assert np.allclose([widths[plot.colour_of(k)] for k in range(3)], 0.8 * np.bincount(model.labels_))
    assert set(badges(ax)) == {"0", "1", "2"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_places", [1, 3])
def test_duplicates(ax, n_places):
    X = np.arange(n_places).repeat(10)[:, None] ** 2
    plot.condensed_tree(HDBSCAN(allow_single_cluster=n_places == 1).fit(X), ax=ax)
    assert len(badges(ax)) == n_places
    for function, model in [
        (plot.dendrogram, AgglomerativeClustering()),
        (plot.reachability, OPTICS(cluster_method="dbscan", eps=0.5)),
    ]:
        ax.clear()
        assert 0 < function(model.fit(X), ax=ax).get_ylim()[1] < np.inf
