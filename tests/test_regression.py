"""Regressions as a user sees them: coefficients in the columns' own units, awkward tables and bad arguments."""

import pickle

import numpy as np
import polars as pl
import pytest
import rpmx
from rpmx import DataError, DataWarning, ModelError, outcomes, partitions, priors, selection
from small_fits import SHORT, assert_finite, changed, together, unconverged

pytestmark = unconverged

NAMES = {name: getattr(rpmx, name) for name in rpmx.__all__} | {"rpmx": rpmx}
ROWS = 300
WIDE = priors.Normal(variance=100.0)


def one_regression(data, standardize=True, **arguments):
    """With one cluster and wide priors, the posterior is that of least squares."""
    wide = {"coefficients": WIDE, "intercept_prior": WIDE, "confounder_prior": WIDE}
    model = rpmx.Model(
        outcomes.Normal("y", **wide | arguments), (), partitions.FiniteMixture(1), standardize=standardize
    )
    return model.fit(data, **SHORT)


def by_term(table, column="mean"):
    return dict(zip(table["term"], table[column], strict=True))


def assert_least_squares(fit, y, terms):
    design = np.column_stack(list(terms.values())).astype(float)
    estimates, (squares,), *_ = np.linalg.lstsq(design, y)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (len(y) - len(terms)))
    table = fit.coefficients()
    mean, lower, upper = (np.array([by_term(table, end)[t] for t in terms]) for end in ("mean", "lower", "upper"))
    assert (mean - estimates) / errors == pytest.approx(0, abs=0.2)
    assert (upper - lower) / errors == pytest.approx(2 * 1.645, rel=0.15)


@pytest.fixture
def plain():
    rng = np.random.default_rng(0)
    a, b, flag = rng.normal(50, 10, ROWS), rng.normal(-0.2, 0.1, ROWS), rng.integers(0, 2, ROWS)
    dose, site = rng.choice([10, 25], ROWS), rng.choice(3, ROWS, p=[0.6, 0.3, 0.1])
    y = 7 + 0.3 * a - 20 * b + 2 * flag - 0.2 * dose + np.array([-2, 0, 2])[site] + rng.normal(size=ROWS)
    return {"y": y, "a": a, "b": b, "flag": flag, "yes": flag == 1, "dose": dose, "site": np.array(list("pqr"))[site]}


@pytest.fixture
def lines():
    """Two groups that `x` tells apart: 200 rows of y = 10 + 2 z + w / 2, and 100 of y = -10 - 3 z + w / 2."""
    rng = np.random.default_rng(0)
    second = np.arange(ROWS) % 3 == 0
    z, w, noise = rng.normal(1, 2, ROWS), rng.normal(0, 4, ROWS), rng.normal(size=ROWS)
    y = np.where(second, -10 - 3 * z, 10 + 2 * z) + w / 2 + rng.normal(0, 0.5, ROWS)
    return {"y": y, "x": rng.normal(8.0 * second), "z": z, "w": w, "noise": noise}


def two_lines(data):
    outcome = outcomes.Normal("y", predictors=["z", "noise"], confounders=["w"])
    return rpmx.rpms(outcome, ["x"]).fit(data, **SHORT)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("predictors", "confounders"),
    [(["a", "b"], []), (["a"], ["b", "dose"]), ([], ["a", "flag"]), (["flag", "dose"], []), (["yes", "a"], [])],
    ids=str,
)
def test_coefficients_are_those_of_least_squares(plain, predictors, confounders, intercept, standardize):
    flat = dict.fromkeys(["coefficients", "intercept_prior", "confounder_prior"], priors.Normal(variance=1e6))
    fit = one_regression(
        plain, standardize, predictors=predictors, confounders=confounders, intercept=intercept, **flat
    )
    terms = ({"(intercept)": np.ones(ROWS)} if intercept else {}) | {n: plain[n] for n in predictors + confounders}
    assert fit.coefficients()["term"].to_list() == list(terms)
    assert_least_squares(fit, plain["y"], terms)


@pytest.mark.parametrize("role", ["predictors", "confounders"])
def test_with_an_intercept_the_effects_of_levels_sum_to_zero(plain, role):
    fit = one_regression(plain, **{role: ["a", "site"]})
    contrasts = {f"site={level}": 1.0 * (plain["site"] == level) - (plain["site"] == "r") for level in "pq"}
    assert_least_squares(fit, plain["y"], {"(intercept)": np.ones(ROWS), "a": plain["a"]} | contrasts)
    assert sum(by_term(fit.coefficients())[f"site={level}"] for level in "pqr") == pytest.approx(0, abs=1e-9)


def test_without_an_intercept_each_level_has_its_own(plain):
    fit = one_regression(plain, predictors=["a", "site"], intercept=False)
    assert_least_squares(fit, plain["y"], {"a": plain["a"]} | {f"site={s}": plain["site"] == s for s in "pqr"})


@pytest.mark.parametrize("intercept", [True, False])
def test_a_change_of_units_only_rescales_the_coefficients(plain, intercept):
    model = rpmx.rpms(outcomes.Normal("y", intercept=intercept), ["a", "b", "dose"])
    factors = {"y": 2.0**10, "a": 2.0**-7, "b": 2.0**20, "dose": 4.0}
    before = model.fit(plain, **SHORT)
    after = model.fit({name: plain[name] * factor for name, factor in factors.items()}, **SHORT)
    assert after.selection()["regression"].to_list() == pytest.approx(before.selection()["regression"].to_list())
    table = before.coefficients()
    ratios = np.array([factors["y"] / factors.get(term, 1) for term in table["term"]])
    assert after.coefficients()["mean"].to_numpy() == pytest.approx(table["mean"].to_numpy() * ratios)


def test_a_change_of_origin_moves_only_the_intercept(plain):
    arguments = {"predictors": ["a", "dose"], "coefficients": priors.SpikeSlab()}
    moved = plain | {"y": plain["y"] + 1000, "a": plain["a"] + 273, "dose": plain["dose"] - 100}
    before, after = (by_term(one_regression(data, **arguments).coefficients()) for data in (plain, moved))
    before["(intercept)"] += 1000 - 273 * before["a"] + 100 * before["dose"]
    assert after == pytest.approx(before)


def test_the_names_of_levels_change_no_conclusion(plain):
    names = {"p": "west", "q": "east", "r": "north"}
    arguments = {"predictors": ["a", "b", "flag", "dose", "site"], "coefficients": priors.SpikeSlab()}
    renamed = plain | {"site": [names[level] for level in plain["site"]]}
    before, after = (one_regression(data, **arguments) for data in (plain, renamed))
    assert before.selection()["regression"].to_list() == after.selection()["regression"].to_list() == [1.0] * 5
    for old, new in names.items():
        expected = by_term(before.coefficients())[f"site={old}"]
        assert by_term(after.coefficients())[f"site={new}"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("key", ["cluster", "profile"])
def test_each_group_has_its_own_line(lines, key):
    profiles = {"x": [0.0, 8.0], "z": [None, None], "w": [None, None], "noise": [None, None]}
    fit, profile = two_lines(lines), profiles if key == "profile" else None
    table = fit.coefficients(profile)
    for index, (intercept, slope) in enumerate([(10, 2), (-10, -3)]):
        part = table.filter(pl.col(key) == index)
        assert by_term(part) == pytest.approx({"(intercept)": intercept, "z": slope, "noise": 0, "w": 0.5}, abs=0.2)
        assert by_term(part, "inclusion")["z"] > 0.95 > 0.5 > by_term(part, "inclusion")["noise"]
    sums = (
        fit.coefficient_draws(profile)
        .group_by(key, "term", maintain_order=True)
        .agg(pl.col("weight").sum(), mean=pl.col("value").dot("weight"))
    )
    assert sums["weight"].to_numpy() == pytest.approx(1)
    assert sums["mean"].to_numpy() == pytest.approx(table["mean"].to_numpy())


def test_a_profile_that_says_nothing_mixes_the_groups_by_size(lines):
    draws = two_lines(lines).coefficient_draws({name: [None] for name in lines}).filter(term="z")
    assert draws.filter(pl.col("value") < 0)["weight"].sum() == pytest.approx(1 / 3, abs=0.07)


@pytest.mark.parametrize("column", ["z", "w"])
def test_rows_with_a_missing_input_stay_in_the_fit(lines, column):
    fit = two_lines(lines | {column: np.where(np.arange(ROWS) % 5 == 0, np.nan, lines[column])})
    assert np.array_equal(together(fit.partition()), together(np.arange(ROWS) % 3 == 0))
    slopes = fit.coefficients().filter(pl.col("term").is_in(["z", "w"]))["mean"]
    assert slopes.to_list() == pytest.approx([2, 0.5, -3, 0.5], abs=0.1)


@pytest.mark.parametrize(("column", "slope"), [("z", 2.0), ("w", 0.5)])
def test_a_missing_input_is_averaged_over_in_prediction(lines, column, slope):
    new = {"x": [0.0], "z": [1.0], "w": [0.0], "noise": [0.0]} | {column: [None]}
    mean, lower, upper = two_lines(lines).predict(new).row(0)
    values = {"z": 1.0, "w": 0.0} | {column: lines[column].mean()}
    assert mean == pytest.approx(10 + 2 * values["z"] + values["w"] / 2, abs=0.5)
    assert upper - lower == pytest.approx(2 * 1.645 * np.hypot(0.5, slope * lines[column].std()), rel=0.15)


@pytest.mark.parametrize("preset", [rpmx.rpms, rpmx.spiked_dp, rpmx.dp_glm])
def test_a_row_with_missing_inputs_has_the_same_answer_alone_and_in_a_batch(plain, preset):
    data = plain | {name: changed(plain[name], row, None) for row, name in enumerate(["a", "b", "flag", "site"])}
    fit = preset(outcomes.Normal("y", confounders=["b"]), ["a", "flag", "site"]).fit(data, **SHORT)
    assert fit.labels.shape[-1] == ROWS
    new = pl.DataFrame({name: list(values[:5]) for name, values in data.items()}, strict=False)
    predictions, densities, coefficients = fit.predict(new), fit.log_predictive(new), fit.coefficients(new)
    assert_finite(predictions)
    for row in range(5):
        assert fit.predict(new[row]).equals(predictions[row])
        assert fit.log_predictive(new[row]) == densities[row]
        assert fit.coefficients(new[row]).drop("profile").equals(coefficients.filter(profile=row).drop("profile"))


@pytest.mark.parametrize("prior", [WIDE, priors.SpikeSlab()], ids=repr)
def test_collinear_predictors_share_one_effect(plain, prior):
    data = plain | {"twice": 2 * plain["a"]}
    fit = one_regression(data, predictors=["a", "twice", "b", "flag", "dose", "site"], coefficients=prior)
    means = by_term(fit.coefficients())
    assert means["a"] + 2 * means["twice"] == pytest.approx(0.3, abs=0.02)


def test_more_predictors_than_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 100))
    data = {"y": 3 * x[:, 0] - 2 * x[:, 1] + rng.normal(0, 0.5, 40)} | {f"x{d}": x[:, d] for d in range(100)}
    fit = rpmx.spiked_dp("y").fit(data, **SHORT)
    assert fit.selection().filter(pl.col("regression") > 0.5)["covariate"].to_list() == ["x0", "x1"]
    means = by_term(fit.coefficients().filter(cluster=0))
    assert [means["x0"], means["x1"]] == pytest.approx([3, -2], abs=0.3)


@pytest.mark.parametrize("column", ["z", "w"])
def test_a_wild_input_counts_as_missing(lines, column):
    with pytest.warns(DataWarning, match=f"'{column}'.* row 7"):
        wild = two_lines(lines | {column: changed(lines[column], 7, 1e9)})
    missing = two_lines(lines | {column: changed(lines[column], 7, None)})
    assert wild.coefficients()["mean"].to_numpy() == pytest.approx(missing.coefficients()["mean"].to_numpy())


def test_a_second_partition_finds_two_noise_levels():
    rng = np.random.default_rng(0)
    z, deviations = rng.normal(size=400), np.array([0.2, 3.0])
    data = {"y": 2 * z + rng.normal(0, np.tile(deviations, 200)), "z": z}
    outcome = outcomes.Normal("y", variance_by=partitions.DirichletProcess())
    fit = rpmx.spiked_dp(outcome, partition=partitions.FiniteMixture(1)).fit(data, **SHORT)
    y = np.array([0.0, 0.2, 1.5, 3.0, 5.0])
    truth = (np.exp(-0.5 * (y[:, None] / deviations) ** 2) / deviations / np.sqrt(2 * np.pi)).mean(axis=1)
    assert fit.log_predictive({"y": y, "z": np.zeros(5)}) == pytest.approx(np.log(truth), abs=0.3)


@pytest.mark.parametrize(
    "model",
    [
        rpmx.rpms("y"),
        rpmx.rpms("y", paper=True),
        rpmx.rpms("y", selection=selection.PerCluster(priors.LogitNormal())),
        rpmx.spiked_dp("y"),
        rpmx.spiked_dp("y", ["x"], paper=True),
        rpmx.spiked_dp(outcomes.Normal("y", variance_by=partitions.DirichletProcess())),
        rpmx.dp_glm("y"),
        rpmx.profile_regression(outcomes.Normal("y", confounders=["x"])),
        rpmx.profile_regression("y", selection=selection.Weighted()),
    ],
)
def test_a_preset_runs_pickles_and_prints_as_code(data, model):
    fit = model.fit(data, **SHORT)
    for value in (model, fit.model):
        assert eval(repr(value), NAMES) == pickle.loads(pickle.dumps(value)) == value
    assert np.array_equal(fit.model.fit(data, **SHORT).labels, fit.labels)
    twin = pickle.loads(pickle.dumps(fit))
    assert twin.summary() == fit.summary()
    assert twin.coefficients().equals(fit.coefficients())
    assert twin.selection().equals(fit.selection())
    assert np.sqrt(np.mean((twin.predict(data)["mean"].to_numpy() - data["y"]) ** 2)) < 0.5


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("outcomes.Normal('y', predictors='x')", ModelError, "`predictors`"),
        ("outcomes.Normal('y', predictors=['x', 'x'])", ModelError, "'x' twice"),
        ("outcomes.Normal('y', predictors=['y'])", ModelError, "'y'"),
        ("outcomes.Normal('y', predictors=['x'], confounders=['x'])", ModelError, "'x'"),
        ("outcomes.Normal('y', intercept='no')", ModelError, "`intercept`"),
        ("outcomes.Normal('y', coefficients=priors.Gamma())", ModelError, "`coefficients`"),
        ("outcomes.Normal('y', confounder_prior=priors.SpikeSlab())", ModelError, "`confounder_prior`"),
        ("outcomes.Normal('y', variance_by='row')", ModelError, "`variance_by`"),
        ("outcomes.Normal('y', variance=1, variance_by=partitions.DirichletProcess())", ModelError, "`variance`"),
        ("priors.SpikeSlab(1.5)", ModelError, "`inclusion`"),
        ("priors.SpikeSlab(slab=1.0)", ModelError, "`slab`"),
        ("priors.Inclusion(never=0.7, always=0.7)", ModelError, "`always`"),
        ("selection.Weighted(priors.Gamma())", ModelError, "`inclusion`"),
        ("rpmx.rpms('y', paper='yes')", ModelError, "`paper`"),
        ("rpmx.rpms('y', selection=selection.Weighted)", ModelError, "`selection`"),
        ("rpmx.spiked_dp('y', selection=selection.Weighted())", ModelError, "`selection`"),
        ("run(rpmx.rpms(outcomes.Normal('site')))", DataError, "'site'"),
        ("run(rpmx.rpms(outcomes.Normal('y', predictors=['age'])))", DataError, "'age'"),
        ("run(rpmx.rpms(outcomes.Normal('y', confounders=['age'])))", DataError, "'age'"),
        ("run(rpmx.dp_mixture()).coefficients()", ModelError, "no coefficients"),
        ("run(rpmx.rpms('y')).coefficients(coverage=90)", ModelError, "`coverage`"),
        ("run(rpmx.rpms('y')).coefficients({'x': [1.0]})", DataError, "'site'"),
        ("run(rpmx.spiked_dp('y')).predict({'x': [float('inf')], 'site': ['east']})", DataError, "'x'"),
    ],
)
def test_a_bad_argument_is_named(data, code, error, cause):
    with pytest.raises(error, match=cause):
        eval(code, NAMES | {"run": lambda model: model.fit(data, **SHORT)})
