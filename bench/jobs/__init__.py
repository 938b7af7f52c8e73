"""The speed goals as jobs, a file for each family."""

from ..race import Job
from . import (
    awkward,
    classify,
    command_line,
    density,
    density_gpu,
    hierarchy,
    hierarchy_gpu,
    kmeans,
    kmeans_gpu,
    mixture,
    mixture_gpu,
    pairwise,
    partitions,
    scaling,
    scores,
    scores_gpu,
    startup,
)


def cpu_jobs() -> list[Job]:
    return [
        *kmeans.jobs(),
        *pairwise.jobs(),
        *mixture.jobs(),
        *density.jobs(),
        *hierarchy.jobs(),
        *partitions.jobs(),
        *scores.jobs(),
        *classify.jobs(),
        *awkward.jobs(),
        *scaling.jobs(),
        *command_line.jobs(),
        *startup.jobs(),
    ]


def gpu_jobs() -> list[Job]:
    return [
        *kmeans_gpu.jobs(),
        *mixture_gpu.jobs(),
        *density_gpu.jobs(),
        *hierarchy_gpu.jobs(),
        *scores_gpu.jobs(),
        *classify.gpu_jobs(),
    ]
