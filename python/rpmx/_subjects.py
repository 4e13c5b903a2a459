"""A long table of repeated measures, as a wide one with a row for each subject."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rpmx._columns import loosely
from rpmx._errors import DataError, listing
from rpmx._table import Table
from rpmx._values import Cells
from rpmx.similarities import MAX_BLOCK


def visit_of_each_row(table: Table, time: str, visits: Sequence[str] | None) -> tuple[Sequence[str], NDArray[np.intp]]:
    """The visits, which are by default all times that occur, and each row's position among them."""
    values = table[time].read("levels")
    values.refuse(np.isnan(values.numbers), "but every row needs its visit. Fill it in, or leave the row out.")
    times, codes = np.unique(values.numbers, return_inverse=True)
    labels = [values.label(number) for number in times]
    if visits is None and len(labels) > MAX_BLOCK:
        raise DataError(
            f"Column {time!r} has {len(labels):,} distinct times, and the limit is {MAX_BLOCK}. Subjects must "
            "share their visits, so round the times to the planned ones."
        )
    positions = {visit: position for position, visit in enumerate(labels if visits is None else visits)}
    loose = {loosely(visit): position for visit, position in positions.items()}
    codes = np.array([positions.get(label, loose.get(loosely(label), -1)) for label in labels], dtype=np.intp)[codes]
    values.refuse(codes < 0, f"which is none of the visits: {listing(positions)}.")
    return list(positions), codes


class SubjectTable(Table):
    """Has a column for each visit, and the covariates. Those that vary within a subject are left out unless named."""

    def __init__(
        self,
        table: Table,
        response: str,
        subject: str,
        time: str,
        visits: Sequence[str] | None,
        covariates: Sequence[str] | None,
    ) -> None:
        subjects = table[subject].read("levels")
        subjects.refuse(
            np.isnan(subjects.numbers), "but every row needs its subject. Fill it in, or leave the row out."
        )
        _, first, codes = np.unique(subjects.numbers, return_index=True, return_inverse=True)
        self._subjects, self._first = np.argsort(np.argsort(first))[codes], np.sort(first)
        self.visits, positions = visit_of_each_row(table, time, visits)
        repeats = np.ones(table.rows, dtype=bool)
        repeats[np.unique(self._subjects * len(self.visits) + positions, return_index=True)[1]] = False
        subjects.refuse(repeats, f"a subject that an earlier row has at the same {time!r}. Keep one row a visit.")
        wide = np.full((len(first), len(self.visits)), np.nan)
        wide[self._subjects, positions] = table[response].read("numbers").numbers
        names = [self.visit_name(response, visit) for visit in self.visits]
        self._cells = {name: Cells(name, values) for name, values in zip(names, wide.T, strict=True)}
        self.left_out = {}
        others = [name for name in table.names if name not in (response, subject, time)]
        for name in others if covariates is None else covariates:
            self._add(table[name], named=covariates is not None)
        self.names, self.rows = {name: position for position, name in enumerate(self._cells)}, len(first)

    @staticmethod
    def visit_name(response: str, visit: str) -> str:
        return f"{response}[{visit}]"

    def _add(self, cells: Cells, named: bool) -> None:
        values = cells.read("levels")
        present = np.flatnonzero(~np.isnan(values.numbers))
        rows = self._first.copy()
        subjects, first = np.unique(self._subjects[present], return_index=True)
        rows[subjects] = present[first]
        differs = ~np.isnan(values.numbers) & (values.numbers != values.numbers[rows][self._subjects])
        if named:
            values.refuse(differs, "unlike an earlier row of its subject. A covariate must not vary within a subject.")
        if differs.any():
            self.left_out[cells.name] = "varying within subjects"
        else:
            self._cells[cells.name] = dataclasses.replace(cells, cells=cells.cells[rows])

    def _convert(self, name: str) -> Cells:
        return self._cells[name]
