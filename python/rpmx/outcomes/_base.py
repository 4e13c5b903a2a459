"""What the model and the fit need from an outcome."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rpmx._columns import Column, Reading, Scaling
from rpmx._errors import DataError, ModelError
from rpmx._part import Part, Spec, column_name
from rpmx._schema import Schema
from rpmx._table import Table
from rpmx._values import Floats

ENDS = ("mean", "lower", "upper")


class Outcome(Part, abstract=True):
    """The base class of outcomes."""

    response: str

    def __post_init__(self) -> None:
        self._convert("response", column_name)

    def _check_distinct(self, *arguments: str) -> None:
        """Require these arguments to name different columns."""
        for first, second in itertools.combinations(arguments, 2):
            if (name := getattr(self, first)) is not None and name == getattr(self, second):
                raise ModelError(f"{self._name()}: {name!r} cannot be both `{first}` and `{second}`.")

    def _choose(self, table: Table, covariates: Sequence[str] | None) -> tuple["Outcome", Table]:
        """The outcome to fit, and the table with one row for each of its responses."""
        return self, table

    def _responses(self) -> dict[str, Reading]:
        """The columns that hold the response, and how to read each."""
        raise NotImplementedError

    def _response_scaling(self) -> Scaling:
        return "centred"

    def _modelled(self) -> Sequence[str]:
        """Those of the response's columns that a row must have one of to have a response."""
        return [self.response]

    def _given(self) -> Sequence[str]:
        """Those of the response's columns that prediction takes as known."""
        return ()

    def _check_rows(self, values: Floats, schema: Schema) -> None:
        """Fail unless the response's columns, which come first in `values`, fit together."""

    @staticmethod
    def _refuse(wrong: NDArray[np.bool_], column: str, problem: str) -> None:
        if wrong.any():
            raise DataError(f"Column {column!r} {problem} in row {wrong.argmax()}. Correct it, or leave the row out.")

    def _joining(self, continuous: Sequence[str]) -> Self:
        """Take on those of these covariates that the outcome models itself."""
        return self

    def _joined(self) -> Sequence[str]:
        """The covariates that the outcome models itself."""
        return ()

    def _reserved(self) -> Sequence[str]:
        """Columns that are not covariates unless the user names them."""
        return ()

    def _inputs(self, covariates: Sequence[str]) -> Sequence[str]:
        """The columns that the outcome reads besides the response."""
        return ()

    def _with_defaults(self, **defaults: Any) -> Self:
        """Fill in those of the arguments that the outcome has and leaves unset."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name, False) is None}
        return dataclasses.replace(self, **unset)

    def _resolve(self, schema: Schema, covariates: Sequence[str], values: Floats) -> Self:
        """Fill in every argument that is still unset, and drop columns that were left out."""
        return self

    def _spec_for(self, schema: Schema) -> Spec:
        raise NotImplementedError

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        """The core's summaries of new rows, named and in the user's units."""
        return dict(zip(ENDS, summaries.reshape(-1, len(ENDS)).T, strict=True))

    def _predict_table(self, summaries: Floats, schema: Schema, new: Table) -> dict[str, Floats]:
        return self._predictions(summaries, schema)

    def _log_jacobian(self, rows: Floats, schema: Schema) -> Floats | float:
        """What the log density of each row's response gains on going back to the user's units."""
        return 0.0

    def _profile(self, name: str, draws: Floats, schema: Schema) -> dict[str, Floats]:
        """Named quantities from the core's description of a response's column, by (draw, cluster, number)."""
        raise NotImplementedError


def normal_profile(column: Column, draws: Floats) -> dict[str, Floats]:
    """From a description that starts with a mean and a variance."""
    return {column.name: column.unscale(draws[..., 0]), f"sd({column.name})": column.scale * np.sqrt(draws[..., 1])}
