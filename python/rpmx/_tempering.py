"""How far to temper the similarities, so that correlated covariates do not count as many."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from rpmx import priors, similarities
from rpmx._columns import Column
from rpmx._schema import Schema
from rpmx._values import Floats

_LEVELS = 12
_RIDGE = 1e-3
_FEW_MISSING = 0.05
_WIDEST = 1.2


def tempered(part: similarities.Similarity, power: float, column: Column, numbers: Floats) -> similarities.Similarity:
    """Missing values are drawn from the tempered density, which is too spread. Many would flatten an effect."""
    is_often_missing = column.missing > _FEW_MISSING * len(numbers)
    if isinstance(part, similarities.Categorical):
        return part if is_often_missing else dataclasses.replace(part, power=power)
    if power == 1 or not isinstance(part, similarities.Normal):
        return part
    if column.far and isinstance(part.mean_variance, float):
        # A far value can then have a cluster of its own, and need not widen all the others. A wider prior would make
        # every cluster dear.
        spread = float(f"{np.nanmax(np.abs(numbers)):.2g}")
        part = dataclasses.replace(part, mean_variance=max(part.mean_variance, spread))
    if is_often_missing and isinstance(part.variance, priors.LogUniform):
        high = min(part.variance.high, round(_WIDEST * power, 3))
        part = dataclasses.replace(part, variance=priors.LogUniform(min(part.variance.low, high / 2), high))
    return dataclasses.replace(part, power=power)


def power(schema: Schema, values: Floats, names: Sequence[str]) -> float:
    """The least of 0.6 + 0.3 / D, 0.9 / λ^0.6 and 2 / Σ R², whose constants were chosen on real and simulated tables.

    Above the first, each of D independent covariates that is merely flat would be split in two. λ is the variance of
    the first principal component, along which even a normal cloud would be split. R² is a continuous covariate's on
    all others. Columns of noise change none of them much.
    """
    terms = {name: standardised(schema, values, name) for name in names}
    if not terms:
        return 1.0
    columns, rows = np.array([column for each in terms.values() for column in each]), len(values)
    is_wide = 2 * len(columns) > rows
    products = (columns.T @ columns if len(columns) > rows else columns @ columns.T) / rows
    tempered = min(0.6 + 0.3 / len(terms), 0.9 / max(np.linalg.eigvalsh(products)[-1], 1.0) ** 0.6)
    if not is_wide:
        is_continuous = np.array([not schema[name].levels for name, each in terms.items() for _ in each])
        unexplained = 1 / (
            np.linalg.inv(products + _RIDGE * np.eye(len(columns))).diagonal() * (products.diagonal() + _RIDGE)
        )
        repeated = (1 - unexplained * rows / (rows - len(columns)))[is_continuous].sum()
        tempered = min(tempered, 2 / max(repeated, 1.0))
    # Rounding keeps the last digits of a change of units out of the model.
    return float(f"{tempered:.2g}")


def standardised(schema: Schema, values: Floats, name: str) -> list[Floats]:
    """Levels are scaled as in correspondence analysis, where each direction among them has unit variance."""
    column, numbers = schema[name], values[:, schema.position(name)]
    if not column.levels:
        return [np.nan_to_num((column.unscale(numbers) - column.mean) / column.deviation).clip(-4, 4)]
    shares, observed = np.array(column.shares), ~np.isnan(numbers)
    common = np.argsort(-shares, kind="stable")[:_LEVELS]
    return [((numbers == level) - shares[level]) * observed / np.sqrt(shares[level]) for level in common]
