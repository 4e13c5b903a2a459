"""Priors on partitions.

Each gives n rows in k clusters of sizes n_j the mass V(n, k) Π c(n_j). Below, a^(m) is the rising
factorial a (a + 1) … (a + m - 1).
"""

from collections.abc import Sequence

from rpmx import priors
from rpmx._errors import ModelError
from rpmx._part import Part, Range, Spec, sequence, whole

_LOG_COHESION = Range(-1e12, 1e12, "a finite number, at most 1e12 in size")


class Partition(Part, abstract=True):
    """The base class of priors on partitions."""

    def _spec_for(self, rows: int) -> Spec:
        self._check_rows(rows)
        return self._spec()

    def _check_rows(self, rows: int) -> None:
        """Fail unless the prior is defined for this many rows."""


class DirichletProcess(Partition):
    """V = α^k / α^(n) and c(m) = (m - 1)!, where α is the concentration."""

    concentration: priors.Positive = 1.0

    def __post_init__(self) -> None:
        priors.check_positive(self, "concentration")


class PitmanYor(Partition):
    """V = Π_{i<k} (α + iσ) / (α + 1)^(n-1) and c(m) = (1 - σ)^(m-1), where σ is the discount.

    A larger discount gives more small clusters.
    """

    concentration: priors.Positive = 1.0
    discount: float | priors.Beta = 0.25

    def __post_init__(self) -> None:
        self._check("discount", Range(0.0, 1 - 1e-12, "a number from 0 to below 1"), priors.Beta)
        if isinstance(self.discount, float) and self.discount > 0 and not isinstance(self.concentration, Part):
            self._check("concentration", Range(1e-12 - self.discount, 1e50, "a finite number above -`discount`"))
        else:
            priors.check_positive(self, "concentration")


class FiniteMixture(Partition):
    """K components with Dirichlet(γ, …, γ) weights: V = K! / (K - k)! / (Kγ)^(n) and c(m) = γ^(m).

    With `components=priors.Poisson(…)` it is the mixture of finite mixtures (Miller and Harrison, 2018).
    """

    components: int | priors.Poisson = 10
    concentration: priors.Positive = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.components, priors.Poisson):
            self._convert("components", whole)
        priors.check_positive(self, "concentration")


class Cohesion(Partition):
    """V = 1 and any c: `log_cohesion[m - 1]` is log c(m). By default all partitions are equally likely.

    The sequence must reach the number of rows, and one more for prediction.
    """

    log_cohesion: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.log_cohesion is not None:
            self._convert("log_cohesion", lambda name, values: sequence(name, values, _LOG_COHESION))
            if not self.log_cohesion:
                raise ModelError("partitions.Cohesion: `log_cohesion` is empty. Give a value for each cluster size.")

    def _spec_for(self, rows: int) -> Spec:
        return super()._spec_for(rows) | {"log_cohesion": (self.log_cohesion or [0.0] * (rows + 1))[: rows + 1]}

    def _check_rows(self, rows: int) -> None:
        if self.log_cohesion is not None and len(self.log_cohesion) < rows:
            raise ModelError(
                f"`log_cohesion` stops at size {len(self.log_cohesion)}, but a cluster could hold {rows} rows. "
                "Give a value for every size up to the number of rows, and one more to predict."
            )
