"""Runs rpmx beside the installed peers, and prints a Markdown table.

pylace pins old versions of polars and pandas, so `--pylace` names the Python of its own environment.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import rpmx
import workloads
from cases import CASES, Case
from scoring import Length, Score, score

PEERS = Path(__file__).parent / "peers"
ONE_THREAD = dict.fromkeys(("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Peer:
    command: list[str]

    @classmethod
    def find(cls, name: str, pylace: str) -> "Peer | None":
        if name == "pylace":
            probe, command = [pylace, "-c", "import lace"], [pylace, "pylace.py"]
        else:
            probe, command = ["Rscript", "-e", f"library({name})"], ["Rscript", f"{name}.R"]
        found = shutil.which(probe[0]) and subprocess.run(probe, capture_output=True).returncode == 0
        return cls(command) if found else None

    def run(self, table: pl.DataFrame, length: Length, setting: str) -> Score:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            table.write_csv(folder / "table.csv")
            labels, seconds = [], 0.0
            for chain in range(1, length.chains + 1):
                arguments = [
                    folder / "table.csv",
                    folder / "out",
                    length.sweeps,
                    length.warmup,
                    length.thin,
                    chain,
                    setting,
                ]
                command = [*self.command, *map(str, arguments)]
                subprocess.run(command, cwd=PEERS, env=os.environ | ONE_THREAD, stdout=subprocess.DEVNULL, check=True)
                labels.append(np.fromfile(folder / "out.labels", dtype=np.int32).reshape(-1, len(table)))
                seconds += float((folder / "out.seconds").read_text())
        return score(np.array(labels), seconds, length)


def run_rpmx(case: Case, table: pl.DataFrame, seed: int) -> Score:
    began = time.process_time()
    fit = case.model(table).fit(table, **vars(case.length), seed=seed, threads=1, progress=False)
    return score(fit.labels, time.process_time() - began, case.length)


def describe(scores: list[Score]) -> str:
    figures = ((s.ess_per_second, s.ns_per_row_sweep, s.clusters) for s in scores)
    rate, cost, clusters = map(statistics.median, zip(*figures, strict=True))
    converged = f"{sum(s.converged for s in scores)}/{len(scores)}"
    return f"{rate:,.{0 if rate >= 100 else 2}f} | {cost:,.0f} | {converged} | {clusters:.1f}"


def compare(name: str, case: Case, seeds: range, pylace: str, alone: bool) -> str:
    tables = [workloads.table(case.workload, seed) for seed in seeds]
    ours = [run_rpmx(case, table, seed) for table, seed in zip(tables, seeds, strict=True)]
    peer = None if alone else Peer.find(case.peer, pylace)
    if peer is None:
        return f"| {name} | {describe(ours)} | {case.peer} {'not run' if alone else 'not found'} | | | | | |"
    # Where the peer has several samplers, it gets its best on each table.
    theirs = [
        max(
            (peer.run(table, case.peer_length, setting) for setting in case.peer_settings),
            key=lambda s: s.ess_per_second,
        )
        for table in tables
    ]
    ratios = [
        b.ns_per_row_sweep / a.ns_per_row_sweep if case.per_sweep else a.ess_per_second / b.ess_per_second
        for a, b in zip(ours, theirs, strict=True)
    ]
    ratio = f"{statistics.median(ratios):,.0f} ({min(ratios):,.0f} to {max(ratios):,.0f})"
    return f"| {name} | {describe(ours)} | {case.peer} | {describe(theirs)} | {ratio}{' a sweep' * case.per_sweep} |"


def thread_scaling(seeds: range) -> str:
    def seconds(threads: int, seed: int) -> float:
        table = workloads.table("ppmx_medium", seed)
        began = time.perf_counter()
        rpmx.ppmx("y", continuous=rpmx.similarities.OwnVariance()).fit(
            table, seed=seed, threads=threads, progress=False
        )
        return time.perf_counter() - began

    gains = [seconds(1, seed) / seconds(2, seed) for seed in seeds]
    return (
        f"Two threads are {statistics.median(gains):.2f} times as fast as one ({min(gains):.2f} to {max(gains):.2f})."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*CASES, "threads"], help=f"any of {', '.join(CASES)}, threads")
    parser.add_argument("--seeds", type=int, default=3, help="number of data seeds")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--pylace", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--alone", action="store_true", help="run no peer")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {*CASES, "threads"}:
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    warnings.simplefilter("ignore", rpmx.ConvergenceWarning)
    figures = "ESS/s | ns/row/sweep | converged | clusters"
    print(f"| case | {figures} | peer | {figures} | ratio |\n|---|{'--:|' * 4}---|{'--:|' * 5}")
    for name in filter(CASES.__contains__, arguments.cases):
        print(compare(name, CASES[name], seeds, arguments.pylace, arguments.alone), flush=True)
    if "threads" in arguments.cases:
        print(f"\n{thread_scaling(seeds)}")


if __name__ == "__main__":
    main()
