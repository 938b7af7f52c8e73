"""The page. Its template escapes every value, and it holds no script and fetches nothing."""

import jinja2

from .. import __version__, plot
from ..analysis.outcome import Outcome
from .figures import pictures_of

_MOST_COLUMNS = 60  # of the profiles and the examples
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
        examples=_examples(outcome),
        pictures=pictures_of(outcome),
        colour_of=plot.colour_of,
        version=__version__,
    )
