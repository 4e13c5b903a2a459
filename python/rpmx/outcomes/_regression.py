"""Outcomes that have a linear predictor."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

from rpmx import priors
from rpmx._columns import Scaling
from rpmx._design import Design
from rpmx._errors import ModelError
from rpmx._part import Spec, column_names, flag
from rpmx._schema import Schema
from rpmx._values import Floats
from rpmx.outcomes._base import Outcome
from rpmx.outcomes._surface import Surface

_FEW_LEVELS = 12


class Regression(Outcome, abstract=True):
    """The base class of outcomes with the linear predictor η = β_j · z + κ · w + f(x).

    Args:
        response: The column that holds the response.
        predictors: The columns z, whose coefficients β_j differ between clusters. `"all"` stands for every
            covariate or, in a model without covariates, every other column.
        confounders: The columns w, whose coefficients κ all clusters share.
        intercept: Whether z starts with a 1.
        coefficients: The prior on each β, by default `priors.Normal()`. Beside a surface it is a narrow spike
            and slab.
        intercept_prior: The prior on each cluster's intercept.
        confounder_prior: The prior on each κ.
        surface: The function f, which all clusters share. By default there is none.
    """

    # In about this many predictors, a cluster departs a little from the surface.
    _departures: ClassVar[int] = 4
    _surface_scales: ClassVar[Sequence[float]] = (0.015, 0.04, 0.1, 0.25, 0.6, 1.5)

    _: dataclasses.KW_ONLY
    predictors: Sequence[str] | Literal["all"] | None = None
    confounders: Sequence[str] = ()
    intercept: bool = True
    coefficients: priors.Normal | priors.SpikeSlab | None = None
    intercept_prior: priors.Normal | priors.SpikeSlab | None = None
    confounder_prior: priors.Normal = priors.Normal()
    surface: Surface | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictors is not None and not (isinstance(self.predictors, str) and self.predictors == "all"):
            self._convert("predictors", column_names)
        self._convert("confounders", column_names)
        self._convert("intercept", flag)
        self._check("coefficients", priors.Normal, priors.SpikeSlab, None)
        self._check("intercept_prior", priors.Normal, priors.SpikeSlab, None)
        self._check("confounder_prior", priors.Normal)
        self._check("surface", Surface, None)
        if set(self._smoothed(())) & set(self._responses()):
            raise ModelError("The response cannot be a covariate of its own `surface`.")
        roles = [*self._responses(), *self._predictors(()), *self.confounders]
        if len(set(roles)) < len(roles):
            twice = next(name for name in roles if roles.count(name) > 1)
            raise ModelError(f"{twice!r} can be only one of the response, a predictor and a confounder.")

    def _predictors(self, covariates: Sequence[str] = ()) -> Sequence[str]:
        return self._among(self.predictors, covariates)

    def _smoothed(self, covariates: Sequence[str]) -> Sequence[str]:
        return self._among(self.surface.covariates if self.surface else None, covariates)

    def _among(self, names: Sequence[str] | None, covariates: Sequence[str]) -> Sequence[str]:
        return [name for name in covariates if name not in self.confounders] if names == "all" else names or ()

    def _scaling(self) -> Scaling:
        """Centring would move the point at which a model without an intercept is zero."""
        return "centred" if self.intercept and not isinstance(self.intercept_prior, priors.SpikeSlab) else "scaled"

    def _response_scaling(self) -> Scaling:
        return self._scaling()

    def _reserved(self) -> Sequence[str]:
        return self.confounders

    def _inputs(self, covariates: Sequence[str]) -> Sequence[str]:
        return [*self._predictors(covariates), *self._smoothed(covariates), *self.confounders]

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        outcome = self._with_defaults(coefficients=priors.Normal(), intercept_prior=priors.Normal())
        predictors = [name for name in self._predictors(covariates) if name in schema]
        if self.surface and self.predictors == "all":
            # The surface has the effects of many levels at a cost in proportion to their number.
            predictors = [name for name in predictors if len(schema[name].levels) <= _FEW_LEVELS]
        if self.surface and self.coefficients is None:
            inclusion = float(f"{min(1.0, self._departures / max(len(predictors), 1)):.2g}")
            departures = priors.SpikeSlab(inclusion, priors.Normal(0.0, 0.015))
            outcome = dataclasses.replace(outcome, coefficients=departures)
        chosen = {
            "coefficients": (outcome.coefficients, len(predictors)),
            "intercept_prior": (outcome.intercept_prior, 1),
        }
        spikes: dict[str, Any] = {
            name: prior._resolve(count)
            for name, (prior, count) in chosen.items()
            if isinstance(prior, priors.SpikeSlab)
        }
        confounders = [name for name in self.confounders if name in schema]
        smoothed = [name for name in self._smoothed(covariates) if name in schema]
        surface = self.surface._resolve(smoothed, len(values), self._surface_scales) if self.surface else None
        return dataclasses.replace(outcome, predictors=predictors, confounders=confounders, surface=surface, **spikes)

    def _linear_predictor(self, schema: Schema, is_exponentiated: bool = False) -> Spec:
        surface = self.surface._spec_for(schema, is_exponentiated) if self.surface and self.surface.covariates else None
        return self._design(schema).spec() | {"surface": surface}

    def _design(self, schema: Schema) -> Design:
        """The design of a resolved outcome."""
        assert self.coefficients is not None
        return Design(
            schema,
            self._scaling(),
            self.intercept_prior if self.intercept else None,
            dict.fromkeys(self._predictors(), self.coefficients),
            dict.fromkeys(self.confounders, self.confounder_prior),
        )

    def _coefficients(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        """Each term's coefficient in the user's units, from the core's description of clusters."""
        raise NotImplementedError
