import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from gpuclust import GaussianMixture, KMeans, plot
from tests.plot.reading import badges, hexes, words
from tests.processes import ROOT, output_of


def test_colours_are_distinct_and_only_noise_is_grey():
    colours = [plot.colour_of(label) for label in range(-1, 60)]
    assert len(set(colours)) == 61
    assert [colour[1:3] == colour[3:5] == colour[5:] for colour in colours] == [True] + [False] * 60


def test_two_columns_are_drawn_as_they_are(ax, blobs):
    X, labels = blobs[0][:, :2], np.array([7, -1, 3])[blobs[1]]
    assert plot.clusters(X, labels, ax=ax) is ax
    drawn = zip(
        map(tuple, ax.collections[0].get_offsets()), hexes(ax.collections[0].get_facecolors()), strict=True
    )
    assert dict(drawn) == dict(zip(map(tuple, X), map(plot.colour_of, labels), strict=True))
    assert "150 rows in 2 clusters; 33.3% noise" in words(ax)
    assert set(badges(ax)) == {"3", "7"}


def test_an_outlier_takes_neither_an_axis_nor_the_view(ax, blobs):
    X, labels = blobs[0] + 1e9, blobs[1]
    plot.clusters(np.vstack([X, [0, 0, 0]]), [*labels, 0], ax=ax)
    shares = PCA(2, svd_solver="full").fit(X).explained_variance_ratio_
    assert [ax.get_xlabel(), ax.get_ylabel()] == [f"PC {i + 1} ({shares[i]:.1%} of variance)" for i in (0, 1)]
    assert "1 row outside the view" in words(ax)
    assert np.ptp(ax.get_xlim()) < 30


def test_many_rows_make_an_image_that_keeps_small_clusters(ax, rng):
    X, labels = rng.standard_normal((50_000, 2)), np.zeros(50_000, int)
    X[:8] += 40
    labels[:8], labels[8:12], labels[12:1000] = 1, 2, -1
    plot.clusters(X, labels, ax=ax)
    image = np.asarray(ax.images[0].get_array())
    assert set(hexes(image[image[..., 3] > 0])) >= {plot.colour_of(0), plot.colour_of(-1)}
    assert hexes(ax.collections[0].get_facecolors()) == [plot.colour_of(1)] * 8 + [plot.colour_of(2)] * 4


def test_a_ring_is_numbered_on_the_ring(ax, rng):
    angles, radii = rng.uniform(0, 2 * np.pi, 400), np.repeat([1, 5], 200)
    plot.clusters(np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None], radii, ax=ax)
    assert np.hypot(*badges(ax)["5"].xy) == pytest.approx(5)


def test_text_stays_text(ax, blobs):
    frame = pd.DataFrame(blobs[0][:, :2], columns=[r"$\bad{$", "y" * 300])
    plot.clusters(frame, [[r"$\no$", ("a", 1), "z" * 99][label] for label in blobs[1]], ax=ax)
    assert (ax.get_xlabel(), len(ax.get_ylabel())) == (r"$\bad{$", 40)
    assert set(badges(ax)) == {r"$\no$", "('a', 1)", "z" * 9 + "…" + "z" * 8}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 3), (30, 1), (30, 4)])
@pytest.mark.parametrize("label", [0, -1])
def test_equal_rows(ax, shape, label):
    plot.clusters(np.full(shape, 1e20), [label] * shape[0], ax=ax)
    assert len(ax.collections[0].get_offsets()) == shape[0]


def test_device_arrays(ax, blobs, cuda):
    plot.clusters(*map(cuda.upload, blobs), ax=ax)
    assert set(badges(ax)) == {"0", "1", "2"}


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_ellipses_are_the_projected_covariances(ax, blobs, kind):
    X = blobs[0]
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(X)
    plot.ellipses(model, X, ax=ax)
    pca = PCA(2).fit(X)
    for component, patch in enumerate(ax.patches[::2]):
        own = model.covariances_ if kind == "tied" else model.covariances_[component]
        covariance = own if np.ndim(own) == 2 else np.eye(3) * own
        stretch = patch.get_patch_transform().get_matrix()[:2, :2]
        assert np.allclose(stretch @ stretch.T, pca.components_ @ covariance @ pca.components_.T)
        assert np.allclose(patch.center, pca.transform(model.means_)[component])
    assert len(ax.patches) == 6


@pytest.mark.parametrize(("kind", "n_features"), [("full", 3), ("diag", 3), ("tied", 2), ("spherical", 1)])
def test_ellipses_without_rows(ax, blobs, kind, n_features):
    X = blobs[0][:, :n_features]
    plot.ellipses(GaussianMixture(3, covariance_type=kind, random_state=0).fit(X), ax=ax)
    assert len(ax.patches) == 6
    if (kind, n_features) == ("full", 3):
        assert f"{PCA().fit(X).explained_variance_ratio_[0]:.1%}" in ax.get_xlabel()


def test_bad_input_is_named(blobs):
    X, labels = blobs
    with pytest.raises(ValueError, match="149 entries for 150 rows"):
        plot.clusters(X, labels[1:])
    with pytest.raises(ValueError, match="each of 3 columns"):
        plot.clusters(X, labels, axis_names=["a", "b"])
    with pytest.raises(ValueError, match="row 1, column 0"):
        plot.clusters([[0, 1], [np.nan, 2]], [0, 1])
    with pytest.raises(NotFittedError):
        plot.ellipses(GaussianMixture())
    for function in (plot.ellipses, plot.dendrogram, plot.reachability, plot.condensed_tree, plot.elbow):
        with pytest.raises(TypeError, match=r"needs .* Got .*KMeans"):
            function(KMeans())


def test_the_example_runs_and_only_missing_axes_load_pyplot():
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plots.md").read_text(), re.DOTALL)[0]
    code = f"""
import sys, matplotlib
matplotlib.use("agg")
before = matplotlib.rcParams.copy()
{example}
print("matplotlib.pyplot" in sys.modules, before == matplotlib.rcParams, end=" ")
print(plot.contingency([0], [0]).figure.number)
"""
    assert output_of(code) == "False True 1"
