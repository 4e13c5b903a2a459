"""Columns that only outcomes read: times, event indicators, exposures and numbers of trials."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from rpmx._columns import MAX_MAGNITUDE, Column, Counts, Levels, Measurements, Scaling, loosely
from rpmx._errors import DataError, listing
from rpmx._values import Floats, Values


class Times(Measurements):
    @classmethod
    def learn(cls, values: Values, scaling: Scaling) -> Self:
        return super().learn(_not_negative(values), scaling)

    def encode(self, values: Values) -> Floats:
        return super().encode(_not_negative(values))

    def describe(self) -> str:
        return "times"


def _not_negative(times: Values) -> Values:
    times.refuse(times.numbers < 0, "but a time cannot be negative. Correct it.")
    return times


class Events(Counts):
    """A wild count is taken as missing, or its cluster would dominate every row's predictive mean."""

    @classmethod
    def learn(cls, values: Values, scaling: Scaling) -> Self:
        column = super().learn(values, scaling)
        column.encode(values)  # What is no count at all is an error, however wild.
        wild = Measurements.learn(values, scaling).wild
        return dataclasses.replace(column, far=wild, wild=wild)


class Totals(Counts):
    may_be_constant = True

    def describe(self) -> str:
        return "trials"


class Exposures(Column):
    may_be_constant = True

    def encode(self, values: Values) -> Floats:
        valid = (values.numbers > 1 / MAX_MAGNITUDE) & (values.numbers < MAX_MAGNITUDE)
        values.refuse(~valid, "but every row needs a positive exposure. Correct it, or leave the row out.")
        return values.numbers

    def describe(self) -> str:
        return "exposures"


@dataclass(frozen=True)
class Status(Column):
    """The core reads 1 for an event and 0 for a censored time."""

    event: str = "1"
    censored: str | None = None
    """The other status, if fitting saw one."""

    wants = "levels"

    def encode(self, values: Values) -> Floats:
        distinct, codes = np.unique(values.numbers, return_inverse=True)
        labels = [loosely(values.label(number)) for number in distinct[~np.isnan(distinct)]]
        known = np.array([self.censored in (None, label) or label == self.event for label in labels] + [True])
        values.refuse(~known[codes], "which is neither of the statuses seen in fitting.")
        return np.array([*(label == self.event for label in labels), None], dtype=np.float64)[codes]

    def describe(self) -> str:
        return f"status ({self.mean:.0%} events)"


@dataclass(frozen=True)
class EventIs:
    """Reads a status whose `event` is given, or else is 1 or true."""

    event: str | None
    wants: ClassVar[Literal["levels"]] = "levels"
    may_be_constant: ClassVar[bool] = True

    def learn(self, values: Values, scaling: Scaling) -> Status:
        seen = Levels.learn(values, scaling)
        shares = {loosely(level): share for level, share in zip(seen.levels, seen.shares, strict=True)}
        event, shown = loosely(self.event or "1"), listing(map(repr, seen.levels))
        if self.event is None and not set(shares) <= {"0", "1"}:
            raise DataError(f"The status {values.name!r} holds {shown}. Which is the event? Say so with `event=`.")
        if event not in shares:
            raise DataError(f"The status {values.name!r} has no events, only {shown}, so no hazard can be estimated.")
        if len(shares) > 2:
            raise DataError(f"The status {values.name!r} holds {shown}. Recode it as events and censored times.")
        status = Status(values.name, values.kind, seen.missing, mean=shares[event], event=event)
        return dataclasses.replace(status, censored=next((level for level in shares if level != event), None))
