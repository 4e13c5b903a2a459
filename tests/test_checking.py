"""Leave-one-out densities, simulation, longer runs and the agreement of chains."""

import dataclasses

import numpy as np
import polars as pl
import pytest
import rpmx
from cases import CASES, TABLE
from numpy.testing import assert_allclose, assert_array_equal
from simulated import OUTCOMES, grouped
from small_fits import SHORT, changed, fit, unconverged

pytestmark = unconverged

REFITTED = [
    "learned concentration",
    "spike with own variance",
    "finite mixture",
    "binomial",
    "survival",
    "joint normal",
]


@pytest.mark.parametrize("name", REFITTED)
def test_loo_agrees_with_refits(name):
    model, table = CASES[name], pl.DataFrame(TABLE)
    loo = model.fit(table, draws=5000, thin=2, seed=1).loo().pointwise
    for row, elpd, pareto_k in loo.filter(pl.col("row").is_in([1, 5])).rows():
        kept = table.filter(pl.int_range(pl.len()) != row)
        refit = model.fit(kept, draws=5000, seed=2).log_predictive(table[row])
        # From a Pareto k of 0.5 on, the importance weights have no variance.
        assert elpd == pytest.approx(refit.item(), abs=0.04 if pareto_k < 0.5 else 0.15)


def test_loo_is_in_the_users_units(data):
    plain, scaled = fit(data).loo(), fit(data | {"y": 1000 * data["y"]}).loo()
    assert scaled.elpd == pytest.approx(plain.elpd - 60 * np.log(1000), abs=1)
    assert plain.se == pytest.approx(np.sqrt(60) * plain.pointwise["elpd"].std(ddof=0))


def test_the_comparison_prefers_the_model_with_covariates(data):
    table = rpmx.compare({"none": fit(data, covariates=[]), "all": fit(data)})
    assert table["model"].to_list() == ["all", "none"]
    assert table["difference"][1] < -4 * table["difference_se"][1] < table["difference"][0] == 0
    with pytest.raises(rpmx.ModelError, match="other responses"):
        rpmx.compare({"y": fit(data), "x": fit(data, "x")})


@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_outcome_is_simulated_scored_and_resumed(kind):
    data = pl.DataFrame(grouped(kind, 80, 0))
    result = rpmx.ppmx(OUTCOMES[kind]()).fit(data, **SHORT).resume(50)
    simulated = result.simulate(data.head(3), draws=7, seed=1)
    assert simulated["row"].to_list() == [0, 1, 2] * 7
    assert simulated.null_count().to_numpy().sum() == 0
    assert -3 * 80 < result.loo().elpd - result.log_predictive(data).sum() < 0


def test_simulated_responses_follow_the_prediction(data):
    result, new = fit(data), {"x": [0.0, 8.0], "site": ["north", None]}
    values = result.simulate(new, draws=20_000, seed=1)["y"].to_numpy().reshape(-1, 2)
    expected = result.predict(new, coverage=0.5)
    below = [(values < expected[end].to_numpy()).mean(axis=0) for end in ("lower", "upper")]
    # Four standard errors of a share of 20,000.
    assert_allclose(below, [[0.25] * 2, [0.75] * 2], atol=0.012)
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.05


@pytest.mark.parametrize("preset", [rpmx.ppmx, rpmx.dp_glm])
def test_imputations_fill_the_gaps_from_the_rows_cluster(data, preset):
    gappy = data | {"y": changed(data["y"], 5, None), "site": changed(data["site"], 3, None)}
    table = preset("y").fit(gappy, **SHORT).imputations(200)
    third, fifth = table.filter(row=3), table.filter(row=5)
    assert_allclose(third["y"], data["y"][3])
    assert (third["site"] == "north").mean() > 0.8
    assert fifth["y"].median() == pytest.approx(2, abs=0.3)
    assert set(fifth["site"]) == {"south"}


def test_the_prior_knows_nothing_of_the_response(data):
    prior = rpmx.ppmx("y", []).prior(data, draws=4000, seed=1)
    assert prior.posterior("clusters").mean() == pytest.approx(sum(1 / row for row in range(1, 61)), abs=0.15)
    assert prior.predict({"x": [0]})["mean"].item() == pytest.approx(data["y"].mean())


def test_prior_cut_points_stay_in_order():
    prior = rpmx.ppmx(rpmx.outcomes.Ordinal("y"), []).prior({"y": np.arange(30) % 5}, draws=200, seed=1)
    assert prior.predict({"y": [0]}).to_numpy().sum() == pytest.approx(1)


def test_a_resumed_fit_keeps_its_draws_and_adds_more(data):
    first = rpmx.rpms("y", selection=rpmx.selection.Weighted()).fit(data, **SHORT)
    longer = first.resume(300)
    assert longer.labels.shape == (2, 500, 60)
    assert_array_equal(longer.labels[:, :200], first.labels)
    assert_array_equal(longer.labels, first.resume(300).labels)
    assert_allclose(longer.predict(data)["mean"], first.predict(data)["mean"], atol=0.15)


def test_chains_with_equal_sizes_and_other_members_disagree(data):
    result = fit(data, draws=1000)
    assert "Converged" in result.summary()
    labels = result.labels.copy()
    labels[1] = labels[1][:, np.random.default_rng(0).permutation(60)]
    shuffled = rpmx.Fit(result.model, result._schema, dataclasses.replace(result._sample, labels=labels.ravel()))
    r_hats = dict(shuffled.diagnostics()["quantity", "r_hat"].rows())
    assert r_hats["entropy"] < 1.05 < r_hats["partition"]
    assert "Not converged" in shuffled.summary()
