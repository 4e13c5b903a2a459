"""Units, row order, column order and category names change no conclusion."""

import numpy as np
import pytest
import rpmx
from conftest import three_groups
from numpy.testing import assert_allclose, assert_array_equal
from rpmx import partitions, similarities
from small_fits import SHORT, together, unconverged

pytestmark = unconverged

MODELS = {
    "default": rpmx.ppmx("y"),
    "own variance": rpmx.ppmx("y", continuous=similarities.OwnVariance(), partition=partitions.PitmanYor()),
}
UNITS = {
    "times 1e9": (1e9, 0),
    "over 1e9": (1e-9, 0),
    "plus 1e9": (1, 1e9),
    "times 1e90": (1e90, 0),
    "over 1e90": (1e-90, 0),
    "negated": (-1, 0),
}


def conclusions(model, data):
    """The point partition, the predictive mean and interval, and the log density of each row."""
    result = model.fit(data, **SHORT | {"draws": 500})
    return result.partition(), result.predict(data).to_numpy(), result.log_predictive(data)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.fixture(scope="module")
def assert_unchanged(model):
    """Allows for other draws: a tenth of the noise's standard deviation in a mean, and a third in a bound."""
    data, groups = three_groups()
    _, expected_predictions, expected_density = conclusions(model, data)

    def check(partition, predictions, density):
        assert_array_equal(together(partition), together(groups))
        assert_allclose(predictions[:, 0], expected_predictions[:, 0], atol=0.03)
        assert_allclose(np.sort(predictions[:, 1:]), expected_predictions[:, 1:], atol=0.1)
        assert_allclose(density, expected_density, atol=0.1)

    return check


@pytest.mark.parametrize("units", UNITS)
def test_the_units_of_the_response(model, assert_unchanged, data, units):
    factor, shift = UNITS[units]
    partition, predictions, density = conclusions(model, data | {"y": factor * data["y"] + shift})
    assert_unchanged(partition, (predictions - shift) / factor, density + np.log(abs(factor)))


@pytest.mark.parametrize("units", UNITS)
def test_the_units_of_a_covariate(model, assert_unchanged, data, units):
    factor, shift = UNITS[units]
    assert_unchanged(*conclusions(model, data | {"x": factor * data["x"] + shift}))


def test_single_precision(model, assert_unchanged, data):
    assert_unchanged(*conclusions(model, data | {name: data[name].astype(np.float32) for name in "xy"}))


@pytest.mark.parametrize("by", ["y", "site"])
def test_row_order(model, assert_unchanged, data, by):
    order = np.argsort(data[by], kind="stable")
    results = conclusions(model, {name: cells[order] for name, cells in data.items()})
    assert_unchanged(*(result[np.argsort(order)] for result in results))


def test_column_order(model, assert_unchanged, data):
    assert_unchanged(*conclusions(model, dict(reversed(data.items()))))


def test_category_names(model, assert_unchanged, data, groups):
    assert_unchanged(*conclusions(model, data | {"site": np.array(["z", "10", "a b"])[groups]}))


def test_cluster_profiles_come_back_in_the_new_units(model, data):
    before = model.fit(data, **SHORT).clusters()
    after = model.fit(data | {name: 1024 * data[name] for name in "xy"}, **SHORT).clusters()
    for name in before.columns:
        assert_allclose(after[name], before[name] * (1024 if name.startswith(("x_", "y_", "sd(y)")) else 1))


@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("names", [[2, 0, 1], [-5, 10**15, 7], [1.0, 2.0, 300.0]])
def test_label_numbers(groups, loss, names):
    draws = np.array([np.roll(names, draw)[groups] for draw in range(10)])
    draws[0] = names[0]
    for labels in (draws, draws.reshape(2, 5, 60), np.asfortranarray(draws), draws.tolist()):
        assert_array_equal(together(rpmx.point_partition(labels, loss, seed=1)), together(groups))
