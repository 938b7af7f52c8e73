"""The page. Its template escapes every value, and it holds no script and fetches nothing."""

import jinja2
import numpy as np

from .. import __version__, plot
from ..analysis.explanation import Explanation, explained_columns
from ..analysis.outcome import Outcome
from ..analysis.profiles import scalar_columns
from .figures import pictures_of

_MOST_COLUMNS = 60  # of the profiles and the examples
_MOST_EXPLAINED = 100  # clusters
_LONGEST_CELL = 80


def _examples(outcome: Outcome) -> dict[str, list[str]]:
    """Return the example rows' values, by column."""
    rows, table = [profile.example for profile in outcome.profiles.clusters], outcome.table
    names = [name for name in table.names if not table.is_vector(name) and name not in table.unnamed]
    cells = {name: table.typed(name).take(rows).to_pylist() for name in names[:_MOST_COLUMNS] if rows}
    return {
        name: [("" if cell is None else str(cell))[:_LONGEST_CELL] for cell in row]
        for name, row in cells.items()
    }


def _explanation(outcome: Outcome) -> Explanation | None:
    """Rules on the entries of an embedding or a matrix would say nothing to a reader."""
    columns, n_labels = outcome.prepared.columns, len(np.unique(outcome.labels))
    readable = outcome.profiles.overall and outcome.prepared.metric != "precomputed"
    if not readable or not 1 < n_labels <= min(len(outcome.labels) // 2, _MOST_EXPLAINED):
        return None
    return explained_columns(scalar_columns(columns), outcome.labels, "tree", 0)


def render(outcome: Outcome) -> str:
    clusters, overall = outcome.profiles
    telling = sorted(
        overall, key=lambda name: -max((abs(each.cells[name].effect) for each in clusters), default=0)
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template("page.html").render(
        outcome=outcome,
        clusters=clusters,
        columns=telling[:_MOST_COLUMNS],
        explanation=_explanation(outcome),
        examples=_examples(outcome),
        pictures=pictures_of(outcome),
        colour_of=plot.colour_of,
        version=__version__,
    )
