from dataclasses import replace

import numpy as np
import pytest

from gpuclust import choose_k, metrics, plot, suggest_eps
from tests.plot.reading import hexes, ticks, words


def test_elbow_with_a_failed_k(ax, blobs):
    choice = choose_k(blobs[0], ks=[2, 3, 4, 5, 151], random_state=0)
    plot.elbow(choice, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), choice.table["inertia"])
    places = {line.get_label(): line.get_xdata()[0] for line in ax.lines[1:]}
    assert places == {"elbow at k = 3": 3, "recommended k = 3": 3, "fit failed": 151}


def test_scores_that_are_sampled_absent_or_unknown(ax, blobs):
    choice = choose_k(blobs[0], ks=[2, 3, 4], random_state=0, sample_size=100)
    plot.scores(choice, ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), choice.table["silhouette"])
    assert "sample of 100 rows" in words(ax)
    plot.elbow(replace(choice, table=choice.table[["silhouette"]], elbow=None), ax=ax)
    assert "Not defined" in words(ax)
    with pytest.raises(ValueError, match="must be one of"):
        plot.scores(choice, "silhuette")


@pytest.mark.parametrize("sample_size", [None, 80])
def test_the_silhouette_is_the_score(ax, blobs, sample_size):
    X, labels = blobs
    labels[:15], options = -1, {"metric": "minkowski", "p": 3, "sample_size": sample_size}
    plot.silhouette(X, labels, ax=ax, **options)
    expected = metrics.silhouette_score(X, labels, noise=-1, random_state=0, **options)
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(expected)
    assert "10.0% noise" in words(ax)
    assert ("sample" in words(ax)) == bool(sample_size)


def test_given_silhouettes(ax):
    plot.silhouette(None, [4, 4, -1, 2, 2], values=[0.5, -0.3, np.nan, 0.1, 0.9], ax=ax)
    knives = ax.collections[0]
    assert [set(path.vertices[:, 0]) for path in knives.get_paths()] == [{0, 0.1, 0.9}, {0, 0.5, -0.3}]
    assert hexes(knives.get_facecolors()) == [plot.colour_of(2), plot.colour_of(4)]
    with pytest.raises(ValueError, match="needs X"):
        plot.silhouette(None, [0, 1])


def test_k_distance(ax, blobs):
    X = np.vstack([blobs[0], [1e6, 0, 0]])
    found = suggest_eps(X, 4, metric="l1")
    plot.k_distance(X, 4, metric="l1", ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), found.distances)
    assert ax.lines[1].get_xydata().tolist() == [[found.knee, found.eps]]
    assert "1 row above the view" in words(ax)
    ax.clear()
    plot.k_distance(found, eps=50, ax=ax)
    assert ax.lines[-1].get_ydata()[0] == 50 < ax.get_ylim()[1]


def test_contingency_puts_matches_on_the_diagonal(ax):
    plot.contingency([*"aaabbbb", r"$\c$"], [5, 5, -1, 1, 1, 1, 5, 9], ax=ax)
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == ([r"$\c$", "a", "b"], ["9", "5", "1", "noise"])
    counts = {text.get_position(): text.get_text() for text in ax.texts[1:]}
    assert counts == {(0, 0): "1", (1, 1): "2", (3, 1): "1", (1, 2): "1", (2, 2): "3"}


def test_contingency_pools_hundreds_of_classes(ax, rng):
    classes = rng.integers(0, 400, 900)
    plot.contingency(classes, rng.permutation(400)[classes], ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), np.eye(31))
    assert sum(int(text.get_text()) for text in ax.texts[1:]) == 900


def test_contingency_of_nothing_but_noise(ax):
    plot.contingency([0, 1], [-1, -1], ax=ax)
    assert ticks(ax.xaxis) == ["noise"]
