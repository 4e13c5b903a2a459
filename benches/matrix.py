"""What every model and operation costs on tables of each size, in CPU time on one thread, as Markdown tables.

fits        each preset, partition prior, outcome and selection: a short single chain, which is mostly early sweeps
operations  reading, saving, summaries, plots and commands, on a fit of a hundred draws; `rpmx fit` always fits ppmx
growth      exits 1 unless ten times the rows, or the similarities, cost at most twelve times the time and memory
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matrix_cells as cells
from matrix_cells import COMMANDS, MODELS, OPERATIONS, READERS, Size
from measuring import Figures, Limits, announced, print_header, print_row

MOST_GROWTH = 12
# Rows and covariates, before and after. Each pair has one sampler: rpmx changes it at 100,000 rows.
GROWTHS = [((2_500, 10), (25_000, 10)), ((100_000, 10), (1_000_000, 10)), ((5_000, 20), (5_000, 200))]
GROWTH_MODELS = ["ppmx", "profile_regression"]


class Runner:
    """Leaves out a cell whose like failed on a table that was no larger."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._failed: list[tuple[str, Size]] = []

    def run(
        self, benchmark: Callable[..., Figures], size: Size, name: str, *more: object, fresh: bool = False
    ) -> dict[str, Any]:
        if any(name == like and size.rows >= at.rows and size.covariates >= at.covariates for like, at in self._failed):
            return {"failure": "not run"}
        figures = self.limits.run(benchmark, size, name, *more, fresh=fresh)
        if "failure" in figures:
            self._failed.append((name, size))
        return figures

    def write_table(self, size: Size, with_csv: bool = False) -> None:
        if failure := self.limits.run(cells.write_table, size, with_csv).get("failure"):
            sys.exit(f"No table of {size.rows:,} rows by {size.covariates}: {failure}.")


def scaled(figures: dict[str, Any], name: str, factor: float) -> float | None:
    return figures[name] * factor if name in figures else None


def fits(runner: Runner, size: Size, models: Sequence[str]) -> None:
    runner.write_table(size)
    print(f"\n### Fits of {size.rows:,} rows by {size.covariates} covariates")
    costs = ("bind µs/row", "start-up µs/row", "ns/row/sweep")
    print_header("model", *costs, "sweeps", "clusters", "added MB", "predict ns/row/draw", "note")
    factors = {"bind": 1e6 / size.rows, "start": 1e6 / size.rows, "sweep": 1e9 / size.rows}
    factors |= {"sweeps": 1, "clusters": 1, "memory": 1, "predict": 1e9}
    for name in models:
        figures = runner.run(cells.fitting, size, name, size.sweeps)
        print_row([name, *(scaled(figures, *each) for each in factors.items()), figures.get("failure")])


def operations(runner: Runner, size: Size, model: str, names: Sequence[str]) -> None:
    runner.write_table(size, with_csv=True)
    fitted = {} if set(names) <= set(READERS) else runner.run(cells.write_fit, size, model)
    state = fitted.get("failure") or (f"{fitted['clusters']} clusters" if fitted else "no fit")
    print(f"\n### Operations on {size.rows:,} rows by {size.covariates} covariates ({model}, {state})")
    print_header("operation", "seconds", "µs/row", "peak MB", "note")
    for name in names:
        benchmark = cells.reading if name in READERS else cells.command if name in COMMANDS else cells.operation
        if "failure" in fitted and name not in READERS:
            figures: dict[str, Any] = {"failure": "not run"}
        else:
            figures = runner.run(benchmark, size, name, fresh=name not in OPERATIONS)
        costs = (scaled(figures, "seconds", factor) for factor in (1, 1e6 / size.rows))
        print_row([name, *costs, figures.get("memory"), figures.get("failure")])


def growth(runner: Runner, pairs: Sequence[Sequence[Size]], models: Sequence[str], sweeps: int) -> bool:
    print(f"\n### Growth, as multiples, over {sweeps} sweeps")
    print_header("model", "from", "to", "clusters", "bind", "start-up", "sweep", "whole fit", "memory", "verdict")
    holds = True
    for pair in pairs:
        for size in pair:
            runner.write_table(size)
        for name in models:
            small, large = (runner.run(cells.fitting, size, name, sweeps, False) for size in pair)
            shown: list[object] = [None] * 6
            if not (verdict := small.get("failure") or large.get("failure")):
                for each in (small, large):
                    each["fit"] = each["bind"] + each["start"] + sweeps * each["sweep"]
                ratios = [large[key] / max(small[key], 1e-9) for key in ("bind", "start", "sweep", "fit", "memory")]
                shown = [f"{small['clusters']:.1f} to {large['clusters']:.1f}", *ratios]
                verdict = "holds" if max(ratios[2:]) <= MOST_GROWTH else "too steep"
            holds &= verdict == "holds"
            print_row([name, *(f"{size.rows:,} × {size.covariates}" for size in pair), *shown, verdict])
    return holds


def main() -> int:
    every = [*READERS, *OPERATIONS, *COMMANDS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=["fits", "operations", "growth"], help="by default all three")
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 5_000, 100_000])
    parser.add_argument("--covariates", nargs="+", type=int, default=[5, 200])
    parser.add_argument("--models", nargs="+", choices=MODELS, metavar="MODEL", help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--operations", nargs="+", choices=every, default=every, metavar="NAME", help=", ".join(every))
    parser.add_argument("--sweeps", type=int, default=100, help="the length of the chains that measure growth")
    parser.add_argument("--seed", type=int, help="by default a fresh one")
    parser.add_argument("--seconds", type=int, default=120, help="each cell's limit on CPU time")
    parser.add_argument("--gigabytes", type=float, default=8, help="each cell's limit on memory")
    arguments = parser.parse_args()
    limits, seed = Limits(arguments.seconds, arguments.gigabytes), announced(arguments.seed)
    with tempfile.TemporaryDirectory() as folder:
        shapes = sorted(itertools.product(arguments.rows, arguments.covariates), key=lambda shape: shape[0] * shape[1])
        sizes = [Size(*shape, seed, Path(folder)) for shape in shapes]
        if arguments.part in (None, "fits"):
            runner = Runner(limits)
            for size in sizes:
                fits(runner, size, arguments.models or list(MODELS))
        if arguments.part in (None, "operations"):
            for model in arguments.models or ["ppmx"]:
                runner = Runner(limits)
                for size in sizes:
                    operations(runner, size, model, arguments.operations)
        if arguments.part in (None, "growth"):
            pairs = [[Size(*shape, seed, Path(folder)) for shape in pair] for pair in GROWTHS]
            return not growth(Runner(limits), pairs, arguments.models or GROWTH_MODELS, arguments.sweeps)
    return 0


if __name__ == "__main__":
    sys.exit(main())
