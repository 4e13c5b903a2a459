"""Long tables of what is predicted for new rows over time."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from rpmx import _core, outcomes
from rpmx._errors import ModelError
from rpmx._part import Range, one_of
from rpmx._table import Data, Table
from rpmx.outcomes._base import ENDS

if TYPE_CHECKING:
    from rpmx._fit import Fit

_TIME = Range(0.0, 1e50, "a finite time from 0 on")


def survival_table(fit: "Fit", new: Data, times: ArrayLike, coverage: float, quantity: str) -> pl.DataFrame:
    """`quantity` is "survival" or "hazard"."""
    outcome = fit.model.outcome
    if not isinstance(outcome, outcomes.Survival):
        raise ModelError(f"Only a model with outcomes.Survival has a {quantity} curve.")
    points = np.array([one_of("Each of `times`", time, _TIME) for time in np.asarray(times, dtype=object).ravel()])
    scale, rows = fit._schema[outcome.response].scale, fit._new_rows(Table(new))
    values = _core.predict(fit._sample, rows, coverage, (points / scale).tolist()).reshape(-1, 2, 3)
    figures = values[:, 0] if quantity == "survival" else values[:, 1] / scale
    table = {"row": np.arange(len(rows)).repeat(len(points)), "time": np.tile(points, len(rows))}
    return pl.DataFrame(table | dict(zip((quantity, "lower", "upper"), figures.T, strict=True)))


def trajectory_table(fit: "Fit", new: Data, coverage: float) -> pl.DataFrame:
    outcome = fit.model.outcome
    if not isinstance(outcome, outcomes.Repeated):
        raise ModelError("Only a model with outcomes.Repeated has trajectories.")
    rows, times = fit._new_rows(Table(new)), pl.Series("time", outcome._times())
    values = outcome._by_response(_core.predict(fit._sample, rows, coverage, None), fit._schema).reshape(-1, len(ENDS))
    if (numbers := times.cast(pl.Float64, strict=False)).null_count() == 0:
        times = numbers
    table = {
        "row": np.arange(len(rows)).repeat(len(times)),
        "time": pl.Series(times.to_list() * len(rows), dtype=times.dtype),
    }
    return pl.DataFrame(table | dict(zip(ENDS, values.T, strict=True)))
