"""Short seeded fits, for tests that are about something other than convergence."""

import numpy as np
import pytest
import rpmx

SHORT = {"chains": 2, "draws": 200, "warmup": 100, "seed": 1, "threads": 1}

unconverged = pytest.mark.filterwarnings("ignore::rpmx.ConvergenceWarning")


def fit(data, response="y", covariates=None, **sampling):
    return rpmx.fit(data, response, covariates, **SHORT | sampling)


def together(labels):
    """Which rows share a cluster, whatever the clusters' numbers."""
    return np.equal.outer(labels, labels)


def changed(column, row, value):
    cells = list(column)
    cells[row] = value
    return cells


def assert_finite(table):
    assert np.isfinite(table.to_numpy()).all()
