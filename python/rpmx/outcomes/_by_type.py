"""The outcome that a column's name stands for."""

from typing import Any, Self

from rpmx._columns import Column, Levels
from rpmx._errors import ModelError
from rpmx._schema import default_reading, read_response
from rpmx._table import Table
from rpmx.outcomes._base import Outcome
from rpmx.outcomes._normal import Normal


class ByType(Outcome):
    """The outcome that suits the response's column, chosen at fitting. Presets make this of a column's name.

    Args:
        defaults: Names and values of arguments for the chosen outcome, where it has them.
    """

    defaults: tuple[tuple[str, Any], ...] = ()

    def _responses(self) -> dict[str, type[Column]]:
        return {self.response: Column}

    def _with_defaults(self, **defaults: Any) -> Self:
        return type(self)(self.response, tuple((defaults | dict(self.defaults)).items()))

    def _choose(self, table: Table) -> Outcome:
        if default_reading(read_response(table, self.response)) is Levels:
            raise ModelError(
                f"The response {self.response!r} is categorical or has two values, and only a continuous response "
                f"can be modelled. To take numbers as continuous, pass outcomes.Normal({self.response!r})."
            )
        return Normal(self.response)._with_defaults(**dict(self.defaults))
