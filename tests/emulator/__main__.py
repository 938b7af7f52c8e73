"""Runs a script with the emulated GPU as ``cuda``.

usage: python -m tests.emulator SCRIPT [ARGS]
       python -m tests.emulator -m MODULE [ARGS]
"""

import runpy
import sys
from pathlib import Path

from tests.emulator import install, toolchain


def main(arguments):
    if arguments in ([], ["-m"], ["-h"], ["--help"]):
        sys.exit(__doc__)
    if reason := toolchain.missing_tools():
        sys.exit(reason)
    install()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    elif Path(arguments[0]).exists():
        sys.argv = arguments
        sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        sys.exit(f"No such script: {arguments[0]}")


if __name__ == "__main__":
    main(sys.argv[1:])
