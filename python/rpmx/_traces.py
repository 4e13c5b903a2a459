"""The numbers that every draw has, under the names that users know."""

from collections.abc import Iterator, Mapping

from rpmx._sampling import Sample
from rpmx._schema import Schema
from rpmx._values import Floats


class NamedTraces(Mapping[str, Floats]):
    """A covariate's quantities are named `quantity[covariate]`.

    The response's variance is in its own units. Hyperparameters stay on the scale that they were given on.
    """

    def __init__(self, sample: Sample, schema: Schema) -> None:
        self._values = sample.by_draw(sample.traces)
        self._overall: list[str] = []
        self._places: dict[str, tuple[int, float]] = {}
        for position, (name, column) in enumerate(sample.names):
            factor = 1.0
            if column is not None and column >= schema.responses:
                name = f"{name}[{schema.columns[column].name}]"
            else:
                self._overall.append(name)
                factor = schema.columns[column].scale if column is not None and name == "variance" else 1.0
            self._places[name] = (position, factor)

    def __getitem__(self, name: str) -> Floats:
        position, factor = self._places[name]
        values: Floats = self._values[..., position] * factor * factor
        return values

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def overall(self) -> dict[str, Floats]:
        """The quantities that belong to no one covariate, as the core made them."""
        return {name: self._values[..., self._places[name][0]] for name in self._overall}
