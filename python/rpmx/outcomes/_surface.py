"""A function of the covariates that all clusters share.

Saved fits hold coefficients of the terms that are defined here, so a change to those needs a new format version.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from rpmx._columns import Column
from rpmx._design import Design
from rpmx._part import POSITIVE, Part, Spec, column_names, flag, increasing, whole
from rpmx._schema import Schema

_LINE, _COARSE, _FINE = range(3)
# Each kind of group's prior count for all scales together. That for zero is 1, or more among many covariates.
_MAIN_COUNTS, _PAIR_COUNTS = (4.0, 0.5, 0.5), (0.5, 0.5)
_COARSE_WAVES = 3
# A position is this much the covariate's rank, and for the rest its value.
_RANK_SHARE = 0.6
# In standard deviations. Products, and lines that are then exponentiated, would let one far value run away.
_LIMIT, _UNLIMITED = 3.0, 1e300
_LEVELS_IN_A_GROUP = 12
_INTERACTING_LEVELS = 5


class Surface(Part):
    """Lines, curves and interactions of two covariates that all clusters share, each kept if the data call for it.

    Args:
        covariates: Its columns. `"all"` stands for the same ones as among an outcome's `predictors`.
        waves: The most cosine terms in a covariate's curve. With 0 there are only lines. By default from 3 to 12, the
            more the more rows there are for each covariate.
        interactions: Whether it has products of two covariates' terms.
        scales: The standard deviations that a group of coefficients may have, besides 0. By default six from 0.015 to
            1.5 for a continuous response, and five from 0.1 to 1.5 under a link.
    """

    covariates: Sequence[str] | Literal["all"] = "all"
    _: dataclasses.KW_ONLY
    waves: int | None = None
    interactions: bool = True
    scales: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.covariates, str) and self.covariates == "all"):
            self._convert("covariates", column_names)
        if self.waves is not None:
            self._convert("waves", lambda name, value: whole(name, value, low=0, high=100))
        self._convert("interactions", flag)
        if self.scales is not None:
            self._convert("scales", lambda name, value: increasing(name, value, POSITIVE))
            whole(f"{self._name()}: the number of `scales`", len(self.scales), high=100)

    def _resolve(self, names: Sequence[str], rows: int, scales: Sequence[float]) -> Self:
        waves = _COARSE_WAVES * min(max(round(math.sqrt(rows / (2 * max(len(names), 1)))), 1), 4)
        waves = waves if self.waves is None else self.waves
        return dataclasses.replace(self, covariates=names, waves=waves, scales=self.scales or scales)

    def _spec_for(self, schema: Schema, is_exponentiated: bool) -> Spec:
        count, design = len(self.covariates), Design(schema, "centred", None, {}, {})
        kinds = [(count / 10, each) for each in _MAIN_COUNTS] + [
            (count / 2, each) for each in _PAIR_COUNTS
        ] * self.interactions
        scales = self.scales or ()
        priors = [[max(1.0, zero), *(slab / len(scales) for _ in scales)] for zero, slab in kinds]
        limit = _LIMIT if schema.standardized else _UNLIMITED
        covariates = [
            {"column": schema.position(name)}
            | self._covariate(schema[name], design.terms(name), limit if is_exponentiated else _UNLIMITED, limit)
            for name in self.covariates
        ]
        return {"covariates": covariates, "scales": scales, "priors": priors}

    def _covariate(self, column: Column, terms: list[Spec], line_limit: float, side_limit: float) -> Spec:
        if len(terms) > 1:
            terms = [terms[level] for level in np.argsort(-np.array(column.shares), kind="stable")]
        # Two even levels then have the unit variance of a standardised column.
        weight = 1.0 if not column.levels else math.sqrt(2.0) if len(terms) > 1 else 2.0
        lines = [_function(term, weight, line_limit) for term in terms]
        groups = [
            (_LINE, lines[start : start + _LEVELS_IN_A_GROUP]) for start in range(0, len(lines), _LEVELS_IN_A_GROUP)
        ]

        knots, waves = _knots(column), self.waves or 0
        orders = range(1, min(waves, len(knots) - 1) + 1)
        groups += [(_COARSE, _waves(orders[:_COARSE_WAVES])), (_FINE, _waves(orders[_COARSE_WAVES:]))]
        straight = [_function(term, weight, side_limit) for term in terms[:_INTERACTING_LEVELS]]
        curved = _waves(orders[: 3 if waves >= 9 else 2]) or straight
        return {
            "knots": knots,
            "mains": [{"kind": kind, "functions": functions} for kind, functions in groups if functions],
            "sides": [straight, curved] * self.interactions,
        }


def _function(shape: Spec | int, weight: float, limit: float = _UNLIMITED) -> Spec:
    return {"shape": shape, "weight": weight, "limit": limit}


def _waves(orders: range) -> list[Spec]:
    """Their weights fall as one over the order, and their variances sum to one."""
    variance = sum(0.5 / order**2 for order in orders)
    return [_function(order, 1 / (order * math.sqrt(variance))) for order in orders]


def _knots(column: Column) -> list[tuple[float, float]]:
    """The core's values with their positions cos(π u), where u runs from 0 to 1."""
    values, ties = np.unique(column.quantiles, return_inverse=True)
    if len(values) < 2:
        return []
    ranks = np.bincount(ties, np.arange(len(ties))) / np.bincount(ties)
    by_rank, by_value = ((each - each[0]) / (each[-1] - each[0]) for each in (ranks, values))
    positions = np.cos(np.pi * (_RANK_SHARE * by_rank + (1 - _RANK_SHARE) * by_value))
    return list(zip(column.scaled(values).tolist(), positions.tolist(), strict=True))
