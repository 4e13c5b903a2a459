"""Plots of which covariates matter, and by how much."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rpmx._design import INTERCEPT
from rpmx._errors import ModelError
from rpmx._plots._canvas import BLUE, MOST_PANELS, RED, Estimates, chosen, grid, intervals, legend, plain, showing
from rpmx._table import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rpmx._fit import Fit

_MOST_COVARIATES = 100
_IN_A_COLUMN = 50
_KINDS = {"clustering": ("shapes the clusters", BLUE, "o"), "regression": ("explains the response", RED, "x")}


def inclusion(fit: "Fit") -> "Figure":
    table = fit.selection()
    if not (kinds := [kind for kind in _KINDS if table[kind].count()]):
        raise ModelError("This model selects no covariates. Give it `selection`, or `priors.SpikeSlab` coefficients.")
    highest = pl.max_horizontal(kinds)
    table = table.filter(highest.is_not_null()).sort(highest, descending=True, maintain_order=True)
    parts = list(table.head(_MOST_COVARIATES).iter_slices(_IN_A_COLUMN))
    title = "Posterior inclusion." + showing(_MOST_COVARIATES, len(table), "covariates")
    figure, panels = grid(len(parts), title, (6.4, 0.6 + 0.19 * len(parts[0])))
    for axes, part in zip(panels, parts, strict=True):
        for kind in kinds:
            words, colour, marker = _KINDS[kind]
            axes.plot(part[kind].to_numpy(), range(len(part)), marker, color=colour, fillstyle="none", label=words)
        axes.set_yticks(range(len(part)), [plain(name, 44, 1) for name in part["covariate"]])
        axes.set(xlim=(-0.03, 1.03), ylim=(len(parts[0]) - 0.5, -0.5), xlabel="inclusion", axisbelow=True)
        axes.grid(color="0.9")
    legend(figure)
    return figure


def coefficients(fit: "Fit", profile: Data | None, terms: Sequence[str] | None, coverage: float) -> "Figure":
    table = fit.coefficients(profile, coverage)
    panels = {
        str(term): Estimates(str(term), part["mean"].to_numpy(), part["lower"].to_numpy(), part["upper"].to_numpy(), 0)
        for (term,), part in table.group_by("term", maintain_order=True)
    }
    if terms is not None:
        names = chosen("terms", terms, panels)
    elif panels and all(term.startswith(INTERCEPT) for term in panels):
        raise ModelError("This model has no predictors or confounders. plot.profiles() shows each cluster's outcome.")
    else:
        clarity = {term: _clarity(panel) for term, panel in panels.items()}
        clearest = sorted([term for term in panels if clarity[term]] or panels, key=lambda term: -clarity[term])
        names = [term for term in panels if term in clearest[:MOST_PANELS]]
    title = f"Coefficients, with {100 * coverage:g}% intervals." + showing(len(names), len(panels), "terms")
    return intervals(title, [panels[name] for name in names], table.columns[0], "zero")


def _clarity(term: Estimates) -> float:
    """A term's greatest distance from zero, in widths of its interval. 0 if it is switched off in every group."""
    widths = term.upper - term.lower
    return float(np.max(np.abs(term.mean) / np.where(widths > 0, widths, np.inf)))
