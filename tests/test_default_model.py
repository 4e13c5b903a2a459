"""`rpmx.fit` on hard but ordinary inputs, and on tables whose truth is known."""

from functools import cache

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import rpmx
from conftest import three_groups
from numpy.testing import assert_allclose, assert_array_equal
from rpmx import DataError, DataWarning, ModelError, outcomes, partitions, priors, selection, similarities
from scipy import stats
from simulated import OUTCOMES, REGRESSIONS, grouped, respond
from small_fits import SHORT, assert_finite, changed, roughly_profiled, together, unconverged
from test_partition_priors import PRIORS

pytestmark = [unconverged, roughly_profiled]

BRIEF = SHORT | {"chains": 1, "draws": 100, "warmup": 100}
BRIEFEST = BRIEF | {"draws": 10, "warmup": 20}
CODES = np.arange(60) % 4


def fit(data, response="y", covariates=None, **sampling):
    return rpmx.fit(data, response, covariates, **BRIEF | sampling)


def skewed(sign=1, rows=150):
    """log y is linear in `x`, with normal noise."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return {
        "y": sign * np.exp(0.6 * x + rng.normal(0, 0.4, rows)),
        "x": x,
        "site": rng.choice(["north", "east", "south"], rows),
    }


TABLES = {"plain": three_groups()[0], "right": skewed(), "left": skewed(-1)}


@cache
def fitted(name):
    return fit(TABLES[name])


def assert_usable(result, new):
    assert_finite(result.predict(new))
    assert np.isfinite(result.log_predictive(new)).all()
    assert_finite(result.clusters().select(cs.numeric()))
    assert "nan" not in result.summary().lower().split()


def test_three_clear_groups_are_found_at_default_settings(data, groups):
    result = rpmx.fit(data, "y", seed=1, threads=1)
    assert "Converged" in result.summary()
    assert_array_equal(together(result.partition()), together(groups))
    assert_allclose(result.predict(data)["mean"], 2 * (groups - 1), atol=0.4)


def test_only_a_skewed_response_is_warped():
    assert [np.sign(fitted(name).model.outcome.warp) for name in TABLES] == [0, 1, -1]


@pytest.mark.parametrize("table", ["plain", "right"])
@pytest.mark.parametrize("name", ["y", "x"])
@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9), (np.float32(1), 0)])
def test_units_change_no_conclusion(table, name, factor, shift):
    data, expected = TABLES[table], fitted(table)
    cells = data[name].astype(np.float32) if isinstance(factor, np.float32) else data[name] * factor + shift
    result = fit(other := data | {name: cells})
    factor, shift = (factor, shift) if name == "y" else (1, 0)
    assert result.model == expected.model
    assert_array_equal(result.partition(), expected.partition())
    assert_allclose((result.predict(other).to_numpy() - shift) / factor, expected.predict(data), atol=0.01)
    assert_allclose(result.log_predictive(other) + np.log(factor), expected.log_predictive(data), atol=0.01)


@pytest.mark.parametrize("name", ["y", "x"])
@pytest.mark.parametrize("value", [1e6, -1e300])
def test_one_wild_value_harms_no_other_row(data, groups, name, value):
    with pytest.warns(DataWarning, match=f"'{name}'.* row 7"):
        result = fit(data | {name: changed(data[name], 7, value)})
    assert f"'{name}' in row 7 is wild" in result.summary()
    assert_array_equal(together(np.delete(result.partition(), 7)), together(np.delete(groups, 7)))
    assert_allclose(result.predict(data)["mean"], fitted("plain").predict(data)["mean"], atol=0.1)


@pytest.mark.parametrize(
    "name",
    ["y", "x"],
)
def test_one_far_value_harms_no_other_row(data, groups, name):
    result = rpmx.fit(data | {name: changed(data[name], 7, 100 * data[name].std())}, "y", seed=1)
    assert f"'{name}' in row 7 is far out" in result.summary()
    assert_allclose(result.predict(data)["mean"], 2 * (groups - 1), atol=0.4)
    assert_array_equal(together(np.delete(result.partition(), 7)), together(np.delete(groups, 7)))


@pytest.mark.parametrize(
    "columns",
    [
        {"z": [0.0] * 56 + [1.0, 2.5, 4.0, 7.0]},
        {"z": [0.0] * 59 + [3.0]},
        {"z": [0.3, 0.1 + 0.2] * 29 + [1.0, 2.0]},
        {"z": CODES},
        {"z": np.datetime64("2024-02-27") + CODES},
        {"z": TABLES["plain"]["x"], "w": 1 - 2 * TABLES["plain"]["x"]},
        {
            "x": np.where(CODES == 0, np.nan, TABLES["plain"]["x"]),
            "site": np.where(CODES == 1, "", TABLES["plain"]["site"]),
        },
        {"y": TABLES["plain"]["y"].round()},
        {"<b> âge $x$": CODES, "=z": np.array(["[red]", "=1", "a b", "é"])[CODES]},
    ],
    ids=["zeros", "zeros but one", "rounding", "ties", "dates", "collinear", "gaps", "tied response", "odd names"],
)
def test_awkward_columns_leave_the_predictions_sound(data, groups, columns):
    result = fit(data := data | columns)
    assert_usable(result, data)
    predicted = result.predict(data)
    assert_allclose(predicted["mean"], 2 * (groups - 1), atol=0.6)
    assert (predicted["upper"] - predicted["lower"]).min() > 0.1


def test_duplicated_rows_keep_a_variance(data):
    repeated = {name: np.tile(cells[:3], 20) for name, cells in data.items()}
    predicted = fit(repeated).predict(repeated)
    assert_allclose(predicted["mean"], repeated["y"], atol=0.3)
    assert (predicted["upper"] - predicted["lower"]).min() > 0.01


def test_useless_covariates_are_left_out(data):
    result = fit(data | {"same": [3.5] * 60, "blank": [None] * 60, "row": range(1, 61), "": np.arange(60) ** 2})
    assert result.summary().count("Left out as") == 3
    assert result.predict(data).equals(fitted("plain").predict(data))


def test_a_response_alone_is_fitted(data):
    assert_usable(fit({"y": data["y"]}), data)


def test_a_row_without_a_response_stays(data):
    result = fit(data | {"y": changed(data["y"], 4, None)})
    assert result.labels.shape[-1] == 60
    assert "1 missing" in result.summary()
    assert result.imputations(50)["y"].mean() == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize(
    ("table", "response", "message"),
    [
        ({"y": []}, "y", "no rows"),
        ({"y": [1.0], "x": [1.0]}, "y", "one row"),
        ({"y": [1.0] * 3, "x": [1, 2, 4]}, "y", "'y' is constant"),
        ({"y": [1, 2, 4], "x": [1, np.inf, 4]}, "y", "'x' holds 'inf' in row 1"),
        ({"size": [1, 2, 4]}, "sise", "Did you mean 'size'"),
        ({"y": [1, -2, 4]}, outcomes.NegativeBinomial("y"), "'y'.*row 1"),
        ({"y": [1, 2, 4], "s": [0, 0, 0]}, outcomes.Survival("y", "s"), "no events"),
        ({"y": [1, 2, 4], "s": [1, 2, 1]}, outcomes.Survival("y", "s"), "Which is the event"),
    ],
)
def test_an_unusable_table_says_why(table, response, message):
    with pytest.raises(DataError, match=message):
        fit(table, response)


@pytest.mark.parametrize("response", ["y", outcomes.Normal("y")], ids=["by type", "normal"])
@pytest.mark.parametrize("rows", [2, 3])
def test_the_smallest_tables_fit_and_summarise(data, rows, response):
    small = {name: cells[:rows] for name, cells in data.items()}
    assert_usable(fit(small, response), small)


@pytest.mark.parametrize("count", [40, 2000])
def test_more_covariates_than_rows(data, groups, count):
    noise = np.random.default_rng(0).normal(0, 0.5, (count, 24))
    table = pl.DataFrame({"y": data["y"][:24]} | {f"x{j}": 4.0 * groups[:24] + cells for j, cells in enumerate(noise)})
    result = fit(table.head(12), **BRIEFEST)
    errors = result.predict(table)["mean"].to_numpy() - 2 * (groups[:24] - 1)
    assert_allclose(errors[:12], 0, atol=0.6)
    assert np.sqrt(np.mean(errors[12:] ** 2)) < 0.6
    assert len(result.summary().splitlines()) < 60


def test_a_covariate_of_200_levels():
    rng = np.random.default_rng(0)
    code, effects, x = np.arange(1000) % 200, rng.normal(0, 2, 200), rng.normal(size=1000)
    table = pl.DataFrame({"y": effects[code] + x + rng.normal(0, 0.5, 1000), "x": x, "ward": [f"w{c}" for c in code]})
    result, new = fit(table.head(800), draws=20, warmup=40), table.tail(200)
    # Four rows of a level give its effect to 0.25, which makes the error 0.56. Without the levels it is 2.
    assert (result.predict(new)["mean"] - new["y"]).std() < 0.8


@pytest.mark.parametrize("kind", ["binary", "categorical", "ordinal"])
def test_perfect_separation_leaves_probabilities_inside_zero_and_one(kind):
    x = np.random.default_rng(0).normal(size=90)
    result = fit({"y": (x > 0).astype(int), "x": x}, REGRESSIONS[kind]())
    low, high = result.predict({"x": [x.min(), x.max()]})["p_1"]
    assert 0 < low < 0.1
    assert 0.9 < high < 1


def test_two_values_give_one_fit_however_they_are_coded():
    data = grouped("binary", 60)
    codings = [(0, 1), (1, 2), ("no", "yes"), (False, True)]
    first, *others = (
        fit(data | {"y": np.array(levels)[data["y"]]}, **BRIEFEST).predict(data)[f"p_{levels[1]}"] for levels in codings
    )
    assert_array_equal(others, [first] * 3)


def test_new_columns_and_levels_are_matched_by_name(data):
    result = fitted("plain")
    assert result.predict({"other": CODES} | dict(reversed(data.items()))).equals(result.predict(data))
    with pytest.raises(DataError, match="no column 'x'"):
        result.predict({"site": ["east"]})
    with pytest.warns(DataWarning, match="'site': 'west' did not occur"):
        unseen = result.predict({"x": [2.0], "site": ["west"]})
    assert unseen.equals(result.predict({"x": [2.0], "site": [None]}))


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("x", [1e3, -1e9, 1e40, None])
def test_a_row_far_from_the_data_or_all_missing_gets_a_wide_interval(table, x):
    predicted = fitted(table).predict({"x": [x], "site": [None]})
    assert_finite(predicted)
    assert (predicted["upper"] - predicted["lower"]).item() > np.ptp(np.quantile(TABLES[table]["y"], [0.1, 0.9]))
    assert np.isfinite(fitted(table).log_predictive({"y": [0.0, 1e9], "x": [x, x], "site": [None, None]})).all()


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("x", "site"), [(0.0, "north"), (2.0, None), (None, None), (30.0, "south")])
def test_the_density_integrates_to_one_and_agrees_with_predict(table, x, site):
    # Steps that widen outwards reach the heavy tails with few points.
    result, steps = fitted(table), np.linspace(-6, 6, 1001)
    y = np.sinh(steps)
    density = np.exp(result.log_predictive({"y": y, "x": [x] * len(y), "site": [site] * len(y)}))
    mass = density * np.cosh(steps) * (steps[1] - steps[0])
    mean, lower, upper = result.predict({"x": [x], "site": [site]}, coverage=0.8).row(0)
    assert mass.sum() == pytest.approx(1, abs=1e-3)
    assert_allclose(np.interp([lower, upper], y, mass.cumsum() - mass / 2), [0.1, 0.9], atol=2e-3)
    assert mass @ y == pytest.approx(mean, abs=0.002 * (upper - lower))


@pytest.mark.parametrize("table", ["plain", "right"])
def test_a_row_gets_the_same_answer_alone_or_in_a_batch(table):
    result, data = fitted(table), TABLES[table]
    new = pl.DataFrame(data | {"x": changed(changed(data["x"], 1, np.nan), 2, 1e9)}).head(60)
    batch = pl.concat([new.reverse(), new])
    predicted, density = result.predict(batch).tail(60), result.log_predictive(batch)[-60:]
    for row in (0, 1, 2, 59):
        assert result.predict(new[row]).equals(predicted[row])
        assert_array_equal(result.log_predictive(new[row]), density[row])


@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_outcome_fits_with_gaps_and_alike_on_any_thread_count(kind):
    data = grouped(kind, 60)
    data = pl.DataFrame(data | {"x": changed(data["x"], 1, None), "site": changed(data["site"].tolist(), 2, None)})
    one, three = (fit(data, OUTCOMES[kind](), **BRIEFEST | {"chains": 2, "threads": count}) for count in (1, 3))
    assert_array_equal(one._sample.numbers, three._sample.numbers)
    assert one.predict(data).equals(three.predict(data))
    assert_usable(one, data.head(5))
    assert_finite(one.predict(data.head(2).with_columns(x=pl.Series([1e4, -1e7]))))
    assert eval(repr(one.model), {"rpmx": rpmx} | vars(rpmx)) == one.model


def test_a_long_table_of_visits():
    subject, week = np.divmod(np.arange(120), 3)
    y = (subject % 2) * week * 5.0 + np.random.default_rng(0).normal(0, 0.3, 120)
    data = {"y": y, "id": subject, "week": week, "treated": subject % 2 == 1}
    paths = fit(data, outcomes.Repeated("y", "id", "week")).trajectories({"treated": [False, True]})
    assert_allclose(paths["mean"], [0, 0, 0, 0, 5, 10], atol=1)


PARTS = {name: parts for name, parts in PRIORS.items() if name != "linked"} | {
    "pitman-yor": {"partition": partitions.PitmanYor(priors.Gamma(), priors.Beta())},
    "finite": {"partition": partitions.FiniteMixture(priors.Poisson(2))},
    "cohesion": {"partition": partitions.Cohesion([0.0] * 61)},
    "per cluster": {"selection": selection.PerCluster()},
    "weighted": {"selection": selection.Weighted()},
    "own variance": {"continuous": similarities.OwnVariance()},
    "as given": {"standardize": False},
}


@pytest.mark.parametrize("name", PARTS)
def test_every_prior_and_selection_predicts_the_groups(data, groups, name):
    data["site"] = changed(data["site"], 2, None)
    result = rpmx.subgroup_regression("y", **PARTS[name]).fit(data, **BRIEF | {"draws": 20})
    assert_usable(result, data)
    assert_allclose(result.predict(three_groups()[0])["mean"], 2 * (groups - 1), atol=0.6)
    assert result.selection()["regression"].is_between(0, 1).all()
    assert_finite(result.coefficients().drop("term"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rpmx.subgroup_regression("y", selection=selection.Weighted(), tempered=True), "tempered"),
        (lambda: rpmx.subgroup_regression("y", selection=selection.Linked()), "ProbitSticks"),
        (lambda: rpmx.subgroup_regression("y", **PRIORS["linked"]), "`surface`.*`dp_glm`"),
        (
            lambda: rpmx.subgroup_regression("y", partition=partitions.Restricted("x", exact=True)).fit(
                TABLES["plain"], **BRIEFEST
            ),
            "(?i)exact",
        ),
        (lambda: outcomes.Normal("y", warp=np.nan), "`warp`"),
        (lambda: outcomes.Normal("y", warp=2, intercept=False), "`warp`"),
        (lambda: outcomes.Normal("y", surface=outcomes.Surface(["y"])), "`surface`"),
        (lambda: outcomes.Surface(waves=-1), "`waves`"),
        (lambda: outcomes.Surface(scales=[]), "`scales`"),
        (lambda: similarities.Normal(power=0), "`power`"),
        (lambda: similarities.Categorical(power=2), "`power`"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(ModelError, match=message):
        call()


def with_noise_columns(rows, rng):
    columns = {
        "age": rng.normal(60, 12, rows),
        "dose": rng.normal(0.02, 0.005, rows),
        "smoker": rng.integers(2, size=rows),
    }
    return columns | {f"noise{at}": rng.normal(size=rows) for at in range(4)} | {"ward": rng.choice(list("abc"), rows)}


WARPS = [0.0, 1.0, -1.0]
LINKS = ["binomial", "overdispersed"]


@cache
def linear(case):
    """A fit with this warp or of this kind of response, its table, and the slopes that are not zero."""
    rng = np.random.default_rng(0)
    if case in LINKS:
        data = with_noise_columns(400, rng)
        data |= respond(case, 0.05 * (data["age"] - 60) - 120 * (data["dose"] - 0.02), rng)
        return fit(data, OUTCOMES[case](), draws=60, warmup=60), data, {"age": 0.05, "dose": -120.0}
    data, slopes = with_noise_columns(300, rng), {"age": 5.0, "dose": -8000.0, "smoker": 70.0}
    data["y"] = 1000 + sum(slope * data[name] for name, slope in slopes.items()) + rng.normal(0, 20, 300)
    return fit(data, outcomes.Normal("y", warp=case)), data, slopes


@pytest.mark.parametrize("warp", WARPS)
def test_slopes_are_recovered_in_the_user_s_units(warp):
    result, data, slopes = linear(warp)
    for table in (result.coefficients(), result.coefficients({name: cells[:1] for name, cells in data.items()})):
        means = dict(table.filter(pl.first() == 0)["term", "mean"].rows())
        assert {name: means[name] for name in slopes} == pytest.approx(slopes, rel=0.15)
        assert means["(intercept)"] == pytest.approx(1000, abs=60)


@pytest.mark.parametrize("kind", LINKS)
def test_slopes_under_a_link_are_recovered(kind):
    result, _, slopes = linear(kind)
    means = dict(result.coefficients().filter(cluster=0)["term", "mean"].rows())
    assert {name: means[name] for name in slopes} == pytest.approx(slopes, rel=0.25)


@pytest.mark.parametrize("case", [*WARPS, *LINKS])
def test_true_covariates_are_selected_ahead_of_noise(case):
    result, _, slopes = linear(case)
    inclusion = dict(result.selection()["covariate", "regression"].rows())
    assert min([inclusion.pop(name) for name in slopes]) > max(0.95, *inclusion.values())


def test_noise_is_not_selected():
    for result, _, slopes in map(linear, [*WARPS, *LINKS]):
        assert result.selection().filter(pl.col("regression") > 0.5)["covariate"].to_list() == list(slopes)


def test_slopes_under_a_chosen_warp_are_the_cluster_s_average():
    """E y = exp(0.6 x + 0.08), whose slope is 0.6 E y."""
    result = fit(data := skewed(rows=400))
    assert result.model.outcome.warp > 0
    slope = result.coefficients().filter(cluster=0, term="x")["mean"].item()
    assert slope == pytest.approx(0.6 * np.exp(0.6 * data["x"][result.partition() == 0] + 0.08).mean(), rel=0.15)


def test_it_beats_a_line_on_a_curved_and_interacting_truth_and_covers_as_it_claims():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(1300, 6))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + rng.normal(size=1300)
    table, design = pl.DataFrame(x).with_columns(y=y), np.column_stack([np.ones(1300), x])
    line = design[300:] @ np.linalg.lstsq(design[:300], y[:300])[0]
    mean, lower, upper = fit(table.head(300), warmup=200).predict(table.tail(1000)).to_numpy().T
    assert np.std(y[300:] - mean) < 0.6 * np.std(y[300:] - line)
    assert np.mean((lower < y[300:]) & (y[300:] < upper)) == pytest.approx(0.9, abs=0.05)


def test_scattered_counts_on_a_long_tailed_covariate_do_not_run_away():
    rng = np.random.default_rng(0)
    size, noise = rng.lognormal(0, 1.2, 300), rng.normal(size=300)
    mean = 5 * np.sqrt(size)
    table = {"y": rng.poisson(mean * rng.gamma(1.5, 1 / 1.5, 300)), "size": size, "noise": noise}
    result = fit(table, outcomes.Count("y"))
    assert np.median(np.abs(np.log(result.predict(table)["mean"].to_numpy() / mean))) < 0.25
    assert result.predict({"size": [10 * size.max()], "noise": [0.0]})["mean"][0] < 10 * table["y"].max()


def test_scatter_in_counts_is_not_mistaken_for_signal():
    rng = np.random.default_rng(0)
    noise = {f"x{j}": rng.normal(size=300) for j in range(15)}
    table = pl.DataFrame({"y": rng.poisson(rng.gamma(1.2, 20 / 1.2, 300))} | noise)
    means = fit(table.head(120), outcomes.Count("y")).predict(table.tail(180))["mean"].to_numpy()
    assert np.std(np.log(means)) < 0.2


def test_poisson_counts_get_intervals_no_wider_than_they_need():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    result = fit({"y": rng.poisson(30 * np.exp(0.3 * x)), "x": x}, outcomes.Count("y"))
    ends = result.predict({"x": [0.0]}).select("lower", "upper").row(0)
    assert_allclose(ends, stats.poisson(30).ppf([0.05, 0.95]), atol=2)
