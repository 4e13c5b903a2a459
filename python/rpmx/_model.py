"""A model: parts chosen by the user, bound to a table when it is fitted."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor

from rpmx import outcomes, partitions, priors, similarities
from rpmx._columns import Column, Levels
from rpmx._errors import Interrupted, ModelError
from rpmx._fit import Fit
from rpmx._part import Part, column_names, flag, one_of, spec
from rpmx._sampling import Settings, sample
from rpmx._schema import Schema, SchemaBuilder
from rpmx._table import Data, Table
from rpmx._values import Floats
from rpmx.selection import Selection, Weighted

Covariates = Sequence[str] | Mapping[str, similarities.Similarity | None] | None


class _Choices(Mapping[str, similarities.Similarity | None]):
    """An immutable dict."""

    def __init__(self, choices: Mapping[str, similarities.Similarity | None]) -> None:
        self._choices = dict(choices)

    def __getitem__(self, name: str) -> similarities.Similarity | None:
        return self._choices[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._choices)

    def __len__(self) -> int:
        return len(self._choices)

    def __hash__(self) -> int:
        return hash(frozenset(self._choices.items()))

    def __repr__(self) -> str:
        return repr(self._choices)


def _covariates(name: str, covariates: object) -> Covariates:
    if covariates is None:
        return None
    names = column_names(name, covariates)
    if not isinstance(covariates, Mapping):
        return names
    for column in names:
        one_of(f"{name}: the entry for {column!r}", covariates[column], similarities.Similarity, None)
    return _Choices({column: covariates[column] for column in names})


class Model(Part):
    """p(partition, y | x) ∝ prior(partition) × Π over clusters [outcome(y | x) × Π similarity(x)].

    Args:
        outcome: The response's distribution in a cluster, or None to cluster the covariates alone.
        covariates: The columns that shape the clusters: a list of names, or a dict from names to
            similarities. By default, every column that the outcome does not use, except identifiers.
        partition: The prior on partitions.
        selection: Learns which covariates shape the clusters.
        continuous: The similarity of continuous covariates that are not given one. By default
            `similarities.Normal()`, whose variance is learned under weighted selection.
        standardize: Whether to centre and scale continuous columns. If False, every number is read as given.
    """

    outcome: outcomes.Outcome | None = None
    covariates: Covariates = None
    partition: partitions.Partition = partitions.DirichletProcess()
    selection: Selection | None = None
    _: dataclasses.KW_ONLY
    continuous: similarities.Normal | similarities.OwnVariance | None = None
    standardize: bool = True

    def __post_init__(self) -> None:
        self._check("outcome", outcomes.Outcome, None)
        self._convert("covariates", _covariates)
        self._check("partition", partitions.Partition)
        self._check("continuous", similarities.Normal, similarities.OwnVariance, None)
        self._check("selection", Selection, None)
        if self.selection and self.covariates == ():
            raise ModelError("`selection` chooses among the covariates that shape the clusters, and there are none.")
        self._convert("standardize", flag)
        for name in self.outcome._responses() if self.outcome else ():
            if name in (self.covariates or ()):
                raise ModelError(f"{name!r} is the response, so it cannot be a covariate too.")

    def fit(
        self,
        data: Data,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int = 1000,
        thin: int = 1,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
        executor: Executor | None = None,
    ) -> Fit:
        """Sample the posterior.

        Args:
            data: A polars, pandas or Arrow table, or a dict of columns.
            chains: Independent chains, each from another start.
            draws: Draws kept from each chain.
            warmup: Sweeps before the first draw.
            thin: Sweeps for each draw.
            seed: Gives the same draws on any number of threads. By default fresh, and kept as `Fit.seed`.
            threads: Worker threads, for this fit and its summaries. By default one for each core.
            progress: Whether to show a progress bar. By default, in a terminal or a notebook.
            executor: Runs each chain as a job, with the same draws as a local run.

        Raises:
            Interrupted: On Ctrl-C. It is a `KeyboardInterrupt` whose `fit` holds the draws so far.
        """
        settings = Settings.checked(chains, draws, warmup, thin, seed, threads)
        model, schema, values = self._bind(Table(data))
        result, interrupted = sample(model._core_model(schema, len(values)), values, settings, progress, executor)
        fit = Fit(model, schema, result) if result else None
        if interrupted or fit is None:
            raise Interrupted(fit)
        fit._warn_unless_converged()
        return fit

    def _bind(self, table: Table) -> tuple["Model", Schema, Floats]:
        """This model with every choice made explicit, and the table as it reads it."""
        builder = SchemaBuilder(table, self.standardize)
        outcome = self.outcome._choose(table) if self.outcome else None
        responses, reserved = (outcome._responses(), outcome._reserved()) if outcome else ({}, ())
        if outcome:
            for name, reading in responses.items():
                builder.add_response(name, reading, outcome._scaling())
        others = [name for name in table.names if name not in responses and name not in reserved]
        covariates = list(others if self.covariates is None else self.covariates)
        offered = covariates or others
        named = {*(self.covariates or ()), *(outcome._inputs(()) if outcome else ())}
        given = self.covariates if isinstance(self.covariates, Mapping) else {}
        for name in dict.fromkeys([*covariates, *(outcome._inputs(offered) if outcome else ())]):
            similarity = given.get(name)
            builder.add_covariate(name, similarity._reads if similarity else None, name in named)
        schema, values = builder.build()
        chosen = {
            name: (given.get(name) or self._by_type(schema[name]))._resolve(schema[name])
            for name in covariates
            if name in schema
        }
        outcome = outcome._resolve(schema, offered) if outcome else None
        selection = self.selection._resolve(len(chosen)) if self.selection else None
        return dataclasses.replace(self, outcome=outcome, covariates=chosen, selection=selection), schema, values

    def _by_type(self, column: Column) -> similarities.Similarity:
        if isinstance(column, Levels):
            return similarities.Categorical()
        if self.continuous is None and isinstance(self.selection, Weighted):
            # At a fixed variance below its own, even a column of noise would be worth splitting on.
            return similarities.Normal(variance=priors.InverseGamma())
        return self.continuous or similarities.Normal()

    def _similarities(self) -> dict[str, similarities.Similarity]:
        """The covariates of a bound model."""
        assert isinstance(self.covariates, Mapping)
        return {name: similarity for name, similarity in self.covariates.items() if similarity}

    def _core_model(self, schema: Schema, rows: int) -> str:
        """A bound model as the core reads it."""
        similarities = self._similarities()
        unmodelled = (column for column in schema.columns[schema.responses :] if column.name not in similarities)
        backgrounds = {column.name: self._by_type(column) for column in unmodelled}
        parts = {
            role: [part._spec_for(schema[name]) | {"column": schema.position(name)} for name, part in chosen.items()]
            for role, chosen in (("similarities", similarities), ("backgrounds", backgrounds))
        }
        outcome = self.outcome._spec_for(schema) if self.outcome else None
        return json.dumps(
            {"partition": self.partition._spec_for(rows), "outcome": outcome, "selection": spec(self.selection)} | parts
        )
