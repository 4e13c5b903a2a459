"""What the model and the fit need from an outcome."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

from rpmx._columns import Column, Scaling
from rpmx._part import Part, Spec, column_name
from rpmx._schema import Schema
from rpmx._table import Table
from rpmx._values import Floats


class Outcome(Part, abstract=True):
    """The base class of outcomes."""

    response: str

    def __post_init__(self) -> None:
        self._convert("response", column_name)

    def _choose(self, table: Table) -> "Outcome":
        """The outcome to fit to this table."""
        return self

    def _responses(self) -> dict[str, type[Column]]:
        """The columns that hold the response, and how to read each."""
        raise NotImplementedError

    def _scaling(self) -> Scaling:
        return "centred"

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

    def _resolve(self, schema: Schema, covariates: Sequence[str]) -> Self:
        """Fill in every argument that is still unset, and drop columns that were left out."""
        return self

    def _spec_for(self, schema: Schema) -> Spec:
        raise NotImplementedError

    def _predictions(self, summaries: Floats, schema: Schema) -> dict[str, Floats]:
        """The core's summaries of new rows, named and in the user's units."""
        raise NotImplementedError

    def _log_jacobian(self, rows: Floats, schema: Schema) -> Floats | float:
        """What the log density of each row's response gains on going back to the user's units."""
        return 0.0

    def _profile(self, draws: Floats, schema: Schema) -> dict[str, Floats]:
        """The core's description of clusters, by (draw, cluster, number), as named quantities."""
        raise NotImplementedError
