"""The figures of a fit. Importing this package does not import matplotlib."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from rpmx._plots import _chains, _partition, _predictions, _terms
from rpmx._table import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rpmx._fit import Fit


class Plots:
    """Each method returns a new matplotlib figure, or raises `ModelError` if the model has no such plot.

    Clusters are numbered as in `Fit.partition()`. `new` is a table of new rows, by default a typical row of each
    cluster: its median of each numeric covariate, and its commonest level of the others.
    """

    def __init__(self, fit: "Fit") -> None:
        self._fit = fit

    def __repr__(self) -> str:
        return f"<rpmx plots: {', '.join(f'{name}()' for name in vars(Plots) if name[0] != '_')}>"

    def trace(self, quantities: Sequence[str] | None = None) -> "Figure":
        """Each chain's draws of quantities that `Fit.diagnostics()` lists, by default those behind the verdict."""
        return _chains.trace(self._fit, quantities)

    def clusters(self) -> "Figure":
        """The posterior of the number of clusters."""
        return _chains.clusters(self._fit)

    def coclustering(self) -> "Figure":
        """How often two rows share a cluster, sorted by the point partition. Large fits show 600 rows."""
        return _partition.heat_map(self._fit)

    def profiles(self, covariates: Sequence[str] | None = None, coverage: float = 0.9) -> "Figure":
        """Each cluster's outcome and covariates, by default those that differ most, beside the overall value."""
        return _partition.cluster_profiles(self._fit, covariates, coverage)

    def inclusion(self) -> "Figure":
        """Each covariate's posterior inclusion, as in `Fit.selection()`."""
        return _terms.inclusion(self._fit)

    def coefficients(
        self, profile: Data | None = None, terms: Sequence[str] | None = None, coverage: float = 0.9
    ) -> "Figure":
        """`Fit.coefficients(profile)`, with a panel for each of `terms`: by default those most clearly not zero."""
        return _terms.coefficients(self._fit, profile, terms, coverage)

    def predictive(self, new: Data | None = None) -> "Figure":
        """The predictive density of each new row's response, or the probability of each of its values."""
        return _predictions.predictive(self._fit, new)

    def effect(self, covariate: str, new: Data | None = None, coverage: float = 0.9) -> "Figure":
        """The prediction as one covariate varies, with the others as in `new`. By default for up to four clusters."""
        return _predictions.effect(self._fit, covariate, new, coverage)

    def survival(self, new: Data | None = None, times: ArrayLike | None = None, coverage: float = 0.9) -> "Figure":
        """Each new row's survival curve, by default from 0 to the outcome's horizon."""
        return _predictions.over_time(self._fit, new, times, coverage, "survival")

    def hazard(self, new: Data | None = None, times: ArrayLike | None = None, coverage: float = 0.9) -> "Figure":
        """Each new row's hazard, by default from 0 to the outcome's horizon."""
        return _predictions.over_time(self._fit, new, times, coverage, "hazard")

    def trajectories(self, new: Data | None = None, coverage: float = 0.9) -> "Figure":
        """Each new subject's predicted response at every visit."""
        return _predictions.trajectories(self._fit, new, coverage)
