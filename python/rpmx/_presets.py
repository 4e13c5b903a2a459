"""Named models. Each only chooses parts.

A `response` is a column's name, whose type picks the outcome, or an outcome. A preset fills in what the
outcome leaves unset, and its `parts` are the other arguments of `Model`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from rpmx import outcomes, partitions, priors, similarities
from rpmx._errors import ModelError
from rpmx._fit import Fit
from rpmx._model import Covariates, Model
from rpmx._part import column_names, flag
from rpmx._table import Data

Response = str | outcomes.Outcome

_LEARNED_PROCESS: dict[str, Any] = {"partition": partitions.DirichletProcess(priors.Gamma(2.0, 4.0))}
_LEARNED_SPREAD: dict[str, Any] = {"continuous": similarities.Normal(variance=priors.InverseGamma())}


def fit(data: Data, response: Response, covariates: Covariates = None, **sampling: Any) -> Fit:
    """Fit the default model, which is `subgroup_regression`. `sampling` takes the arguments of `Model.fit`."""
    return subgroup_regression(response, covariates).fit(data, **sampling)


def subgroup_regression(response: Response, covariates: Covariates = None, **parts: Any) -> Model:
    """A regression in each cluster, as a small departure from a surface that all share.

    The surface predicts, so the clusters need not be many, and tempered similarities keep them few. A `Count` is
    fitted as a `NegativeBinomial`.
    """
    defaults: dict[str, Any] = {
        "predictors": "all",
        "surface": outcomes.Surface(),
        "intercept_prior": priors.Normal(0.0, 0.05),
        "variance": priors.InverseGamma(8.0, priors.LogUniform(0.005, 10.0)),
        "warp": "auto",
    }
    if type(response) is outcomes.Count:
        # The surface would mistake any scatter beyond a Poisson count's for signal.
        response = outcomes.NegativeBinomial(**response._arguments())
    if isinstance(response, outcomes.Count):
        # Surplus zeros need a cluster with a rate far below the others'.
        defaults["intercept_prior"] = priors.Normal(0.0, 1.0)
    continuous = parts.get("continuous", similarities.Normal(priors.LogUniform(0.1, 1.5)))
    tempered = not parts.get("selection") and not isinstance(continuous, similarities.OwnVariance)
    return Model(_outcome(response, **defaults), covariates, **{"continuous": continuous, "tempered": tempered} | parts)


def ppmx(response: Response, covariates: Covariates = None, **parts: Any) -> Model:
    """The product partition model with covariates (Müller, Quintana and Rosner, 2011).

    Its Dirichlet process and similarities have fixed hyperparameters, which makes it a model of the
    partition and the response given the covariates.
    """
    return Model(_outcome(response), covariates, **parts)


def dp_mixture(covariates: Covariates = None, **parts: Any) -> Model:
    """A Dirichlet process mixture of the covariates, with no response."""
    return Model(None, covariates, **parts)


def joint_gaussian(response: Response | Sequence[str], covariates: Covariates = None, **parts: Any) -> Model:
    """A mixture of multivariate normals for one or more responses and the continuous covariates."""
    outcome = response if isinstance(response, outcomes.Outcome) else outcomes.JointNormal(response)
    return Model(outcome, covariates, **parts)


def profile_regression(response: Response, covariates: Covariates = None, **parts: Any) -> Model:
    """A joint mixture of the covariates and a response with an intercept for each cluster (Molitor et al., 2010)."""
    return Model(_outcome(response), covariates, **_LEARNED_PROCESS | _LEARNED_SPREAD | parts)


def dp_glm(response: Response, covariates: Covariates = None, **parts: Any) -> Model:
    """A joint mixture of the covariates and a regression on them in each cluster (Hannah, Blei and Powell, 2011)."""
    return Model(_outcome(response, predictors="all"), covariates, **_LEARNED_SPREAD | parts)


def rpms(response: Response, covariates: Covariates = None, *, paper: bool = False, **parts: Any) -> Model:
    """The random partition model with covariate selection (Barcella, De Iorio and Baio, 2015).

    It is `dp_glm` with spike-and-slab coefficients, one variance for all clusters and a learned
    concentration.

    Args:
        paper: Whether to take the paper's priors, and read every number as given.
    """
    defaults: dict[str, Any] = {"predictors": "all", "coefficients": priors.SpikeSlab(), "variance_by": "all"}
    if flag("`paper`", paper):
        slab = priors.Normal(0.0, priors.InverseGamma(1.0, 1.0))
        inclusion = priors.Inclusion(never=0.0, always=0.15 / 1.15, between=priors.Beta(0.15, 1.0))
        defaults |= {
            "coefficients": priors.SpikeSlab(inclusion, slab),
            "intercept_prior": slab,
            "variance": slab.variance,
        }
        parts = {"standardize": False, "partition": partitions.DirichletProcess(priors.Gamma(1.0, 1.0))} | parts
    return dp_glm(_outcome(response, **defaults), covariates, **_LEARNED_PROCESS | parts)


def spiked_dp(response: Response, covariates: Covariates = None, *, paper: bool = False, **parts: Any) -> Model:
    """The spiked Dirichlet process (Kim, Dahl and Vannucci, 2009): `rpms` whose covariates are only predictors.

    For its second partition, pass `outcomes.Normal(…, variance_by=partitions.DirichletProcess())`.
    """
    if isinstance(covariates, Mapping) and any(covariates.values()):
        raise ModelError("`spiked_dp` has no similarities. Give `covariates` as a list of names, or use `rpms`.")
    predictors = "all" if covariates is None else column_names("`covariates`", covariates)
    return rpms(_outcome(response, predictors=predictors), (), paper=paper, **parts)


def _outcome(response: Response, **defaults: Any) -> outcomes.Outcome:
    outcome = response if isinstance(response, outcomes.Outcome) else outcomes.ByType(response)
    return outcome._with_defaults(**defaults)
