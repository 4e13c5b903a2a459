"""What the outcomes with a link function have in common."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from rpmx import priors
from rpmx._columns import Scaling
from rpmx._part import Spec
from rpmx._schema import Schema
from rpmx._values import Floats
from rpmx.outcomes._regression import Regression


class Generalized(Regression, abstract=True):
    """The core has one linear predictor, or channel, or several. Each starts from a shift.

    On a standardised table the shifts are those of the whole column, which centres the intercept's prior
    as centring a continuous response does.
    """

    _has_log_link: ClassVar[bool] = False
    # A row says too little to tell smaller scales from 0, and groups that have them only slow the chains.
    _surface_scales = (0.1, 0.2, 0.4, 0.8, 1.5)

    def _likelihood(self, schema: Schema) -> Spec:
        """The core's name for the outcome, and its settings besides the response's column."""
        raise NotImplementedError

    def _overall(self, schema: Schema) -> Floats:
        """Each channel's value over the whole table."""
        raise NotImplementedError

    def _shifts(self, schema: Schema) -> Floats:
        overall = self._overall(schema)
        return overall if schema.standardized and self._scaling() == "centred" else np.zeros_like(overall)

    def _response_scaling(self) -> Scaling:
        return "scaled"

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        outcome = self
        if self._has_log_link and not self.surface:
            # The exponential of a sum of many unit-variance terms would have an absurd mean in a small cluster.
            count = sum(name in schema for name in self._predictors(covariates))
            outcome = self._with_defaults(coefficients=priors.Normal(0.0, 1 / max(count, 1)))
        return Regression._resolve(outcome, schema, covariates, values)

    def _spec_for(self, schema: Schema) -> Spec:
        common = {"column": schema.position(self.response), "shifts": self._shifts(schema).tolist()}
        return self._likelihood(schema) | common | self._linear_predictor(schema, self._has_log_link)

    def _expected(self, draws: Floats, schema: Schema) -> Floats:
        """The part of the core's description of clusters that follows the coefficients."""
        return draws[..., self._design(schema).size :]

    def _coefficients(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        return self._design(schema).in_user_units(draws, float(self._shifts(schema)[0]))
