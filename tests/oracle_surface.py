"""An outcome with a surface, written forwards: draw each group's scale, and average the response's density.

A normal response is jointly normal given the scales and variances. For a binary one, coefficients are drawn too.
"""

import functools
import itertools
import math

import numpy as np
from oracle_grid import Grid, all_partitions, subset_sums
from oracle_parts import numbers, terms, warped
from rpmx import outcomes, priors
from scipy import special

DRAWS = 2**14


def _functions(column, fitted, waves):
    """A covariate's lines and its first waves, by (function, row), centred on the `fitted` values."""
    seen = [value for value in fitted if value is not None]
    values, levels = np.array([*column, *seen]), sorted(set(seen))
    lines, curve = [values], []
    if levels == [0, 1]:
        lines = [2.0 * values]
    elif isinstance(levels[0], str):
        lines = [math.sqrt(2) * (values == level) for level in levels]
    else:
        quantiles = np.quantile(seen, np.linspace(0, 1, 49), method="nearest")
        ranks = [np.flatnonzero(quantiles == level).mean() for level in levels]
        share = sum(part * (x - x[0]) / np.ptp(x) for part, x in ((0.6, np.array(ranks)), (0.4, np.array(levels))))
        angle, orders = np.arccos(np.interp(values, levels, np.cos(np.pi * share))), range(1, waves + 1)
        curve = [np.cos(order * angle) / order / math.sqrt(sum(0.5 / each**2 for each in orders)) for order in orders]
    return [[each[: len(column)] - each[len(column) :].mean() for each in group] for group in (lines, curve)]


def _groups(surface, data, fitted, grid):
    """Each group's terms with its scale in every draw, and whether each covariate has a main effect."""
    assert surface.waves <= 3
    assert len(surface.covariates) <= 2
    options, earlier = np.array([0.0, *surface.scales]), {}

    def scale(kind, slabs):
        """The probabilities are integrated out, which leaves an urn for each kind."""
        urn = earlier.setdefault(kind, np.tile([1.0] + [slabs / len(surface.scales)] * len(surface.scales), (DRAWS, 1)))
        choice = (urn.cumsum(axis=1) < grid.uniform() * urn.sum(axis=1, keepdims=True)).sum(axis=1)
        urn[np.arange(DRAWS), choice] += 1
        return options[choice]

    groups, used, sides = [], {}, []
    for name in surface.covariates:
        lines, curve = _functions(data[name], fitted[name], surface.waves)
        own = [(lines, scale("line", 4.0))] + ([(curve, scale("curve", 0.5))] if curve else [])
        groups, used[name] = groups + own, sum(scales for _, scales in own) > 0
        sides.append((lines, _functions(data[name], fitted[name], min(surface.waves, 2))[1] or lines))
    if surface.interactions and len(sides) == 2:
        for kind, pair in enumerate(zip(*sides, strict=True)):
            products = [one * other for one, other in itertools.product(*pair)]
            groups.append((products, scale(kind, 0.5) * np.logical_and(*used.values())))
    return [(np.array(functions), scales) for functions, scales in groups], used


def _normal(outcome, data, fitted, groups, rows, grid):
    """Gives the density of these rows' responses in each draw, for their labels."""
    y, log_slope = (each[rows] for each in warped(outcome, data[outcome.response], fitted[outcome.response]))
    shared = sum((each.T @ each)[np.ix_(rows, rows)][..., None] * scales**2 for each, scales in groups)
    slab = outcome.coefficients
    if isinstance(slab, priors.SpikeSlab):
        assert slab.inclusion == 1 or not outcome.predictors
        slab = slab.slab
    assert slab.mean == outcome.intercept_prior.mean == 0
    design = [term[rows] for name in outcome.predictors for term in terms(outcome, data[name])]
    own = outcome.intercept_prior.variance + slab.variance * sum(np.outer(term, term) for term in design)
    if isinstance(outcome.variance, priors.InverseGamma):
        assert outcome.variance_by == "cluster"
        scale = grid.value(outcome.variance.scale)
        variances = np.array([1 / grid.gamma(outcome.variance.shape, scale)[:, 0] for _ in rows])
    else:
        variances = np.full((len(rows), 1), outcome.variance)

    def density(labels):
        """Conditions on one row after another."""
        within = (own * (labels[:, None] == labels))[..., None] + np.eye(len(rows))[..., None] * variances[labels]
        covariance, residuals, squares, determinant = shared + within, y[:, None], 0.0, 1.0
        for _ in rows:
            slopes = covariance[1:, 0] / covariance[0, 0]
            squares, determinant = squares + residuals[0] ** 2 / covariance[0, 0], determinant * covariance[0, 0]
            residuals = residuals[1:] - slopes * residuals[0]
            covariance = covariance[1:, 1:] - slopes[:, None] * covariance[0, 1:]
        return np.exp(log_slope.sum() - squares / 2) / np.sqrt(determinant * (2 * np.pi) ** len(rows))

    return density


def _binary(outcome, data, _, groups, rows, grid):
    """As `_normal`, with each cluster's intercept summed over Gauss-Hermite nodes."""
    assert not outcome.predictors
    values = sum(
        term[rows, None, None] * grid.normal(0, scales[:, None] ** 2) for each, scales in groups for term in each
    )
    (nodes, weights), prior = np.polynomial.hermite_e.hermegauss(12), outcome.intercept_prior
    signs = 2 * numbers(data[outcome.response])[rows, None, None] - 1
    chances = special.expit(signs * (values + prior.mean + math.sqrt(prior.variance) * nodes))
    marginals = subset_sums(chances, weights / weights.sum()).T.copy()
    return lambda labels: marginals[np.bincount(labels, 2 ** np.arange(len(rows))).astype(int)].prod(axis=0)


def surface_evidence(outcome, data, fitted):
    """By partition: the response's marginal density, and each covariate's chance of a main effect."""
    assert not outcome.confounders
    grid, y = Grid((DRAWS, 1)), numbers(data[outcome.response])
    (groups, used), rows = _groups(outcome.surface, data, fitted, grid), np.flatnonzero(~np.isnan(y))
    density = (_normal if isinstance(outcome, outcomes.Normal) else _binary)(outcome, data, fitted, groups, rows, grid)
    weights = np.array([np.ones(DRAWS), *used.values()]) / DRAWS
    averages = functools.cache(lambda labels: weights @ density(np.array(labels)))

    def among_responses(labels):
        order = {}
        return tuple(order.setdefault(labels[row], len(order)) for row in rows)

    evidence, *with_use = np.array([averages(among_responses(labels)) for labels in all_partitions(len(y))]).T
    return evidence, {("surface", name): each / evidence for name, each in zip(used, with_use, strict=True)}
