"""Scores any sampler's label draws in the same way."""

from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray


@dataclass(frozen=True)
class Length:
    """How long each chain runs."""

    warmup: int
    draws: int
    thin: int = 1
    chains: int = 2

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin


@dataclass(frozen=True)
class Score:
    ess_per_second: float
    ns_per_row_sweep: float
    ess: float
    r_hat: float
    clusters: float

    @property
    def converged(self) -> bool:
        return self.r_hat <= 1.05 and self.ess >= 100


def _summaries(labels: NDArray[np.integer]) -> tuple[float, float, float]:
    """The number of clusters, the entropy of their sizes and the largest size."""
    sizes = np.bincount(labels)
    shares = np.sort(sizes[sizes > 0]) / len(labels)
    return len(shares), -(shares * np.log(shares)).sum(), sizes.max()


def score(labels: NDArray[np.integer], cpu_seconds: float, length: Length) -> Score:
    """`labels` is by (chain, draw, row), and the time is that of all chains, warm-up included."""
    traces = np.moveaxis(np.array([[_summaries(draw) for draw in chain] for chain in labels]), -1, 0)
    moving = [trace for trace in traces if np.ptp(trace) > 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = min(float(array_stats.ess(trace)) for trace in moving)
        r_hat = max(float(array_stats.rhat(trace)) for trace in moving)
    row_sweeps = length.chains * length.sweeps * labels.shape[-1]
    return Score(ess / cpu_seconds, 1e9 * cpu_seconds / row_sweeps, ess, r_hat, float(traces[0].mean()))
