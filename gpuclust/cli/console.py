"""Results go to stdout, and everything else to stderr."""

import json
import re
import sys
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # a file's text must not steer the terminal


def progress(stage: str) -> None:
    print(f"gpuclust: {stage}", file=sys.stderr, flush=True)


def n_rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def show(facts: dict[str, str]) -> None:
    width = max(map(len, facts), default=0)
    for title, text in facts.items():
        print(_CONTROLS.sub(" ", f"{title:{width}}  {text}".rstrip()))


def show_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, indent=2, default=lambda value: value.item()))
