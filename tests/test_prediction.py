"""New rows: how they are matched to a fit, and what is said about them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import rpmx
from numpy.testing import assert_allclose, assert_array_equal
from rpmx import DataError, DataWarning, ModelError, outcomes, partitions, similarities
from small_fits import SHORT, assert_finite, changed, fit, unconverged

pytestmark = unconverged


@pytest.fixture
def result(data):
    return fit(data)


def test_predictions_find_the_groups(result, data, groups):
    predicted = result.predict(data)
    assert predicted.columns == ["mean", "lower", "upper"]
    assert_allclose(predicted["mean"], 2 * (groups - 1), atol=0.4)
    assert ((predicted["lower"] < data["y"]) & (predicted["upper"] > data["y"])).mean() >= 0.85


def test_columns_are_matched_by_name(result, data):
    new = {"other": [[np.inf]] * 60, "site": data["site"], "y": ["unknown"] * 60, "x": data["x"]}
    assert result.predict(new).equals(result.predict(data))


@pytest.mark.parametrize(("method", "absent"), [("predict", "x"), ("predict", "site"), ("log_predictive", "y")])
def test_an_absent_column_is_named(result, data, method, absent):
    del data[absent]
    with pytest.raises(DataError, match=f"no column '{absent}'"):
        getattr(result, method)(data)


@pytest.mark.parametrize(
    ("levels", "unseen"),
    [
        (["north", "east", "south"], "west"),
        ([0, 1, 1], 2),
        (["Aa", "aa", "aa"], "AA"),
        (["AA", "Bb", "Bb"], "aa"),
    ],
)
def test_an_unseen_level_is_missing_with_a_warning(data, groups, levels, unseen):
    result = fit(data | {"site": pd.Series(np.array(levels)[groups], dtype="category")})
    with pytest.warns(DataWarning, match=f"'site': '{unseen}' did not occur") as caught:
        predicted = result.predict({"x": [2.0], "site": [unseen]})
    assert caught[0].filename == __file__
    assert predicted.equals(result.predict({"x": [2.0], "site": [None]}))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["north", "south"], [" North", "SOUTH "]),
        ([False, True], [0, 1]),
        ([0, 1], ["FALSE", "TRUE"]),
        ([0.0, 1.0], np.array([-0.0, 1.0])),
        ([1, 2], pd.Series(["1", "2"], dtype="category")),
        (np.array([0.1, 0.2], dtype=np.float32), [0.1, 0.2]),
        (pd.Categorical(["01", "02"]), np.array([1.0, 2.0])),
        (pd.Categorical(["NA", "EU"]), ["NA", "EU"]),
        (
            pd.Categorical(pd.to_datetime(["2024-01-01", "2024-06-01"])),
            np.array(["2024-01-01", "2024-06-01"], "M8[ns]"),
        ),
    ],
)
def test_levels_match_across_types(data, groups, fitted, new):
    cells = (np.array(fitted) if isinstance(fitted, list) else fitted)[np.minimum(groups, 1)]
    result = fit({"y": data["y"], "z": cells})
    assert result.predict({"z": new}).equals(result.predict({"z": cells[:2]}))


@pytest.mark.parametrize("x", [1e3, -1e9, 1e40, None])
def test_a_row_far_from_the_data_or_all_missing_gets_a_wide_interval(result, x):
    predicted = result.predict({"x": [x], "site": [None]})
    assert_finite(predicted)
    assert predicted["lower"][0] < -2
    assert predicted["upper"][0] > 2
    assert np.isfinite(result.log_predictive({"y": [0.0, 1e9], "x": [x, x], "site": [None, None]})).all()


@pytest.mark.parametrize(
    "model",
    [
        rpmx.ppmx("y"),
        rpmx.ppmx(outcomes.Normal("y", variance=0.1), partition=partitions.PitmanYor()),
        rpmx.ppmx(outcomes.Normal("y", variance_by="all"), continuous=similarities.OwnVariance()),
    ],
    ids=["default", "known variance", "shared variance"],
)
@pytest.mark.parametrize(("x", "site"), [(0.0, "north"), (2.0, None), (None, None), (1e3, "south")])
def test_the_density_integrates_to_one_and_agrees_with_predict(data, model, x, site):
    result = model.fit(data | {"y": 5e4 + 1e3 * data["y"]}, **SHORT | {"draws": 50})
    # Steps that widen outwards reach the heavy tails with few points.
    steps = np.linspace(-5, 5, 2001)
    y = 5e4 + 1e3 * np.sinh(steps)
    density = np.exp(result.log_predictive({"y": y, "x": [x] * len(y), "site": [site] * len(y)}))
    mass = density * 1e3 * np.cosh(steps) * (steps[1] - steps[0])
    mean, lower, upper = result.predict({"x": [x], "site": [site]}, coverage=0.8).row(0)
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert mass @ (y - 5e4) == pytest.approx(mean - 5e4, abs=1)
    assert_allclose(np.interp([lower, upper], y, mass.cumsum() - mass / 2), [0.1, 0.9], atol=1e-3)


def test_a_row_gets_the_same_answer_alone_or_in_a_batch(result, data):
    new = pl.DataFrame(data | {"x": changed(changed(data["x"], 1, np.nan), 2, 1e9)})
    batch = pl.concat([new.reverse()] * 5 + [new])
    predicted, density = result.predict(batch).tail(60), result.log_predictive(batch)[-60:]
    for row in (0, 1, 2, 59):
        assert result.predict(new[row]).equals(predicted[row])
        assert_array_equal(result.log_predictive(new[row]), density[row])


@pytest.mark.parametrize("kind", [dict, pl.DataFrame, pd.DataFrame, pa.table])
def test_no_new_rows_give_no_predictions(result, data, kind):
    for empty in ({name: [] for name in data}, {name: cells[:0] for name, cells in data.items()}):
        assert result.predict(kind(empty)).equals(result.predict(data).clear())
        assert result.log_predictive(kind(empty)).shape == (0,)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": [0, np.inf]}, "'x' holds 'inf' in row 1"),
        ({"x": [0, 1e300]}, "'x' holds .* in row 1, which is too large"),
        ({"x": [0, "high"]}, "'x'.* row 1 holds 'high'"),
        ({"x": ["2024-01-01"] * 2}, "'x' held numbers"),
        ({"y": [0, None]}, "'y' is missing in row 1"),
    ],
)
def test_a_bad_new_row_is_named(result, new, message):
    with pytest.raises(DataError, match=message):
        result.log_predictive({"y": [0, 0], "x": [0, 0], "site": ["east"] * 2} | new)


@pytest.mark.parametrize("coverage", [0, 1, 90, -0.5, np.nan, "0.9", None])
def test_a_bad_coverage_is_named(result, data, coverage):
    with pytest.raises(ModelError, match="`coverage`"):
        result.predict(data, coverage=coverage)


def test_a_model_without_an_outcome_predicts_nothing(data):
    with pytest.raises(ModelError, match="no outcome"):
        rpmx.dp_mixture().fit(data, **SHORT).predict(data)
