"""Bayesian random partition models with covariates."""

from importlib.metadata import version

from rpmx import outcomes, partitions, priors, similarities
from rpmx._errors import ConvergenceWarning, DataError, DataWarning, Interrupted, ModelError
from rpmx._fit import Fit
from rpmx._model import Model
from rpmx._point_partition import point_partition
from rpmx._presets import dp_mixture, fit, ppmx

__version__ = version("rpmx")

__all__ = [
    "ConvergenceWarning",
    "DataError",
    "DataWarning",
    "Fit",
    "Interrupted",
    "Model",
    "ModelError",
    "dp_mixture",
    "fit",
    "outcomes",
    "partitions",
    "point_partition",
    "ppmx",
    "priors",
    "similarities",
]
