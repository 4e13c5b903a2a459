"""The two simulations of Barcella, De Iorio and Baio (2015), and the three models that they compare."""

import numpy as np
import rpmx
from rpmx import outcomes, selection

ROWS = 200

# Scenario 1's true predictive at each (x1, x2) is an even mixture of unit normals with these means.
MODES = {(0, 0): (0,), (1, 0): (0, 3), (0, 1): (5,), (1, 1): (5, 17)}

GROUP_MEANS = np.array([5.0, -5.0, 2.0, 8.0])
# P(x_d = 1) in each group of scenario 2. This is a reconstruction from the paper's text, not its Table 1.
GROUP_RATES = np.array([[0.9, 0.1, 0.5, 0.5], [0.1, 0.9, 0.5, 0.5]] * 2)


def scenario_1(seed):
    """Half the rows have y = 3 x1 + 5 x2 + 9 x1 x2 and half y = 5 x2, with unit noise."""
    rng = np.random.default_rng(seed)
    x1, x2 = rng.integers(0, 2, (2, ROWS))
    first = np.arange(ROWS) < ROWS // 2
    return {"y": 5 * x2 + first * (3 * x1 + 9 * x1 * x2) + rng.normal(size=ROWS), "x1": x1, "x2": x2}


def scenario_2(seed):
    """Four groups of 50 with unit noise and reconstructed covariates, and each row's group."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(4), ROWS // 4)
    x = rng.binomial(1, GROUP_RATES[group])
    return {"y": rng.normal(GROUP_MEANS[group])} | {f"x{d + 1}": x[:, d] for d in range(4)}, group


def models(intercept):
    """The paper's SSM, RPMS and PR. Profile regression has only intercepts, so it always keeps them."""
    outcome = outcomes.Normal("y", intercept=intercept)
    return {
        "spiked_dp": rpmx.spiked_dp(outcome, paper=True),
        "rpms": rpmx.rpms(outcome, paper=True),
        "profile_regression": rpmx.profile_regression("y", selection=selection.Weighted()),
    }


def density(fit, profile, grid):
    """The predictive density of y on a grid, at the covariates (x1, x2, …)."""
    covariates = {f"x{d + 1}": np.full(len(grid), value) for d, value in enumerate(profile)}
    return np.exp(fit.log_predictive({"y": grid} | covariates))


def modes(fit, profile):
    """The predictive's local maxima that reach a tenth of its height."""
    grid = np.arange(-10, 22, 0.25)
    left, middle, right = np.lib.stride_tricks.sliding_window_view(density(fit, profile, grid), 3).T
    return grid[1:-1][(middle > left) & (middle >= right) & (middle > middle.max() / 10)]


def mass_near(fit, profile, centres, radius=3.0):
    """The predictive probability that y is within `radius` of one of the centres, by the midpoint rule."""
    step = 0.5
    grid = np.unique(np.add.outer(centres, np.arange(step / 2 - radius, radius, step)))
    return step * density(fit, profile, grid).sum()


def false_mass(fit, profile):
    """Scenario 1's predictive probability of a y more than 3 from every true mode. The truth has at most 0.003."""
    return 1 - mass_near(fit, profile, MODES[profile])


def co_clustering(fit):
    """The posterior probability that each pair of rows shares a cluster, from at most 1,000 draws."""
    draws = fit.labels.reshape(-1, ROWS)
    draws = draws[:: -(-len(draws) // 1000)]
    return sum(np.equal.outer(labels, labels) for labels in draws) / len(draws)


def clarity(fit, group):
    """The mean probability of sharing a cluster for two rows of one group, less that for rows of two groups."""
    shared, same = co_clustering(fit), np.equal.outer(group, group)
    return shared[same & ~np.eye(ROWS, dtype=bool)].mean() - shared[~same].mean()
