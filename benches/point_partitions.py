"""Times `rpmx.point_partition` beside salso on one core, and prints a Markdown table."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import rpmx
import workloads
from numpy.typing import NDArray

# salso's default is 16 search runs. It gets 4 on the larger problem, which favours its time.
RUNS = {1_000: 16, 10_000: 4}


def expected_loss(estimate: NDArray[np.integer], draws: NDArray[np.integer], loss: str) -> float:
    """On salso's scale: bits, or disagreeing ordered pairs over the square of the rows."""

    def total(labels: NDArray[np.integer]) -> float:
        shares = np.unique(labels, return_counts=True)[1] / len(labels)
        return float(shares @ (np.log2(shares) if loss == "vi" else shares))

    return total(estimate) + float(np.mean([total(draw) - 2 * total(draw * 1000 + estimate) for draw in draws]))


def salso(rscript: str, draws: NDArray[np.integer], loss: str) -> tuple[float, NDArray[np.integer]]:
    with tempfile.TemporaryDirectory() as folder:
        draws.astype(np.int32).tofile(path := Path(folder) / "draws")
        arguments = [Path(__file__).parent / "peers" / "salso.R", path, draws.shape[1], loss, RUNS[draws.shape[1]]]
        seconds, *estimate = subprocess.check_output([rscript, *map(str, arguments)]).split()
    return float(seconds), np.array(estimate).astype(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="the Rscript of an R that has salso")
    parser.add_argument("--seeds", type=int, default=1, help="number of data seeds")
    parser.add_argument("--rows", type=int, nargs="+", choices=list(RUNS), default=list(RUNS))
    arguments = parser.parse_args()
    probe = [arguments.rscript, "-e", "library(salso)"]
    found = shutil.which(probe[0]) and subprocess.run(probe, capture_output=True).returncode == 0
    print("| rows | seed | loss | seconds | expected loss | salso's seconds | salso's loss |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    for rows in arguments.rows:
        for seed in range(1, arguments.seeds + 1):
            draws = workloads.partition_draws(np.random.default_rng(seed), rows)
            most = max(len(np.unique(draw)) for draw in draws)
            for loss in ("vi", "binder"):
                began = time.process_time()
                estimate = rpmx.point_partition(draws, loss, seed=1, threads=1, max_clusters=most)
                results = [(time.process_time() - began, estimate), *([salso(probe[0], draws, loss)] if found else [])]
                cells = [f"{seconds:.2f} | {expected_loss(labels, draws, loss):.6f}" for seconds, labels in results]
                print(
                    f"| {rows:,} | {seed} | {loss} | {' | '.join(cells)}{'' if found else ' | not found |'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
