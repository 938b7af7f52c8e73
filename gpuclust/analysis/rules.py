"""A decision tree's leaves as short rules on a table's own columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..metrics.columns import as_numbers
from .features import Features

_MOST_LISTED = 4  # categories


class Rule(NamedTuple):
    label: Any
    conditions: tuple[str, ...]
    coverage: float  # the share of the label's rows that meet the conditions
    precision: float  # the share of the rows that meet them that have the label

    @property
    def text(self) -> str:
        return " and ".join(self.conditions) or "every row"

    def __str__(self) -> str:
        return f"{self.text} (covers {self.coverage:.0%}, precision {self.precision:.0%})"


class _Test(NamedTuple):
    """That a column is over a number, or is a category; or that it is not."""

    name: str
    value: Any
    holds: bool


def rules_of(
    tree: Any,
    features: Features,
    columns: dict[str, pd.Series],
    X: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
) -> list[Rule]:
    """Return a rule for each leaf of a tree on X, which encodes the columns. Labels are codes.

    The figures are those of the rules as they are written, which no row with a blank in their columns meets.
    """
    coordinates = [
        (feature.name, level) for feature in features.columns for level in feature.levels or [None]
    ]

    def test_at(node: int) -> tuple[str, Any]:
        name, level = coordinates[tree.feature[node]]
        if level is not None:
            return name, level
        values, over = (
            as_numbers(columns[name]),
            X[:, tree.feature[node]].astype(np.float32) > tree.threshold[node],
        )
        return name, _shortest_between(
            np.nanmax(values[~over], initial=-np.inf), np.nanmin(values[over], initial=np.inf)
        )

    def leaves(node: int, path: list[_Test]) -> Iterator[tuple[int, list[_Test]]]:
        if len(winners := winners_under(node)) == 1:
            yield winners.pop(), path
            return
        name, value = test_at(node)
        yield from leaves(tree.children_left[node], [*path, _Test(name, value, False)])
        yield from leaves(tree.children_right[node], [*path, _Test(name, value, True)])

    def winners_under(node: int) -> set[int]:
        if tree.children_left[node] < 0:
            return {int(tree.value[node].argmax())}
        return winners_under(tree.children_left[node]) | winners_under(tree.children_right[node])

    rules = []
    for code, path in leaves(0, []):
        met, conditions = np.ones(len(codes), bool), list[str]()
        for name in dict.fromkeys(test.name for test in path):
            describe = _among if isinstance(columns[name].dtype, pd.CategoricalDtype) else _between
            text, passing = describe(columns[name], [test for test in path if test.name == name])
            met &= passing
            conditions.append(text)
        if right := float(weights[met & (codes == code)].sum()):
            shares = (right / float(weights[rows].sum()) for rows in (codes == code, met))
            rules.append(Rule(code, tuple(conditions), *shares))
    return sorted(rules, key=lambda rule: (rule.label, -rule.coverage))


def _shortest_between(low: float, high: float) -> float:
    """Return the number of fewest digits from ``low`` up to, but not, ``high``."""
    if not np.isfinite(high - low):
        return low if np.isfinite(low) else float(np.nextafter(high, -np.inf))
    options = [0.0, *(float(f"{low / 2 + high / 2:.{digits}e}") for digits in range(17))]
    short = next((number for number in options if low <= number < high), low)
    return min(short, low, key=lambda number: len(_written(number)))


def _written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _between(column: pd.Series, tests: list[_Test]) -> tuple[str, np.ndarray]:
    low = max((test.value for test in tests if test.holds), default=-np.inf)
    high = min((test.value for test in tests if not test.holds), default=np.inf)
    name, values = tests[0].name, as_numbers(column)

    def shown(number: float) -> str:
        is_time = column.dtype.kind == "M"
        return str(pd.Timestamp(number, unit="s")).removesuffix(" 00:00:00") if is_time else _written(number)

    if high == np.inf:
        return f"{name} > {shown(low)}", values > low
    return f"{f'{shown(low)} < ' if low > -np.inf else ''}{name} <= {shown(high)}", (low < values) & (
        values <= high
    )


def _among(column: pd.Series, tests: list[_Test]) -> tuple[str, np.ndarray]:
    barred = [test.value for test in tests if not test.holds]
    allowed = [test.value for test in tests if test.holds] or sorted(
        set(column.dropna().unique()) - set(barred)
    )
    short = len(allowed) <= min(len(barred), _MOST_LISTED) or not barred or len(allowed) == 1
    words = f"is {' or '.join(allowed)}" if short else f"is not {' or '.join(barred)}"
    return f"{tests[0].name} {words}", column.isin(allowed).to_numpy()
