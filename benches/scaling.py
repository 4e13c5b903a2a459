"""How fits and summaries grow with the table, in CPU seconds. Each case has its own process, for its peak memory."""

import multiprocessing
import resource
import time
import warnings
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import polars as pl
import rpmx

T = TypeVar("T")

# The preset, the rows, the covariates, and each chain's warm-up sweeps and draws.
CASES = [
    ("ppmx", 1_000, 10, 1000),
    ("rpms", 1_000, 10, 1000),
    ("rpms", 10_000, 10, 100),
    ("rpms", 1_000, 100, 100),
    ("rpms", 1_000, 1_000, 100),
    ("ppmx", 100_000, 3, 50),
]


def table(rows: int, covariates: int) -> pl.DataFrame:
    """Two covariates tell three groups apart, and a third has another slope in each."""
    rng = np.random.default_rng(1)
    group, x = rng.integers(3, size=rows), rng.normal(size=(covariates, rows))
    x[:2] += 4 * np.array([[-1, 0, 1], [0, 1, -1]])[:, group]
    return pl.DataFrame({"y": rng.normal((group - 1) * 2 * x[2])} | {f"x{j}": column for j, column in enumerate(x)})


def timed(call: Callable[[], T]) -> tuple[T, float]:
    began = time.process_time()
    return call(), time.process_time() - began


def run(preset: str, rows: int, covariates: int, sweeps: int) -> str:
    warnings.simplefilter("ignore", rpmx.ConvergenceWarning)
    data = table(rows, covariates)
    model = getattr(rpmx, preset)("y", selection=rpmx.selection.PerCluster() if preset == "rpms" else None)
    fit, fitting = timed(lambda: model.fit(data, warmup=sweeps, draws=sweeps, seed=1, threads=1, progress=False))
    seconds = [fitting, timed(fit.summary)[1], timed(lambda: fit.predict(data.head(1000)))[1]]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    cells = [f"{rows:,}", f"{covariates:,}", str(2 * sweeps), f"{fitting / (8 * sweeps * rows) * 1e9:,.0f}"]
    return f"| `{preset}` | {' | '.join(cells + [f'{value:.2f}' for value in seconds])} | {peak:,.0f} |"


if __name__ == "__main__":
    print("| preset | rows | covariates | sweeps | ns/row/sweep | fit | summary | predict 1,000 | peak MB |")
    print(f"|---|{'--:|' * 8}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for case in CASES:
            print(pool.apply(run, case), flush=True)
