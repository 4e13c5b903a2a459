"""Running chains, and the arrays that they leave."""

import contextlib
import dataclasses
import json
import secrets
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rpmx import _core
from rpmx._errors import ModelError
from rpmx._part import flag, whole
from rpmx._values import Floats

MAX_DRAW_BYTES = 8e9

Labels = NDArray[np.int16]
Traces = list[tuple[str, int | None]]
"""The name of each number that every draw has, and the table column that it belongs to."""
Chain = tuple[Labels, Floats, Floats, NDArray[np.uint8], NDArray[np.uint64]]


@dataclass(frozen=True)
class Settings:
    chains: int
    draws: int
    warmup: int
    thin: int
    seed: int
    threads: int
    """Zero for one a core."""
    first_chain: int = 0
    moves: str = "all"

    @property
    def sweeps(self) -> int:
        return self.warmup + self.draws * self.thin

    @classmethod
    def checked(cls, chains: int, draws: int, warmup: int, thin: int, seed: int | None, threads: int | None) -> Self:
        return cls(
            whole("`chains`", chains, high=10_000),
            whole("`draws`", draws),
            whole("`warmup`", warmup, low=0),
            whole("`thin`", thin, high=10**6),
            checked_seed(seed),
            checked_threads(threads),
        )


def checked_seed(seed: int | None) -> int:
    return secrets.randbits(63) if seed is None else whole("`seed`", seed, low=0, high=2**64 - 1)


def checked_threads(threads: int | None) -> int:
    return 0 if threads is None else whole("`threads`", threads, high=1024)


@dataclass(frozen=True, eq=False)
class Sample:
    """All that the core needs to answer questions about a fit. It reads these fields by name."""

    model: str
    table: Floats
    settings: Settings
    names: Traces
    labels: Labels
    traces: Floats
    numbers: Floats
    flags: NDArray[np.uint8]
    lengths: NDArray[np.uint64]

    def chains(self) -> Iterator[Chain]:
        count = self.settings.chains
        numbers, flags = self.lengths.reshape(count, -1, 2).sum(axis=1).cumsum(axis=0)[:-1].T
        labels, traces, lengths = (values.reshape(count, -1) for values in (self.labels, self.traces, self.lengths))
        return zip(labels, traces, np.split(self.numbers, numbers), np.split(self.flags, flags), lengths, strict=True)

    def by_draw(self, values: NDArray[Any]) -> NDArray[Any]:
        """A read-only view of a flat array, by (chain, draw, …)."""
        view = values.reshape(self.settings.chains, self.settings.draws, -1)
        view.flags.writeable = False
        return view


def sample(
    model: str,
    table: Floats,
    settings: Settings,
    progress: bool | None = False,
    executor: Executor | None = None,
    earlier: Sample | None = None,
) -> tuple[Sample | None, bool]:
    """The draws, unless there are none, and whether Ctrl-C cut them short. They follow any `earlier` ones."""
    if executor is not None and not isinstance(executor, Executor):
        raise ModelError(f"`executor` must be a concurrent.futures.Executor, not {executor!r}.")
    names, draw_bytes = _core.layout(model, table)
    had = earlier.settings.draws if earlier else 0
    _refuse_if_too_large(dataclasses.replace(settings, draws=had + settings.draws), len(table), draw_bytes)
    with _progress_bar(progress, settings.chains * settings.sweeps) as report:
        if executor is None:
            chains, interrupted = _run(model, table, settings, report, earlier)
        else:
            chains, interrupted = _run_on(executor, model, table, settings, report)
    if earlier:
        settings = earlier.settings
        pieces = zip(earlier.chains(), chains, strict=True)
        chains = [_joined(piece) for piece in pieces]
    chains = [chain for chain in chains if len(chain[-1])]
    if not chains:
        return None, interrupted
    draws = min(len(chain[-1]) for chain in chains) // 2
    settings = dataclasses.replace(settings, chains=len(chains), draws=draws)
    return Sample(model, table, settings, names, *_joined(_first_draws(chain, draws) for chain in chains)), interrupted


def _joined(chains: Iterable[Chain]) -> Chain:
    return cast(Chain, tuple(np.concatenate(field) for field in zip(*chains, strict=True)))


def _run(
    model: str, table: Floats, settings: Settings, report: Callable[[int], None] | None, earlier: Sample | None = None
) -> tuple[list[Chain], bool]:
    chains, interruption = _core.sample(model, table, json.dumps(vars(settings)), settings.threads, report, earlier)
    if interruption is not None and not isinstance(interruption, KeyboardInterrupt):
        raise interruption
    return chains, interruption is not None


def _run_on(
    executor: Executor, model: str, table: Floats, settings: Settings, report: Callable[[int], None] | None
) -> tuple[list[Chain], bool]:
    """On Ctrl-C, the chains that had finished."""
    stop = _Stop()
    chains: list[Chain] = []
    singles = (dataclasses.replace(settings, chains=1, first_chain=chain) for chain in range(settings.chains))
    jobs = [executor.submit(_run, model, table, single, stop) for single in singles]
    try:
        for job in jobs:
            (chain,), interrupted = job.result()
            if interrupted:
                return chains, True
            chains.append(chain)
            if report:
                report(len(chains) * settings.sweeps)
    except KeyboardInterrupt:
        return chains, True
    finally:
        stop.requested = True
        for job in jobs:
            job.cancel()
    return chains, False


class _Stop:
    """A progress callback that ends jobs which run on threads of this process, where Ctrl-C cannot reach them."""

    requested = False

    def __call__(self, done: int) -> None:
        if self.requested:
            raise KeyboardInterrupt


def _first_draws(chain: Chain, draws: int) -> Chain:
    labels, traces, numbers, flags, lengths = chain
    made = len(lengths) // 2
    kept_numbers, kept_flags = lengths.reshape(made, 2)[:draws].sum(axis=0)
    return (
        labels[: len(labels) // made * draws],
        traces[: len(traces) // made * draws],
        numbers[:kept_numbers],
        flags[:kept_flags],
        lengths[: 2 * draws],
    )


def _refuse_if_too_large(settings: Settings, rows: int, draw_bytes: int) -> None:
    size = settings.chains * settings.draws * draw_bytes
    if size > MAX_DRAW_BYTES:
        raise ModelError(
            f"{settings.chains} chains of {settings.draws:,} draws of {rows:,} rows need {size / 1e9:,.0f} GB of "
            f"memory, and the limit is {MAX_DRAW_BYTES / 1e9:.0f} GB. "
            "Keep fewer `draws`, and raise `thin` to run as long."
        )


@contextlib.contextmanager
def _progress_bar(wanted: bool | None, sweeps: int) -> Iterator[Callable[[int], None] | None]:
    if wanted is None:
        wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not flag("`progress`", wanted):
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task("Sampling", total=sweeps)
        yield lambda done: bar.update(task, completed=done, refresh=True)
        bar.update(task, completed=sweeps)
