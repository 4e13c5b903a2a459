"""Similarities: how likely a covariate's values are to come from one cluster.

Each is the marginal ∫ Π q(x_i | ξ) q(ξ) dξ over the cluster's rows, and missing values drop out of the
product. Unless the model has `standardize=False`, continuous columns are centred and scaled first and
hyperparameters are read on that scale.
"""

import dataclasses
from typing import ClassVar, Self

from rpmx import priors
from rpmx._columns import Column, Counts, Levels, Measurements
from rpmx._part import POSITIVE, Part, Spec


class Similarity(Part, abstract=True):
    """The base class of similarities."""

    _reads: ClassVar[type[Column]]

    def _resolve(self, column: Column) -> Self:
        """Fill in defaults that depend on the column."""
        return self

    def _spec_for(self, column: Column) -> Spec:
        return self._spec()


class Normal(Similarity):
    """x ~ N(ξ, variance) and ξ ~ N(mean, mean_variance). All clusters have the same variance."""

    _reads = Measurements

    variance: float | priors.InverseGamma = 0.5
    mean: priors.Real = 0.0
    mean_variance: priors.Positive = 1.0

    def __post_init__(self) -> None:
        self._check("variance", POSITIVE, priors.InverseGamma)
        priors.check_real(self, "mean")
        priors.check_positive(self, "mean_variance")


class OwnVariance(Similarity):
    """x ~ N(μ, σ²) with a variance for each cluster: the normal-inverse-gamma similarity.

    μ ~ N(mean, mean_variance_ratio σ²) and σ² ~ InverseGamma(shape, scale).
    """

    _reads = Measurements

    mean: priors.Real = 0.0
    mean_variance_ratio: priors.Positive = 4.0
    shape: priors.Positive = 2.0
    scale: priors.Positive = 0.5

    def __post_init__(self) -> None:
        priors.check_real(self, "mean")
        for argument in ("mean_variance_ratio", "shape", "scale"):
            priors.check_positive(self, argument)


class Categorical(Similarity):
    """x ~ Categorical(ξ) and ξ ~ Dirichlet, with this concentration for each level seen in fitting."""

    _reads = Levels

    concentration: priors.Positive = 1.0

    def __post_init__(self) -> None:
        priors.check_positive(self, "concentration")

    def _spec_for(self, column: Column) -> Spec:
        return self._spec() | {"levels": len(column.levels)}


class Count(Similarity):
    """x ~ Poisson(ξ) and ξ ~ Gamma(shape, rate). The rate defaults to 1 over the column's mean."""

    _reads = Counts

    shape: priors.Positive = 1.0
    rate: priors.Positive | None = None

    def __post_init__(self) -> None:
        priors.check_positive(self, "shape")
        if self.rate is not None:
            priors.check_positive(self, "rate")

    def _resolve(self, column: Column) -> Self:
        return self if self.rate is not None else dataclasses.replace(self, rate=1 / column.mean)
