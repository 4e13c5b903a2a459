"""Plots of the numbers that every draw has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rpmx._diagnostics import r_hat
from rpmx._plots._canvas import BLUE, COLOURS, MOST_PANELS, RED, chosen, grid, label, legend, showing, whole_ticks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rpmx._fit import Fit


def trace(fit: "Fit", quantities: Sequence[str] | None) -> "Figure":
    title = "Draws of each chain."
    if quantities is None:
        judged = list(fit._traces.to_judge())
        names: Sequence[str] = judged[:MOST_PANELS]
        title += showing(len(names), len(judged), "quantities")
    else:
        names = chosen("quantities", quantities, list(fit._traces))
    figure, panels = grid(len(names), title, (5.0, 1.9), columns=2)
    for axes, name in zip(panels, names, strict=True):
        draws = fit.posterior(name)
        for chain, values in enumerate(draws):
            axes.plot(values, color=COLOURS[chain % len(COLOURS)], linewidth=0.6, alpha=0.8, label=f"chain {chain}")
        if (draws == draws.round()).all():
            whole_ticks(axes.yaxis)
        label(axes, name if (value := r_hat(draws)) is None else f"{name} (R-hat {value:.3f})", "draw")
    if len(fit.labels) <= len(COLOURS):
        legend(figure, len(COLOURS))
    return figure


def clusters(fit: "Fit") -> "Figure":
    numbers, counts = np.unique(fit.posterior("clusters"), return_counts=True)
    figure, (axes,) = grid(1, "Posterior of the number of clusters.", (6.4, 3.0))
    axes.bar(numbers, counts / counts.sum(), color=BLUE, label="draws")
    axes.axvline(fit.partition().max() + 1, color=RED, linestyle="--", label="point partition")
    axes.update_datalim([(max(numbers[0] - 1, 0.6), 0), (numbers[-1] + 1, 0)])
    axes.autoscale()
    whole_ticks(axes.xaxis)
    label(axes, x="clusters", y="probability")
    legend(figure)
    return figure
