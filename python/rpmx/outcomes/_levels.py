"""Responses that take one of a few levels."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from rpmx import priors
from rpmx._columns import Counts, Levels, Ordering, Reading, level_names
from rpmx._design import Design
from rpmx._errors import DataError
from rpmx._part import Spec, optional_column_name
from rpmx._response_columns import Totals
from rpmx._schema import Schema
from rpmx._values import Floats
from rpmx.outcomes._generalized import Generalized


class _OfLevels(Generalized, abstract=True):
    def _responses(self) -> dict[str, Reading]:
        return {self.response: Levels}

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        levels = schema[self.response].levels
        probabilities = summaries.reshape(-1, len(levels))
        table = {f"p_{level}": probabilities[:, code] for code, level in enumerate(levels)}
        return {"mean": probabilities[:, 1]} | table if levels in (("0", "1"), ("False", "True")) else table

    def _profile(self, name: str, draws: Floats, schema: Schema) -> dict[str, Floats]:
        probabilities = self._expected(draws, schema)
        return {f"{name}={level}": probabilities[..., code] for code, level in enumerate(schema[name].levels)}


class Binary(_OfLevels):
    """A response with two levels, of which the second has log odds η. See `Regression` for η.

    Levels are in sorted order.

    Args:
        trials: A column of numbers of trials. The response then counts the successes among them, and
            predictions are of one trial.
    """

    _: dataclasses.KW_ONLY
    trials: str | None = None

    def __post_init__(self) -> None:
        self._convert("trials", optional_column_name)
        self._check_distinct("response", "trials")
        super().__post_init__()

    def _responses(self) -> dict[str, Reading]:
        return {self.response: Counts, self.trials: Totals} if self.trials else super()._responses()

    def _check_rows(self, values: Floats, schema: Schema) -> None:
        if self.trials:
            self._refuse(np.isnan(values[:, 1]) & ~np.isnan(values[:, 0]), self.trials, "is missing beside a response")
            self._refuse(values[:, 0] > values[:, 1], self.response, f"is more than {self.trials!r}")
        elif len(levels := schema[self.response].levels) > 2:
            raise DataError(
                f"The response {self.response!r} has {len(levels)} levels, not two. Use outcomes.Categorical or "
                "outcomes.Ordinal, or give `trials` if it counts successes."
            )

    def _likelihood(self, schema: Schema) -> Spec:
        return {"kind": "Binary", "trials": schema.position(self.trials) if self.trials else None}

    def _overall(self, schema: Schema) -> Floats:
        column = schema[self.response]
        share = column.mean / schema[self.trials].mean if self.trials else column.shares[1]
        share = min(max(share, 1e-6), 1 - 1e-6)
        return np.log([share / (1 - share)])

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        return {"mean": summaries[1::2]} if self.trials else super()._predictions(summaries, schema)

    def _profile(self, name: str, draws: Floats, schema: Schema) -> dict[str, Floats]:
        if self.trials:
            return {f"{name}/{self.trials}": self._expected(draws, schema)[..., 1]}
        return super()._profile(name, draws, schema)


class Categorical(_OfLevels):
    """The multinomial logit: each level has its own η, and probability proportional to exp(η).

    No level is a baseline. A term's coefficients are selected together, and reported as `term: level` about
    their mean. See `Regression` for the arguments.
    """

    def _likelihood(self, schema: Schema) -> Spec:
        return {"kind": "Categorical", "levels": len(schema[self.response].levels)}

    def _overall(self, schema: Schema) -> Floats:
        logs = np.log(schema[self.response].shares)
        return np.asarray(logs - logs.mean())

    def _design(self, schema: Schema) -> Design:
        return dataclasses.replace(super()._design(schema), channels=len(schema[self.response].levels))

    def _coefficients(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        design, levels = self._design(schema), schema[self.response].levels
        each = [design.in_user_units(draws, shift, channel) for channel, shift in enumerate(self._shifts(schema))]
        means = {term: sum(terms[term] for terms in each) / len(each) for term in each[0]}
        return {
            f"{term}: {level}": terms[term] - mean
            for term, mean in means.items()
            for level, terms in zip(levels, each, strict=True)
        }


class Ordinal(_OfLevels):
    """The cumulative probit: P(y > level l) = Φ(η - cut_l), with cut points that all clusters share.

    Each cut point is normal with variance 1 around the one that gives the column's proportions, and they stay
    in order. With an intercept the middle one is fixed there. See `Regression` for η.

    Args:
        levels: The levels from lowest to highest. Numbers and columns with an ordered type need none.
    """

    _: dataclasses.KW_ONLY
    levels: Sequence[object] | None = None

    def __post_init__(self) -> None:
        self._convert("levels", level_names)
        super().__post_init__()

    def _responses(self) -> dict[str, Reading]:
        return {self.response: Ordering(self.levels)}

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        return super()._resolve(schema, covariates, values)._with_defaults(levels=schema[self.response].levels)

    def _likelihood(self, schema: Schema) -> Spec:
        return {"kind": "Ordinal", "levels": len(schema[self.response].levels)}

    def _shifts(self, schema: Schema) -> Floats:
        return -np.array(schema[self.response].probit_cuts())

    def _design(self, schema: Schema) -> Design:
        cuts = len(schema[self.response].levels) - 1
        free = [cut for cut in range(cuts) if cut != cuts // 2 or self._scaling() != "centred"]
        return dataclasses.replace(super()._design(schema), shared_baselines=(free, priors.Normal()))

    def _coefficients(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        return self._design(schema).in_user_units(draws)
