"""Plots of the point partition: how sure it is, and what sets its clusters apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rpmx import outcomes
from rpmx._clusters import Profile, cluster_table, profiles
from rpmx._coclustering import coclustering
from rpmx._columns import Column
from rpmx._part import checked_coverage
from rpmx._plots._canvas import MOST_PANELS, RED, Array, Estimates, chosen, grid, intervals, label, showing
from rpmx._plots._rows import dates
from rpmx.outcomes._base import ENDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rpmx._fit import Fit

_MOST_ROWS = 600
_OUTCOME_PANELS = 8
_LEVELS_BY_DEFAULT = 4
# In standard deviations. Selection gives a covariate that it switches off all but the same value in every cluster.
_NEGLIGIBLE = 0.01


def heat_map(fit: "Fit") -> "Figure":
    partition = fit.partition()
    # Even steps through the sorted rows keep each cluster's share.
    count = min(len(partition), _MOST_ROWS)
    rows = np.argsort(partition, kind="stable")[np.arange(count) * len(partition) // count]
    title = "How often two rows share a cluster." + showing(count, len(partition), "rows")
    figure, (axes,) = grid(1, title, (7.6, 5.9))
    shares, labels = coclustering(fit.labels[..., rows]), partition[rows]
    order = np.lexsort((-(shares * np.equal.outer(labels, labels)).sum(axis=1), labels))
    image = axes.imshow(shares[np.ix_(order, order)], cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="posterior probability", shrink=0.8)
    ticks: dict[float, str] = {}
    for cluster, start, size in zip(*np.unique(labels, return_index=True, return_counts=True), strict=True):
        x, y = start - 0.5 + size * np.array([[0, 0, 1, 1, 0], [0, 1, 1, 0, 0]])
        axes.plot(x, y, color=RED, linewidth=0.8, scalex=False, scaley=False)
        if (middle := start + (size - 1) / 2) - max(ticks, default=-count) > count / 36:
            ticks[middle] = str(cluster)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(list(ticks), list(ticks.values()))
    axes.spines[:].set_visible(True)
    label(axes, x="rows, by cluster", y="rows, by cluster")
    return figure


def cluster_profiles(fit: "Fit", covariates: Sequence[str] | None, coverage: float) -> "Figure":
    labels, coverage, schema = fit.partition(), checked_coverage(coverage), fit._schema
    described = {profile.column.name: _quantities(profile, labels) for profile in profiles(fit, labels)}
    total = sum(map(len, described.values()))
    responses = [described.pop(column.name, []) for column in schema.columns[: schema.responses]]
    # Every response's mean comes before any spread, and a spread that all clusters share says nothing.
    outcome = [parts[0] for parts in responses if parts]
    outcome += [part for parts in responses for part in parts[1:] if part.apart or labels.max() == 0]
    ranked = {name: sorted(parts, key=lambda part: -part.apart) for name, parts in described.items()}
    if covariates is None:
        ordered = sorted(ranked.values(), key=lambda parts: -parts[0].apart)
        differing = [parts for parts in ordered if parts[0].apart > _NEGLIGIBLE] or ordered
        offered = [part for parts in differing for part in parts[:_LEVELS_BY_DEFAULT]]
        shown = [*outcome[:_OUTCOME_PANELS], *offered][:MOST_PANELS]
    else:
        offered = [part for name in chosen("covariates", covariates, ranked) for part in ranked[name][:MOST_PANELS]]
        shown = [*outcome[:MOST_PANELS], *offered]
    prefix = "outcome: restricted mean " if isinstance(fit.model.outcome, outcomes.Survival) else "outcome: "
    panels = [part.estimates("" if part.column.name in ranked else prefix, labels, coverage) for part in shown]
    title = f"Cluster profiles, with {100 * coverage:g}% intervals." + showing(len(panels), total, "quantities")
    return intervals(title, panels, "cluster", "average over all rows")


@dataclass(frozen=True)
class _Quantity:
    column: Column
    name: str
    draws: Array
    overall: float
    deviation: float
    """Among the rows, or 0 for what rows have no value of, such as a rate or a spread."""
    apart: float
    """The standard deviation of the clusters' means, as a multiple of `deviation` if there is one."""

    def estimates(self, prefix: str, labels: Array, coverage: float) -> Estimates:
        table = cluster_table(labels, [Profile(self.column, {self.name: self.draws})], coverage)
        mean, lower, upper = (table[f"{self.name}_{end}"].to_numpy() for end in ENDS)
        overall, least = self.overall, _NEGLIGIBLE * self.deviation
        title = prefix + (f"P({self.name})" if self.column.levels else self.name)
        if mean.dtype.kind == "M":
            return Estimates(title, mean, lower, upper, dates(overall), dates(least) - dates(0))
        return Estimates(title, mean, lower, upper, overall, least)


def _quantities(profile: Profile, labels: Array) -> list[_Quantity]:
    """Of two levels, the second says everything."""
    column, sizes, result = profile.column, np.bincount(labels), []
    for code, (name, draws) in enumerate(profile.quantities.items()):
        share, means = column.shares[code] if column.levels else 0.0, draws.mean(axis=0)
        deviation = column.deviation if name == column.name else np.sqrt(share * (1 - share))
        overall = np.average(means, weights=sizes)
        apart = np.sqrt(np.average((means - overall) ** 2, weights=sizes)) if np.ptp(means) else 0.0
        result.append(_Quantity(column, name, draws, overall, deviation, apart / (deviation or 1.0)))
    return result[len(column.levels) == 2 :]
