"""The rows themselves in a plane: as markers, or past 20,000 as an image. O(n log n) time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from ..engine.arrays import to_host
from ..engine.gate import host_array
from ..mixture.covariance import diagonals, is_matrix
from ..mixture.gaussian_mixture import GaussianMixture
from .canvas import MOST_BADGES, badges, check_fitted, size_in_points, titled
from .colours import INK, Groups, colour_of, counted
from .plane import Plane, usual_range, view_of

_MOST_MARKERS = 20_000
_FEW = 200  # a cluster of no more rows gets markers that stand out
_FEWEST_IN_VIEW = 5  # a smaller cluster may fall outside the view, as an outlier does
_CELL = 1.3  # points


def clusters(X: Any, labels: Any, *, axis_names: Sequence[Any] | None = None, ax: Axes | None = None) -> Axes:
    """Draw the rows, coloured by cluster: one or two columns as they are, and more by PCA.

    ``axis_names`` names the columns of X, in place of a frame's own names. Far outliers fall outside the
    view, and are counted under the title.
    """
    rows, names = _rows_and_names(X, axis_names)
    groups, plane = Groups.of(labels, len(rows)), Plane.of_rows(rows, names)
    points = plane.project(rows)
    cores = _cores(points, groups)
    ax = _draw_rows(ax, "Clusters", plane, points, groups, cores, np.empty((0, 2)))
    badges(ax, ((groups.names[code], groups.colours[code], core) for code, core in cores.items()), lift=9)
    return ax


def ellipses(
    model: GaussianMixture, X: Any = None, *, axis_names: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each component at one and two standard deviations, over any rows, in the plane of `clusters`.

    Without X the plane is that of the mixture's own covariance. In one column the ellipses are bands.
    """
    check_fitted(model, GaussianMixture, "ellipses")
    fitted_names, d = getattr(model, "feature_names_in_", None), model.means_.shape[1]
    if X is None:
        plane = _plane_of(model, _checked_names(fitted_names if axis_names is None else axis_names, d))
    else:
        groups = Groups.of(model.predict(X))
        rows, names = _rows_and_names(X, fitted_names if axis_names is None else axis_names)
        plane = Plane.of_rows(rows, names)
    means, covariances = (model.means_ - plane.origin) @ plane.axes, _projected(model, plane.axes)
    reach = 2 * np.sqrt(covariances.diagonal(axis1=1, axis2=2))
    corners, note = np.vstack([means - reach, means + reach]), "outlines at 1 and 2 standard deviations"
    if X is None:
        ax = titled(ax, "Mixture components", plane.names[0], plane.names[1] if d > 1 else "", note)
        _limit(ax, view_of(corners))
        ax.yaxis.set_visible(d > 1)
    else:
        points, held = plane.project(rows), np.tile(model.weights_ * len(rows) >= _FEWEST_IN_VIEW, 2)
        cores = _cores(points, groups)
        ax = _draw_rows(ax, "Mixture components", plane, points, groups, cores, corners[held], note)
    for component, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        _outline(ax, mean, covariance, colour_of(component), as_band=d == 1)
    if d == 1:
        means[:, 1] = np.mean(ax.get_ylim())
    heaviest, steps = np.argsort(-model.weights_)[:MOST_BADGES], np.outer([0, 0.25, -0.25, 0.5, -0.5], [1, 1])
    badges(ax, ((each, colour_of(each), means[each] + steps * reach[each]) for each in heaviest))
    return ax


def _checked_names(names: Any, n_features: int) -> list[Any] | None:
    if names is not None and (isinstance(names, str) or len(names) != n_features):
        raise ValueError(f"axis_names must hold one name for each of {counted(n_features, 'column')}.")
    return None if names is None else list(names)


def _rows_and_names(X: Any, names: Any) -> tuple[np.ndarray, list[Any] | None]:
    rows = host_array(to_host(X), "X", None)
    if not (np.isfinite(rows.min()) and np.isfinite(rows.max())):
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise ValueError(f"Input X contains NaN or infinity at row {row}, column {column}.")
    return rows, _checked_names(getattr(X, "columns", None) if names is None else names, rows.shape[1])


def _cores(points: np.ndarray, groups: Groups) -> dict[int, np.ndarray]:
    """Return some rows of each of the largest clusters, the most central first.

    The centre itself would not do for a badge: that of a ring lies in another cluster.
    """
    cores = {}
    for code in groups.largest(MOST_BADGES).tolist():
        some = points[np.flatnonzero(groups.codes == code)[:: groups.sizes[code] // 500 + 1]]
        offsets = (some - np.median(some, axis=0)) / np.where(some.std(axis=0) > 0, some.std(axis=0), 1)
        cores[code] = some[np.argsort((offsets**2).sum(axis=1))]
    return cores


def _limit(ax: Axes, view: np.ndarray) -> None:
    ax.set(xlim=view[:, 0], ylim=view[:, 1])


def _draw_rows(
    ax: Axes | None,
    title: str,
    plane: Plane,
    points: np.ndarray,
    groups: Groups,
    cores: dict[int, np.ndarray],
    also_in_view: np.ndarray,
    note: str = "",
) -> Axes:
    bulks = [points, *(core for core in cores.values() if len(core) >= _FEWEST_IN_VIEW)]
    corners = [np.transpose([usual_range(column) for column in bulk.T]) for bulk in bulks]
    view = view_of(np.vstack([*corners, also_in_view]))
    inside = ((points >= view[0]) & (points <= view[1])).all(axis=1)
    outside = "" if inside.all() else f"{counted(int((~inside).sum()), 'row')} outside the view"
    ax = titled(ax, title, plane.names[0], plane.names[1], groups.summary, outside, plane.note, note)
    codes, size = groups.codes, float(np.clip(12_000 / len(points), 2, 22))
    few = groups.sizes <= min(_FEW, len(points) / 100)
    few &= groups.sizes[few].sum() <= _MOST_MARKERS / 4
    stand_out = inside & few[codes]
    if len(points) > _MOST_MARKERS:
        _image(ax, points[inside], codes[inside], groups, view)
    else:  # shuffled, or the cluster that comes last in the file would cover the others
        rows = np.random.default_rng(0).permutation(np.flatnonzero(inside & ~stand_out))
        _markers(ax, points, rows[np.argsort(~groups.is_noise[codes[rows]], kind="stable")], groups, size)
    _markers(ax, points, np.flatnonzero(stand_out), groups, max(size, 7))
    _limit(ax, view)
    return ax


def _markers(ax: Axes, points: np.ndarray, rows: np.ndarray, groups: Groups, size: float) -> None:
    if len(rows):
        x, y = points[rows].T
        ax.scatter(x, y, size, groups.colours[groups.codes[rows]], linewidths=0, rasterized=len(rows) > 1000)


def _image(ax: Axes, points: np.ndarray, codes: np.ndarray, groups: Groups, view: np.ndarray) -> None:
    """A cell has the colour of its leading cluster, and is the more opaque the more rows it holds."""
    width, height = shape = np.clip(size_in_points(ax) / _CELL, 50, 800).astype(int)
    x, y = np.minimum(((points - view[0]) / (view[1] - view[0]) * shape).astype(np.int64), shape - 1).T
    cells, leaders = groups.majorities(y * width + x, codes)
    density = np.log(np.bincount(y * width + x)[cells])
    image = np.zeros((height * width, 4))
    image[cells] = groups.colours[leaders]
    image[cells, 3] = np.minimum(0.55 + 0.45 * (density + 0.1) / (np.quantile(density, 0.9) + 0.1), 1)
    left, right, bottom, top = view.T.ravel()
    options: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    ax.imshow(image.reshape(height, width, 4), extent=(left, right, bottom, top), **options)


def _plane_of(model: GaussianMixture, names: list[Any] | None) -> Plane:
    (k, d), kind, weights = model.means_.shape, model.covariance_type, model.weights_
    if d <= 2:
        return Plane.of_columns(d, names)
    if is_matrix(kind):
        pooled = np.einsum("k,kij->ij", weights, np.broadcast_to(model.covariances_, (k, d, d)))
        variances, directions = np.linalg.eigh(pooled)
        within = (directions * np.sqrt(variances.clip(0))).T
    else:
        within = np.diag(np.sqrt(weights @ diagonals(kind, model.covariances_, k, d)))
    origin = weights @ model.means_
    return Plane.of_spread(
        origin, np.vstack([within, np.sqrt(weights)[:, None] * (model.means_ - origin)]), names
    )


def _projected(model: GaussianMixture, axes: np.ndarray) -> np.ndarray:
    (k, d), kind = model.means_.shape, model.covariance_type
    if is_matrix(kind):
        return np.broadcast_to(axes.T @ model.covariances_ @ axes, (k, 2, 2))
    return (axes.T * diagonals(kind, model.covariances_, k, d)[:, None]) @ axes


def _outline(ax: Axes, mean: np.ndarray, covariance: np.ndarray, colour: str, as_band: bool) -> None:
    variances, directions = np.linalg.eigh(covariance)
    minor, major = np.sqrt(variances.clip(0))
    angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    for scale in (1, 2):  # over rows of its own colour, only a dark inner line shows
        style: dict[str, Any] = {"facecolor": (colour, 0.1), "edgecolor": colour if scale == 2 else INK}
        if as_band:
            ax.axvspan(mean[0] - scale * major, mean[0] + scale * major, linewidth=0.7 * scale, **style)
        else:
            width, height = 2 * scale * major, 2 * scale * minor
            ax.add_patch(Ellipse(tuple(mean), width, height, angle=angle, linewidth=0.7 * scale, **style))
