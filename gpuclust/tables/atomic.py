"""Replacing a file in one step. Saved models use it too, so it must not need pyarrow."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of ``path``, with its permissions, if the block succeeds."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
        draft.replace(target)
    except OSError as error:
        raise type(error)(f"{path}: it could not be written: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
