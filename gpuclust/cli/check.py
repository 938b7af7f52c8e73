"""``gpuclust check``: does this machine give the reference's answers?"""

from argparse import Namespace

from ..engine import devices
from ..engine.selfcheck import outcomes


def run(arguments: Namespace) -> int:
    device, n_passed, n_failed = devices.choose(arguments.device), 0, 0
    for name, failure in outcomes(device):
        print(f"{'FAILED' if failure else 'ok':6} {name}{f': {failure}' if failure else ''}", flush=True)
        n_passed, n_failed = n_passed + (not failure), n_failed + bool(failure)
    print(f"{device.name}: {n_passed} passed, {n_failed} failed")
    return int(n_failed > 0)
