"""Responses that are multivariate normal in each cluster."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from rpmx import similarities
from rpmx._columns import Measurements, Reading, level_names
from rpmx._errors import ModelError
from rpmx._part import Spec, column_name, column_names, optional_column_name
from rpmx._schema import Schema
from rpmx._subjects import SubjectTable, visit_of_each_row
from rpmx._table import Table
from rpmx._values import Floats
from rpmx.outcomes._base import ENDS, Outcome, normal_profile


class _Multivariate(Outcome, abstract=True):
    response: str | Sequence[str]  # type: ignore[assignment]
    _: dataclasses.KW_ONLY
    prior: similarities.MultivariateNormal = similarities.MultivariateNormal()

    def __post_init__(self) -> None:
        self._convert("response", column_name if isinstance(self.response, str) else column_names)
        self._check("prior", similarities.MultivariateNormal)
        if not self._names():
            raise ModelError(f"{self._name()}: `response` must name at least one column.")

    def _names(self) -> Sequence[str]:
        return [self.response] if isinstance(self.response, str) else self.response

    def _responses(self) -> dict[str, Reading]:
        return dict.fromkeys(self._names(), Measurements)

    def _modelled(self) -> Sequence[str]:
        return self._names()

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        columns = [schema[name] for name in (*self._names(), *self._joined())]
        return dataclasses.replace(self, prior=self.prior._resolve(columns))

    def _spec_for(self, schema: Schema) -> Spec:
        block = self.prior._spec_for(schema, [*self._names(), *self._joined()])
        return block | {"kind": "JointNormal", "responses": schema.responses}

    def _by_response(self, summaries: Floats, schema: Schema) -> Floats:
        """The means and intervals in the user's units, by (row, response, figure)."""
        values = summaries.reshape(-1, schema.responses, len(ENDS))
        return np.stack([schema[name].unscale(values[:, index]) for index, name in enumerate(self._names())], axis=1)

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        values, names = self._by_response(summaries, schema), self._names()
        return {
            f"{name}_{end}" if len(names) > 1 else end: values[:, index, figure]
            for index, name in enumerate(names)
            for figure, end in enumerate(ENDS)
        }

    def _log_jacobian(self, rows: Floats, schema: Schema) -> Floats:
        logs = np.log([schema[name].scale for name in self._names()])
        return np.asarray(-(~np.isnan(rows[:, : schema.responses]) * logs).sum(axis=1))

    def _profile(self, name: str, draws: Floats, schema: Schema) -> dict[str, Floats]:
        return normal_profile(schema[name], draws)


class JointNormal(_Multivariate):
    """The response and the continuous covariates are one multivariate normal in each cluster.

    Prediction conditions on the covariates (Müller, Erkanli and West, 1996).

    Args:
        response: A column's name, or several.
        covariates: The columns in the block. By default each continuous covariate that is given no similarity.
        prior: The block's prior, whose `covariance` may be each cluster's own or shared.
    """

    _: dataclasses.KW_ONLY
    covariates: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.covariates is not None:
            self._convert("covariates", column_names)
            column_names(f"{self._name()}: `response` with `covariates`", [*self._names(), *self._joined()])

    def _inputs(self, covariates: Sequence[str]) -> Sequence[str]:
        return self._joined()

    def _joining(self, continuous: Sequence[str]) -> Self:
        return self._with_defaults(covariates=continuous)

    def _joined(self) -> Sequence[str]:
        return self.covariates or ()

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        usable = dataclasses.replace(self, covariates=[name for name in self._joined() if name in schema])
        for name in usable._joined():
            if not isinstance(schema[name], Measurements):
                raise ModelError(f"{name!r} is not continuous, so it cannot be jointly normal with the response.")
        return _Multivariate._resolve(usable, schema, covariates, values)


class Repeated(_Multivariate):
    """A subject's visits are N(θ_j, Σ), with a mean trajectory for each cluster and one learned Σ.

    Visits may be missed. The fit's rows are the subjects, in order of first appearance.

    Args:
        response: In a long table, the column of values. In a wide one, a column for each visit.
        subject: In a long table, the column that names the subject. Covariates must not vary within one.
        time: In a long table, the column that names the visit.
        visits: The values of `time` that are visits. By default all that occur.
        prior: The prior on θ and Σ.
    """

    subject: str | None = None
    time: str | None = None
    _: dataclasses.KW_ONLY
    visits: Sequence[str] | None = None
    prior: similarities.MultivariateNormal = similarities.MultivariateNormal("all")

    def __post_init__(self) -> None:
        self._convert("subject", optional_column_name)
        self._convert("time", optional_column_name)
        self._convert("visits", level_names)
        super().__post_init__()
        self._check_distinct("response", "subject", "time")
        if {self.subject is None, self.time is None} != {not isinstance(self.response, str)}:
            raise ModelError(
                "outcomes.Repeated takes a long table's `response`, `subject` and `time`, or else a wide table's "
                "list of columns as its `response`."
            )
        if self.visits is not None and not (self.visits and self.time):
            raise ModelError("outcomes.Repeated: `visits` lists one or more values of a long table's `time`.")

    def _names(self) -> Sequence[str]:
        if isinstance(self.response, str) and self.visits:
            return [SubjectTable.visit_name(self.response, visit) for visit in self.visits]
        return super()._names()

    def _choose(self, table: Table, covariates: Sequence[str] | None) -> tuple[Outcome, Table]:
        if not (isinstance(self.response, str) and self.subject and self.time):
            return self, table
        subjects = SubjectTable(table, self.response, self.subject, self.time, self.visits, covariates)
        return self._with_defaults(visits=subjects.visits or None), subjects

    def _times(self) -> Sequence[str]:
        return self.visits or self._names()

    def _predict_table(self, summaries: Floats, schema: Schema, new: Table) -> dict[str, Floats]:
        if self.time is None or self.time not in new.names:
            return self._predictions(summaries, schema)
        _, visits = visit_of_each_row(new, self.time, self.visits)
        values = self._by_response(summaries, schema)[np.arange(new.rows), visits]
        return dict(zip(ENDS, values.T, strict=True))
