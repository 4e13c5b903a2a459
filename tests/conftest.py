import warnings

import numpy as np
import pytest


def pytest_xdist_setupnodes():
    """ArviZ 0.x writes a file on each day's first import, which fails if two workers do so at once."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        import arviz  # noqa: F401


def three_groups(seed=0, rows=60):
    """Three clear groups with responses of -2, 0 and 2, and each row's group."""
    rng = np.random.default_rng(seed)
    group = np.arange(rows) % 3
    return {
        "y": 2.0 * (group - 1) + rng.normal(0, 0.3, rows),
        "x": 4.0 * group + rng.normal(0, 0.5, rows),
        "site": np.array(["north", "east", "south"])[group],
    }, group


@pytest.fixture
def data():
    return three_groups()[0]


@pytest.fixture
def groups():
    return three_groups()[1]


@pytest.fixture
def undrawn(monkeypatch):
    """A report builds its figures but does not render them, which is most of its time."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)


@pytest.fixture
def rough_profiles(monkeypatch):
    """Clusters are described by few draws. The usual thousand cost more than a short fit does."""
    monkeypatch.setattr("rpmx._clusters._MOST_DRAWS", 40)
