"""Priors. Wherever a part takes a hyperparameter, a number fixes it and a prior learns it."""

from rpmx._errors import ModelError
from rpmx._part import POSITIVE, PROBABILITY, REAL, Part, Range, spec


class Prior(Part, abstract=True):
    """The base class of priors."""


class Gamma(Prior):
    """Density proportional to x^(shape - 1) exp(-rate x)."""

    shape: float = 1.0
    rate: float = 1.0

    def __post_init__(self) -> None:
        self._check("shape", POSITIVE)
        self._check("rate", POSITIVE)


class LogUniform(Prior):
    """Density proportional to 1/x between `low` and `high`."""

    low: float = 0.005
    high: float = 1.0

    def __post_init__(self) -> None:
        self._check("low", POSITIVE)
        self._check("high", Range(self.low * (1 + 1e-9), POSITIVE.high, "a finite number above `low`"))


class InverseGamma(Prior):
    """Density proportional to x^(-shape - 1) exp(-scale / x). A Gamma(a, b) precision is this variance.

    As the `variance` of a normal outcome or similarity, it may have a prior on its `scale`.
    """

    shape: float = 2.0
    scale: float | Gamma | LogUniform = 0.5

    def __post_init__(self) -> None:
        self._check("shape", POSITIVE)
        self._check("scale", POSITIVE, Gamma, LogUniform)


class Beta(Prior):
    """Density proportional to x^(a - 1) (1 - x)^(b - 1)."""

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        self._check("a", POSITIVE)
        self._check("b", POSITIVE)


class Poisson(Prior):
    """For a number of components, which is one more than a Poisson count with this mean."""

    mean: float = 1.0

    def __post_init__(self) -> None:
        self._check("mean", Range(POSITIVE.low, 1000, "a positive number up to 1,000"))


class Normal(Prior):
    """A normal prior. On coefficients, its mean and variance may be learned in turn."""

    mean: "float | Normal" = 0.0
    variance: "Positive" = 1.0

    def __post_init__(self) -> None:
        check_real(self, "mean")
        check_positive(self, "variance")


Positive = float | Gamma | InverseGamma | LogUniform
"""A positive hyperparameter, fixed or learned."""

Real = float | Normal
"""A real hyperparameter, fixed or learned."""


def check_positive(part: Part, argument: str) -> None:
    part._check(argument, POSITIVE, Gamma, InverseGamma, LogUniform)
    _check_not_nested(part, argument)


def check_real(part: Part, argument: str) -> None:
    part._check(argument, REAL, Normal)
    _check_not_nested(part, argument)


def _check_not_nested(part: Part, argument: str) -> None:
    prior = getattr(part, argument)
    if isinstance(prior, Prior) and any(isinstance(value, Prior) for value in prior._arguments().values()):
        raise ModelError(f"{part._name()}: the prior on `{argument}` must have numbers as its arguments.")


class LogitNormal(Prior):
    """For a probability whose log odds are normal (Quintana, Müller and Papoila, 2015)."""

    mean: float = 0.0
    variance: float = 4.0

    def __post_init__(self) -> None:
        self._check("mean", REAL)
        self._check("variance", POSITIVE)


class Inclusion(Prior):
    """For the probability that a cluster uses a covariate: 0, 1, or else drawn from `between`.

    Args:
        never: The prior probability that no cluster uses it.
        always: The prior probability that every cluster does.
    """

    never: float = 1 / 3
    always: float = 1 / 3
    between: Beta = Beta()

    def __post_init__(self) -> None:
        self._check("never", PROBABILITY)
        self._check("always", Range(0.0, 1 - self.never + 1e-12, "a number from 0 to 1 - `never`"))
        self._check("between", Beta)


Probability = float | Beta | LogitNormal | Inclusion
"""An inclusion probability, fixed or learned for each covariate."""


class SpikeSlab(Prior):
    """A coefficient is drawn from `slab` with probability `inclusion`, and is else exactly zero.

    The inclusion defaults to `default_inclusion` of the number of predictors.
    """

    inclusion: Probability | None = None
    slab: Normal = Normal()

    def __post_init__(self) -> None:
        check_probability(self, "inclusion")
        self._check("slab", Normal)

    def _resolve(self, predictors: int) -> "SpikeSlab":
        return self if self.inclusion is not None else SpikeSlab(default_inclusion(predictors), self.slab)


def default_inclusion(candidates: int) -> Inclusion:
    """A covariate is in use with prior probability 1/3, or less if that would be more than 2 of the candidates.

    Half of that probability is on `always`. Under a denser prior, chance alone selects some covariates.
    """
    in_use = 2 / max(candidates, 6)
    return Inclusion(never=1 - in_use, always=in_use / 2)


def check_probability(part: Part, argument: str) -> None:
    part._check(argument, PROBABILITY, Beta, LogitNormal, Inclusion, None)


def inclusion_spec(inclusion: Probability | None) -> object:
    prior = Inclusion(0.0, 0.0, inclusion) if isinstance(inclusion, Beta) else inclusion
    if isinstance(prior, Inclusion):
        return {"never": prior.never, "always": prior.always, "a": prior.between.a, "b": prior.between.b}
    return spec(prior)
