"""Outcomes: the distribution of the response within a cluster.

A row whose response is missing still informs the partition through its covariates.
"""

from rpmx.outcomes._base import Outcome
from rpmx.outcomes._by_type import ByType
from rpmx.outcomes._normal import Normal
from rpmx.outcomes._regression import Regression

__all__ = ["ByType", "Normal", "Outcome", "Regression"]
