"""How predictors and confounders become the terms of a linear predictor, and coefficients come back."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rpmx import priors
from rpmx._columns import Column, Scaling
from rpmx._part import Spec, spec
from rpmx._schema import Schema
from rpmx._values import Floats

INTERCEPT = "(intercept)"

Prior = priors.Normal | priors.SpikeSlab


@dataclass(frozen=True)
class _Linear:
    """The term (x - centre) / scale, where x is `unit` times the core's number plus `origin`."""

    unit: float
    origin: float
    centre: float
    scale: float


class Design:
    """The intercept, the predictors' terms and then the confounders', in the core's order.

    A categorical column has a term for every level. With an intercept they sum to zero, so no level is a
    baseline and the prior treats all alike.
    """

    def __init__(
        self,
        schema: Schema,
        scaling: Scaling,
        intercept: Prior | None,
        predictors: Mapping[str, Prior],
        confounders: Mapping[str, Prior],
    ) -> None:
        self._schema, self._centred = schema, scaling == "centred"
        self._intercept, self._predictors, self._confounders = intercept, predictors, confounders

    def _linear(self, column: Column) -> _Linear | None:
        """None for a column that has a term for each level."""
        unit, origin, mean, deviation = column.scale, column.centre, column.mean, column.deviation
        if column.levels:
            if column.kind == "boolean" or column.levels == ("0", "1"):
                return _Linear(1.0, 0.0, 0.0, 1.0)
            if column.kind != "number" or len(column.levels) > 2:
                return None
            origin, other = map(float, column.levels)
            unit, mean, deviation = other - origin, origin / 2 + other / 2, other - origin
        if not self._schema.standardized:
            return _Linear(unit, origin, 0.0, 1.0)
        centre = mean if self._centred else 0.0
        return _Linear(unit, origin, centre, float(np.hypot(deviation, mean - centre)))

    def _terms(self, name: str) -> list[Spec]:
        column, position = self._schema[name], self._schema.position(name)
        if term := self._linear(column):
            shift = (term.origin - term.centre) / term.scale
            return [{"kind": "Linear", "column": position, "slope": term.unit / term.scale, "shift": shift}]
        shift = -self._centred / len(column.levels)
        return [
            {"kind": "Level", "column": position, "level": code, "shift": shift} for code in range(len(column.levels))
        ]

    def spec(self) -> Spec:
        intercept = [_group([{"kind": "Intercept"}], self._intercept)] if self._intercept else []
        return {
            "predictors": intercept + [_group(self._terms(name), prior) for name, prior in self._predictors.items()],
            "confounders": [_group(self._terms(name), prior) for name, prior in self._confounders.items()],
        }

    def in_user_units(self, coefficients: Floats, level: float = 0.0) -> dict[str, Floats]:
        """Named coefficients of the columns as given, from the core's along the last axis. `level` joins the intercept."""
        named = {INTERCEPT: level + coefficients[..., 0]} if self._intercept else {}
        position = len(named)
        for name in (*self._predictors, *self._confounders):
            column = self._schema[name]
            if term := self._linear(column):
                named[name] = coefficients[..., position] / term.scale
                if term.centre:
                    named[INTERCEPT] = named.get(INTERCEPT, level) - named[name] * term.centre
                position += 1
            else:
                effects = coefficients[..., position : position + len(column.levels)]
                effects = effects - self._centred * effects.mean(axis=-1, keepdims=True)
                named |= {f"{name}={label}": effects[..., code] for code, label in enumerate(column.levels)}
                position += len(column.levels)
        return named


def _group(terms: list[Spec], prior: Prior) -> Spec:
    inclusion, slab = (prior.inclusion, prior.slab) if isinstance(prior, priors.SpikeSlab) else (1.0, prior)
    return {
        "terms": terms,
        "inclusion": priors.inclusion_spec(inclusion),
        "mean": spec(slab.mean),
        "variance": spec(slab.variance),
    }
