"""The posterior of a small table by brute force, sharing no code and no marginal formula with the samplers.

Each part is written forwards: draw its parameters from their priors, and give each row's log density.
Parameters are then averaged out over a quasi-random grid, for every subset of the rows.

Arrays have the axes (shared draw, cluster draw, row).
"""

import functools
import math

import numpy as np
from rpmx import outcomes, partitions, priors, selection, similarities
from scipy import special, stats


@functools.cache
def all_partitions(rows):
    """Labels in order of first appearance."""
    if rows == 1:
        return ((0,),)
    return tuple((*labels, new) for labels in all_partitions(rows - 1) for new in range(max(labels) + 2))


class Grid:
    """Hands out the dimensions of a Sobol sequence as draws."""

    def __init__(self, shape):
        points = stats.qmc.Sobol(32, rng=len(shape) + shape.index(1)).random(math.prod(shape))
        self.dimensions = iter(points.T.reshape(-1, *shape))

    def uniform(self):
        return next(self.dimensions)

    def normal(self, mean, variance):
        return mean + np.sqrt(variance) * special.ndtri(self.uniform())

    def gamma(self, shape, rate):
        return special.gammaincinv(shape, self.uniform()) / rate

    def value(self, given):
        """A fixed number, or a draw from a prior."""
        match given:
            case priors.Normal(mean, variance):
                return self.normal(mean, variance)
            case priors.Gamma(shape, rate):
                return self.gamma(shape, rate)
            case priors.InverseGamma(shape, scale):
                return 1 / self.gamma(shape, self.value(scale))
            case priors.Beta(a, b):
                return special.betaincinv(a, b, self.uniform())
            case priors.LogUniform(low, high):
                return low * (high / low) ** self.uniform()
            case priors.LogitNormal(mean, variance):
                return special.expit(self.normal(mean, variance))
            case priors.Inclusion(never, always, between):
                position = (self.uniform() - never) / (1 - never - always)
                return special.betaincinv(between.a, between.b, position.clip(0, 1))
        return given


class Draws:
    def __init__(self):
        self.shared, self.own = Grid((64, 1, 1)), Grid((1, 4096, 1))
        self.tags = {}
        """Numbers whose posterior mean, over rows, is wanted."""


def normal(x, mean, variance):
    return -0.5 * (np.log(2 * np.pi * variance) + (x - mean) ** 2 / variance)


def numbers(column):
    return np.array(column, dtype=float)


def block(draws, part, x, pull=1.0, centre=0.0):
    """The log density of two columns, by the first one's margin and the second given the first."""
    grid = draws.own if part.covariance == "cluster" else draws.shared
    (first, cross), (_, second) = part.scale if isinstance(part.covariance, str) else part.covariance
    slope, residual = cross / first, second - cross**2 / first
    if isinstance(part.covariance, str):
        residual = 1 / grid.gamma(part.freedom / 2, residual / 2)
        slope, first = grid.normal(slope, residual / first), 1 / grid.gamma((part.freedom - 1) / 2, first / 2)
    ratio = draws.shared.value(part.mean_variance_ratio)
    deviation = draws.own.normal(0, ratio * first)
    means = [part.mean + deviation, part.mean + slope * deviation + draws.own.normal(0, ratio * residual)]
    means = [pull * mean + (1 - pull) * own for mean, own in zip(means, np.broadcast_to(centre, 2), strict=True)]
    alone = normal(x[1], means[1], residual + slope**2 * first)
    given = normal(x[1], means[1] + slope * (x[0] - means[0]), residual)
    return np.where(np.isnan(x[0]), np.nan_to_num(alone), normal(x[0], means[0], first) + np.nan_to_num(given))


def levels_between(edges, codes):
    """The log probability that a standard normal falls between a level's edges."""
    below = [0.0, *map(special.ndtr, edges), 1.0]
    return np.log(sum((codes == code) * (below[code + 1] - below[code]) for code in range(len(edges) + 1)) + 1e-300)


def covariate(draws, part, chosen, name, column, training):
    """The log density of a covariate under a similarity and a selection."""
    shared, own = draws.shared, draws.own
    weight = draws.shared.value(chosen.inclusion) if chosen else 1.0
    pull = weight if isinstance(chosen, selection.Weighted) else 1.0
    x = numbers(column)
    seen = x[..., :training] if x.ndim > 1 else x[:training][~np.isnan(x[:training])]
    match part:
        case similarities.Normal() | similarities.OwnVariance():
            if isinstance(part, similarities.Normal):
                variance, spread = shared.value(part.variance), shared.value(part.mean_variance)
            else:
                variance = 1 / own.gamma(shared.value(part.shape), shared.value(part.scale))
                spread = shared.value(part.mean_variance_ratio) * variance
            mean = pull * own.normal(shared.value(part.mean), spread) + (1 - pull) * seen.mean()
            density, background, pull = normal(x, mean, variance), normal(x, seen.mean(), seen.var()), 1.0
        case similarities.Categorical():
            codes, concentration = np.nan_to_num(x).astype(int), shared.value(part.concentration)
            gammas = np.concatenate([own.gamma(concentration, 1) for _ in np.unique(seen)], axis=-1)
            density = np.log(gammas / gammas.sum(axis=-1, keepdims=True))[..., codes]
            background = np.log(np.bincount(seen.astype(int)) / len(seen))[codes]
        case similarities.Ordinal():
            location = own.normal(shared.value(part.mean), shared.value(part.mean_variance))
            density = levels_between([cut - location for cut in part.cuts], x)
            background = np.log(np.bincount(seen.astype(int)) / len(seen))[np.nan_to_num(x).astype(int)]
        case similarities.MultivariateNormal():
            density, pull = block(draws, part, x, pull, np.nanmean(seen, axis=1)), 1.0
            background = stats.multivariate_normal.logpdf(x.T, seen.mean(axis=1), np.cov(seen, ddof=0)) if chosen else 0
            name, x = name[0], 0.0
        case similarities.Count():
            density = stats.poisson.logpmf(x, own.gamma(shared.value(part.shape), shared.value(part.rate)))
            background = stats.poisson.logpmf(x, seen.mean())
    if isinstance(chosen, selection.PerCluster):
        weight = pull = own.uniform() < weight
    if chosen:
        draws.tags["clustering", name] = weight
        density = np.log(pull * np.exp(density) + (1 - pull) * np.exp(background) + 1e-300)
    return np.where(np.isnan(x), 0.0, density)


def linear_predictor(draws, outcome, data):
    def coefficient(prior, grid, name):
        slab = prior.slab if isinstance(prior, priors.SpikeSlab) else prior
        mean, variance, used = draws.shared.value(slab.mean), draws.shared.value(slab.variance), 1.0
        if isinstance(prior, priors.SpikeSlab):
            if ("regression", name) not in draws.tags:
                draws.tags["regression", name] = grid.uniform() < draws.shared.value(prior.inclusion)
            used = draws.tags["regression", name]
        return lambda: used * grid.normal(mean, variance)

    def term(prior, grid, name):
        draw, column = coefficient(prior, grid, name), data[name]
        if not any(isinstance(value, str) for value in column):
            return draw() * numbers(column)
        levels = sorted(set(column))
        return sum(draw() * ((np.array(column) == level) - outcome.intercept / len(levels)) for level in levels)

    total = coefficient(outcome.intercept_prior, draws.own, None)() if outcome.intercept else 0.0
    total = total + sum(term(outcome.coefficients, draws.own, name) for name in outcome.predictors)
    return total + sum(term(outcome.confounder_prior, draws.shared, name) for name in outcome.confounders)


def response(draws, outcome, data, training):
    if isinstance(outcome, outcomes.JointNormal | outcomes.Repeated):
        names = [*np.atleast_1d(outcome.response), *getattr(outcome, "covariates", ())]
        return block(draws, outcome.prior, numbers([data[name] for name in names]))
    y, eta = numbers(data[outcome.response]), linear_predictor(draws, outcome, data)
    match outcome:
        case outcomes.Normal(variance=priors.InverseGamma(shape, scale), variance_by="cluster"):
            density = normal(y, eta, 1 / draws.own.gamma(shape, draws.shared.value(scale)))
        case outcomes.Normal():
            density = normal(y, eta, draws.shared.value(outcome.variance))
        case outcomes.Binary():
            density = stats.binom.logpmf(y, numbers(data.get(outcome.trials, 1)), special.expit(eta))
        case outcomes.Count():
            density = stats.poisson.logpmf(y, numbers(data.get(outcome.exposure, 1)) * np.exp(eta))
        case outcomes.Categorical():
            logits = np.array([eta, linear_predictor(draws, outcome, data), linear_predictor(draws, outcome, data)])
            density = sum((y == level) * log for level, log in enumerate(special.log_softmax(logits, axis=0)))
        case outcomes.Ordinal():
            low, high = special.ndtri([np.mean(y[:training][~np.isnan(y[:training])] <= level) for level in (0, 1)])
            # The lower cut point is normal, truncated to lie below the fixed one.
            low = low + special.ndtri(draws.shared.uniform() * special.ndtr(high - low))
            density = levels_between([low - eta, high - eta], y)
        case outcomes.Survival(cuts=(cut,)):
            early, late = (eta + draws.own.value(outcome.hazard_prior) for _ in range(2))
            risk = np.exp(early) * np.minimum(y, cut) + np.exp(late) * np.maximum(y - cut, 0)
            density = numbers(data[outcome.status]) * np.where(y <= cut, early, late) - risk
    return np.where(np.isnan(y), 0.0, density)


def prior_mass(prior, labels):
    """By seating the rows one at a time."""
    if isinstance(prior, partitions.Cohesion):
        return np.exp(sum(prior.log_cohesion[size - 1] for size in np.bincount(labels)))
    concentration, discount, weights = _prior_grid(prior)
    mass, sizes = weights.copy(), [1]
    for seated, label in enumerate(labels[1:], start=1):
        if label == len(sizes):
            mass = mass * np.maximum(concentration + discount * len(sizes), 0) / (concentration + seated)
            sizes.append(1)
        else:
            mass = mass * (sizes[label] - discount) / (concentration + seated)
            sizes[label] += 1
    return mass.sum()


@functools.cache
def _prior_grid(prior):
    grid = Grid((1024, 1))
    concentration, weights = grid.value(prior.concentration), np.full((1024, 1), 1 / 1024)
    if not isinstance(prior, partitions.FiniteMixture):
        return concentration, grid.value(getattr(prior, "discount", 0.0)), weights
    components = prior.components
    if isinstance(components, priors.Poisson):
        weights, components = weights * stats.poisson.pmf(np.arange(30), components.mean), np.arange(1, 31)
    return components * concentration, -concentration, weights


def enumerate_posterior(model, data, training):
    """Every partition's joint mass with the data, and each tag's mean given each partition."""
    rows = len(next(iter(data.values())))
    labels = all_partitions(rows)
    subsets = (np.arange(2**rows)[:, None] >> np.arange(rows) & 1).astype(float)
    # Each partition's clusters as subset numbers, padded with the empty subset.
    clusters = (2 ** np.arange(rows) * (np.array(labels)[:, None, :] == np.arange(rows)[:, None])).sum(axis=-1)
    mass, means = np.array([prior_mass(model.partition, partition) for partition in labels]), {}
    parts = [functools.partial(response, outcome=model.outcome, data=data, training=training)] if model.outcome else []
    for name, part in model.covariates.items():
        parts.append(
            functools.partial(
                covariate,
                part=part,
                chosen=model.selection,
                name=name,
                column=data[name] if name in data else [data[member] for member in name],
                training=training,
            )
        )
    for part in parts:
        draws = Draws()
        densities = np.broadcast_arrays(part(draws), np.zeros((1, 1, rows)), *draws.tags.values())
        marginals, tagged = [], []
        for density, _, *tags in zip(*densities, strict=True):
            likelihoods = np.exp(density @ subsets.T)
            marginals.append(likelihoods.mean(axis=0))
            tagged.append([tag[:, 0] @ likelihoods / (likelihoods.sum(axis=0) + 1e-300) for tag in tags])
        joint = np.array(marginals)[:, clusters].prod(axis=-1)
        mass = mass * joint.mean(axis=0)
        for index, tag in enumerate(draws.tags):
            shares = (np.array(tagged)[:, index] * subsets.mean(axis=1))[:, clusters].sum(axis=-1)
            means[tag] = (joint * shares).sum(axis=0) / joint.sum(axis=0)
    return mass, means
