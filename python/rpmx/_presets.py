"""Named models. Each only chooses parts."""

from typing import Any

from rpmx import outcomes
from rpmx._fit import Fit
from rpmx._model import Covariates, Model
from rpmx._table import Data

Response = str | outcomes.Outcome


def fit(data: Data, response: Response, covariates: Covariates = None, **sampling: Any) -> Fit:
    """Fit the default model, which is `ppmx`. `sampling` takes the arguments of `Model.fit`."""
    return ppmx(response, covariates).fit(data, **sampling)


def ppmx(response: Response, covariates: Covariates = None, **parts: Any) -> Model:
    """The product partition model with covariates (Müller, Quintana and Rosner, 2011).

    A Dirichlet process with fixed concentration, times similarities with fixed hyperparameters, is a
    model for the partition given the covariates. `parts` takes the other arguments of `Model`.
    """
    return Model(_outcome(response), covariates, **parts)


def dp_mixture(covariates: Covariates = None, **parts: Any) -> Model:
    """A Dirichlet process mixture of the covariates, with no response. `parts` takes the other arguments of `Model`."""
    return Model(None, covariates, **parts)


def _outcome(response: Response) -> outcomes.Outcome:
    return response if isinstance(response, outcomes.Outcome) else outcomes.ByType(response)
