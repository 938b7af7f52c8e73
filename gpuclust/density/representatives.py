"""A point for each cluster, weighted by its rows' strength of membership."""

import numpy as np

from ..engine.contract import Block, Groups, Measure


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    order = labels.argsort(kind="stable")
    return np.split(order, labels[order].searchsorted(np.arange(labels.max() + 1)))[1:]


def medoid(members: Block, strengths: np.ndarray, measure: Measure) -> int:
    """Return the point with the least weighted distance to the others: O(m^2) time, linear memory."""
    device, m = members.device, len(strengths)
    everyone = Groups(
        device.upload(np.zeros(m, np.int32)), 1, *map(device.upload, (np.zeros(m), np.full(m, np.inf)))
    )
    return int(
        device.download(members.weighted(strengths).capped_sums(members, measure, everyone)[0]).argmin()
    )
