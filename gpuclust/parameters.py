"""Rules for parameters, checked at ``fit`` and reported in scikit-learn's words."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from .engine.devices import is_device_name


class InvalidParameterError(ValueError, TypeError):
    """A parameter has a type or a value that it cannot take."""


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    wording: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value), f"{self.wording} or {other.wording}"
        )


def integer(low: int) -> Rule:
    return Rule(
        lambda value: isinstance(value, Integral) and int(value) >= low, f"an int in the range [{low}, inf)"
    )


def real(low: float, high: float = math.inf, closed: str = "left") -> Rule:
    """Return a rule for a range that includes its "left", "right", "both" or "neither" end."""
    left, right = closed in ("left", "both"), closed in ("right", "both")

    def accepts(value: Any) -> bool:
        return isinstance(value, Real) and (
            low < float(value) < high or (left and value == low) or (right and value == high)
        )

    return Rule(accepts, f"a float in the range {'[' if left else '('}{low}, {high}{']' if right else ')'}")


def one_of(*options: str) -> Rule:
    return Rule(
        lambda value: isinstance(value, str) and value in options,
        f"a str among {{{', '.join(map(repr, options))}}}",
    )


NONE = Rule(lambda value: value is None, "None")
BOOLEAN = Rule(lambda value: isinstance(value, bool | np.bool_), "a bool")
CALLABLE = Rule(callable, "a callable")
ARRAY = Rule(
    lambda value: not np.isscalar(value) and (hasattr(value, "__len__") or hasattr(value, "shape")),
    "an array-like",
)
VERBOSE = integer(0) | BOOLEAN
DICT = Rule(lambda value: isinstance(value, dict), "a dict")
MEMORY = Rule(lambda value: isinstance(value, str) or hasattr(value, "cache"), "a str or a cache") | NONE
N_JOBS = Rule(lambda value: isinstance(value, Integral), "an int") | NONE
DEVICE = Rule(is_device_name, "'auto', 'cpu', 'cuda' or 'cuda:N'")
RANDOM_STATE = Rule(
    lambda value: (
        value is None
        or isinstance(value, np.random.RandomState)
        or (integer(0).accepts(value) and value < 2**32)
    ),
    "an int in the range [0, 4294967295], an instance of 'numpy.random.RandomState' or None",
)


def check_parameters(owner: str, rules: Mapping[str, Rule], values: Mapping[str, Any]) -> None:
    for name, rule in rules.items():
        if not rule.accepts(values[name]):
            raise InvalidParameterError(
                f"The {name!r} parameter of {owner} must be {rule.wording}. Got {values[name]!r} instead."
            )
