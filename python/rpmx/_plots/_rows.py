"""The new rows that plots predict for. They are kept as the core reads them, where any column is easy to vary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rpmx._columns import Column
from rpmx._errors import ModelError
from rpmx._plots._canvas import MOST_GROUPS, Array, showing
from rpmx._table import Data, Table
from rpmx._values import Floats

if TYPE_CHECKING:
    from rpmx._fit import Fit


@dataclass(frozen=True)
class Rows:
    columns: Sequence[Column]
    values: Floats
    names: Sequence[str]
    note: str
    """What the rows are, for a title."""

    def table(self, repeats: int = 1) -> dict[str, Array]:
        """In the user's units and level names, with each row so many times in turn."""
        pairs = zip(self.columns, self.values.T, strict=True)
        return {column.name: decode(column, numbers).repeat(repeats) for column, numbers in pairs}


def new_rows(fit: "Fit", new: Data | None, clusters: int = MOST_GROUPS) -> Rows:
    """The user's rows, or else a typical one of each of the largest `clusters`."""
    schema, table, given = fit._schema, fit._sample.table, fit._outcome._given()
    if new is not None:
        values = fit._new_rows(Table(new))
        if not len(values):
            raise ModelError("`new` has no rows to plot.")
        names = [f"row {row}" for row in range(min(len(values), MOST_GROUPS))]
        return Rows(schema.columns, values[:MOST_GROUPS], names, "new rows." + showing(len(names), len(values), "rows"))
    overall = np.array([_typical(column, numbers) for column, numbers in zip(schema.columns, table.T, strict=True)])
    overall[[at for at, column in enumerate(schema.columns[: schema.responses]) if column.name not in given]] = np.nan
    held = "".join(f", with {name} = {overall[schema.position(name)]:.4g}" for name in given) + "."
    if schema.responses == len(schema.columns):
        return Rows(schema.columns, overall[None], ["any row"], "any row" + held)
    labels = fit.partition()
    count = int(labels.max()) + 1
    values = np.tile(overall, (min(count, clusters), 1))
    for cluster, row in enumerate(values):
        members = zip(schema.columns, table[labels == cluster].T, strict=True)
        row[schema.responses :] = [_typical(*member) for member in members][schema.responses :]
    note = "a typical row of each cluster" + held + showing(len(values), count, "clusters")
    return Rows(schema.columns, values, [f"cluster {cluster}" for cluster in range(len(values))], note)


def _typical(column: Column, numbers: Floats) -> float:
    if not (numbers := numbers[~np.isnan(numbers)]).size:
        return np.nan
    return float(np.bincount(numbers.astype(int)).argmax() if column.levels else np.sort(numbers)[len(numbers) // 2])


def decode(column: Column, numbers: Floats) -> Array:
    if column.levels:
        return np.array([*column.levels, None], dtype=object).take(np.nan_to_num(numbers, nan=-1).astype(np.intp))
    return dates(column.unscale(numbers)) if column.kind == "date" else column.unscale(numbers)


def dates(days: Any) -> Array:
    return np.asarray(days * 86_400e3).astype("datetime64[ms]")
