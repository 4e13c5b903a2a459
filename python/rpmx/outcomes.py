"""Outcomes: the distribution of the response within a cluster.

A row whose response is missing still informs the partition through its covariates.
"""

import dataclasses
from typing import Literal, Self

import numpy as np

from rpmx import priors
from rpmx._columns import Column, Levels, Measurements, Scaling
from rpmx._errors import ModelError
from rpmx._part import POSITIVE, Part, Spec, column_name, spec
from rpmx._schema import Schema, default_reading
from rpmx._table import Table
from rpmx._values import Floats


class Outcome(Part):
    """The base class of outcomes."""

    response: str

    def __post_init__(self) -> None:
        self._convert("response", column_name)

    def _responses(self) -> dict[str, type[Column]]:
        """The columns that hold the response, and how to read each."""
        raise NotImplementedError

    def _choose(self, table: Table) -> "Outcome":
        """The outcome to fit to this table."""
        return self

    def _scaling(self) -> Scaling:
        return "centred"

    def _with_defaults(self, **defaults: object) -> Self:
        """Fill in those of the arguments that the outcome has and leaves unset."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name, False) is None}
        return dataclasses.replace(self, **unset)  # type: ignore[type-var]

    def _resolve(self) -> Self:
        """Fill in every argument that is still unset."""
        return self

    def _spec_for(self, schema: Schema) -> Spec:
        raise NotImplementedError

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        """The core's summaries of new rows, named and in the user's units."""
        raise NotImplementedError

    def _log_jacobian(self, schema: Schema) -> float:
        """What a log density of the response gains on going back to the user's units."""
        return 0.0

    def _profile(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        """The core's description of clusters, by (draw, cluster, number), as named quantities."""
        raise NotImplementedError


class Normal(Outcome):
    """y ~ N(η, σ²), where η is the cluster's intercept.

    Args:
        response: The column that holds y.
        variance: σ², as a number or an inverse gamma prior.
        variance_by: Whether a learned σ² is drawn for each `"cluster"` (the default) or once for `"all"`.
        intercept_prior: The prior on each cluster's intercept.
    """

    _: dataclasses.KW_ONLY
    variance: float | priors.InverseGamma = priors.InverseGamma(2.0, priors.LogUniform(0.005, 1.0))
    variance_by: Literal["cluster", "all"] | None = None
    intercept_prior: priors.Normal = priors.Normal()

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("variance", POSITIVE, priors.InverseGamma)
        self._check("variance_by", "cluster", "all", None)
        self._check("intercept_prior", priors.Normal)

    def _responses(self) -> dict[str, type[Column]]:
        return {self.response: Measurements}

    def _resolve(self) -> Self:
        return self._with_defaults(variance_by="cluster")

    def _spec_for(self, schema: Schema) -> Spec:
        variance = spec(self.variance)
        return {
            "kind": "Normal",
            "column": schema.position(self.response),
            "variance": variance | {"per_cluster": self.variance_by == "cluster"}
            if isinstance(variance, dict)
            else variance,
            "mean": spec(self.intercept_prior.mean),
            "mean_variance": spec(self.intercept_prior.variance),
        }

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        values = schema[self.response].unscale(summaries.reshape(-1, 3))
        return dict(zip(("mean", "lower", "upper"), values.T, strict=True))

    def _log_jacobian(self, schema: Schema) -> float:
        return -float(np.log(schema[self.response].scale))

    def _profile(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        column = schema[self.response]
        return {
            self.response: column.unscale(draws[..., 0]),
            f"sd({self.response})": column.scale * np.sqrt(draws[..., 1]),
        }


class ByType(Outcome):
    """The outcome that suits the response's column, chosen at fitting. Presets make this of a column's name."""

    def _responses(self) -> dict[str, type[Column]]:
        return {self.response: Column}

    def _choose(self, table: Table) -> Outcome:
        values = table[self.response].read()
        if default_reading(values) is Levels:
            raise ModelError(
                f"The response {self.response!r} is categorical or has two values, and only a continuous response "
                f"can be modelled. To take numbers as continuous, pass outcomes.Normal({self.response!r})."
            )
        return Normal(self.response)
