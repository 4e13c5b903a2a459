"""The outcome that a column's name stands for."""

from collections.abc import Sequence
from typing import Any, Self

from rpmx._columns import Column, Measurements, Reading, observed
from rpmx._schema import default_reading, read_response
from rpmx._table import Table
from rpmx.outcomes._base import Outcome
from rpmx.outcomes._levels import Binary, Categorical
from rpmx.outcomes._normal import Normal


class ByType(Outcome):
    """The outcome that suits the response's column, chosen at fitting. Presets make this of a column's name.

    Two values are `Binary`, more numbers `Normal`, and more words `Categorical`.

    Args:
        defaults: Names and values of arguments for the chosen outcome, where it has them.
    """

    defaults: tuple[tuple[str, Any], ...] = ()

    def _responses(self) -> dict[str, Reading]:
        return {self.response: Column}

    def _with_defaults(self, **defaults: Any) -> Self:
        return type(self)(self.response, tuple((defaults | dict(self.defaults)).items()))

    def _choose(self, table: Table, covariates: Sequence[str] | None) -> tuple[Outcome, Table]:
        values = read_response(table, self.response)
        kind: type[Outcome] = Binary if len(observed(values)) == 2 else Categorical
        kind = Normal if default_reading(values) is Measurements else kind
        return kind(self.response)._with_defaults(**dict(self.defaults)), table
