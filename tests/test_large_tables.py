"""The blocked sampler, fits in which only some draws have labels, and point partitions of many rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import rpmx
from conftest import three_groups
from numpy.testing import assert_allclose, assert_array_equal
from rpmx import ModelError, _sampling, partitions, selection
from simulated import OUTCOMES, grouped
from small_fits import SHORT, assert_finite, changed, fit, labels_for, roughly_profiled, together, unconverged

pytestmark = [unconverged, roughly_profiled]

BRIEF = SHORT | {"draws": 20, "warmup": 20}


def matches(labels, groups):
    """Whether two labellings are one partition."""
    return len(set(zip(labels, groups, strict=True))) == len(set(labels)) == len(set(groups))


@pytest.mark.parametrize("preset", [rpmx.ppmx, rpmx.profile_regression, rpmx.subgroup_regression])
def test_blocked_draws_are_the_same_on_any_thread_count(preset):
    """Rows are shared out in chunks of 8,192."""
    data, groups = three_groups(rows=9000)
    data["x"][::100] = np.nan
    sampling = {"chains": 1, "draws": 4, "warmup": 30, "seed": 1, "sampler": "blocked"}
    one, two = (preset("y").fit(data, threads=threads, **sampling) for threads in (1, 2))
    assert_array_equal(one.labels, two.labels)
    assert_array_equal(one._sample.numbers, two._sample.numbers)
    assert_allclose(
        one.predict({name: cells[1:4] for name, cells in data.items()})["mean"], 2 * groups[1:4] - 2, atol=0.1
    )


def test_the_sampler_is_chosen_by_size_unless_it_is_named(data, monkeypatch):
    def is_blocked(sampler=None, **parts):
        return "sampler: blocked" in rpmx.ppmx("y", **parts).fit(data, **BRIEF, sampler=sampler).summary()

    assert (is_blocked(), is_blocked("blocked")) == (False, True)
    monkeypatch.setattr(_sampling, "_BLOCKED_ROWS", 60)
    assert (is_blocked(), is_blocked("collapsed"), is_blocked(partition=partitions.PitmanYor())) == (True, False, False)
    with pytest.raises(ModelError, match="PitmanYor"):
        is_blocked("blocked", partition=partitions.PitmanYor())
    with pytest.raises(ModelError, match="`sampler`"):
        is_blocked("fast")


def test_a_point_partition_searched_on_a_sample_places_every_row():
    rng, groups = np.random.default_rng(0), np.arange(13_000) % 3
    draws = np.where(rng.random((20, 13_000)) < 0.02, rng.integers(3, size=(20, 13_000)), groups)
    assert matches(rpmx.point_partition(draws, seed=1, threads=1), groups)


def without_first_draw(result):
    sample = result._sample
    labels, numbers, flags = sample.lengths[:3]
    (chain,) = sample.chains()
    rest = tuple(
        array[first:] for array, first in zip(chain, (labels, len(sample.names), numbers, flags, 3), strict=True)
    )
    return rpmx.Fit(result.model, result._schema, sample.of_chains([rest]))


@pytest.mark.parametrize("kind", OUTCOMES)
@pytest.mark.parametrize("preset", [rpmx.ppmx, rpmx.subgroup_regression])
def test_cluster_statistics_predict_as_labels_do(kind, preset):
    """Of two draws, a fit predicts from the one without labels alone."""
    data = grouped(kind, 60)
    data = pl.DataFrame(data | {"x": changed(data["x"], 7, None)})
    model, sampling = preset(OUTCOMES[kind]()), BRIEF | {"chains": 1, "draws": 2, "sampler": "blocked"}
    with labels_for(1):
        few = model.fit(data, **sampling)
    labelled = without_first_draw(model.fit(data, **sampling))
    assert few.labels.shape[1] == 1
    assert_allclose(few.log_predictive(data), labelled.log_predictive(data), atol=1e-4)
    assert_allclose(few.predict(data), labelled.predict(data), rtol=1e-4)


def test_later_batches_of_new_rows_get_the_answers_of_the_first():
    """A batch has about 2,000 rows here, and the clusters' statistics take less room than their labels."""
    data, groups = three_groups(rows=2400)
    result, new = rpmx.ppmx("y").fit(data, **BRIEF | {"chains": 1, "draws": 1000}), pl.DataFrame(data)
    predicted = result.predict(new)
    assert predicted.tail(3).equals(result.predict(new.tail(3)))
    assert_allclose(predicted["mean"].tail(3), 2 * groups[-3:] - 2, atol=0.1)


TABLE = pl.DataFrame(three_groups()[0]).with_columns(pl.when(pl.int_range(60) != 7).then("x"))
MODELS = {"default": rpmx.subgroup_regression("y"), "selecting": rpmx.rpms("y", selection=selection.PerCluster())}
SAMPLING = SHORT | {"sampler": "blocked"}


@pytest.fixture(scope="module", params=MODELS)
def fits(request):
    """One chain's draws, with labels for a quarter of them and for all."""
    with labels_for(50):
        few = MODELS[request.param].fit(TABLE, **SAMPLING)
    return few, MODELS[request.param].fit(TABLE, **SAMPLING)


def test_fewer_labels_change_no_draw(fits):
    few, every = fits
    assert np.array_equal(few.labels, every.labels[:, ::4])
    assert few.selection().equals(every.selection())
    assert few.diagnostics()[:-1].equals(every.diagnostics()[:-1])
    assert "labels: kept for 50 draws of each chain" in few.summary()


def test_fewer_labels_give_the_same_answers(fits, groups):
    few, every = fits
    new = TABLE.head(6)
    for method in ("vi", "binder", "map", "agglomerative", "price"):
        # Row 7 lacks `x`, so its cluster is in doubt.
        assert matches(np.delete(few.partition(method), 7), np.delete(every.partition(method), 7))
    assert_array_equal(together(few.partition()), together(groups))
    assert few.clusters().equals(every.clusters())
    assert few.coefficients().equals(every.coefficients())
    assert_allclose(few.predict(new), every.predict(new), atol=0.05)
    assert_allclose(few.log_predictive(new), every.log_predictive(new), atol=0.05)
    assert_allclose(few.coclustering(), every.coclustering(), atol=0.2)
    assert_allclose(few.membership(new), every.membership(new), atol=0.1)
    assert few.loo().elpd == pytest.approx(every.loo().elpd, abs=1.5)
    for table in (
        few.membership(),
        few.coefficients(new),
        few.coefficient_draws(new),
        few.simulate(new, seed=1),
        few.imputations(100),
    ):
        assert_finite(table.select(cs.numeric()))
    assert few.credible_ball().radius >= 0


def test_fewer_labels_are_saved_and_resumed(fits, tmp_path):
    few, every = fits
    few.save(tmp_path / "fit.rpmx")
    longer = few.resume(10)
    for twin in (rpmx.load(tmp_path / "fit.rpmx"), pickle.loads(pickle.dumps(few))):
        assert twin.summary() == few.summary()
        assert twin.predict(TABLE).equals(few.predict(TABLE))
        assert_array_equal(twin.resume(10).labels, longer.labels)
    assert_array_equal(longer.labels[:, :50], few.labels)
    assert_array_equal(longer.posterior("entropy")[:, :200], every.posterior("entropy"))
    longer.resume(1).save(tmp_path / "longer.rpmx")
    assert rpmx.load(tmp_path / "longer.rpmx").posterior("clusters").shape == (2, 211)


def test_fewer_labels_reach_arviz_without_the_log_likelihood(fits):
    tree = fits[0].to_arviz()
    assert set(tree.children) == {"posterior", "observed_data"}
    assert_array_equal(tree["posterior"]["clusters"], fits[1].posterior("clusters"))
    with pytest.raises(ModelError, match="Only some of this fit's draws have labels"):
        fits[0].to_arviz(log_likelihood=True)


def test_fewer_labels_are_plotted(fits):
    assert len(fits[0].plot.trace(["clusters", "partition"]).axes) == 2
    assert fits[0].plot.coclustering().axes[0].images[0].get_array().shape == (60, 60)


def test_fewer_labels_give_the_mutual_information(data):
    sampling = BRIEF | {"draws": 40}
    with labels_for(10):
        few = fit(data, covariates=["site"], **sampling)
    every = fit(data, covariates=["site"], **sampling)
    assert_allclose(few.mutual_information()["mean"], every.mutual_information()["mean"], atol=0.05)


def test_an_executor_keeps_the_same_labels(data):
    with labels_for(5), ThreadPoolExecutor(1) as executor:
        local, remote = (fit(data, **BRIEF, sampler="blocked", executor=each) for each in (None, executor))
    assert local.labels.shape == (2, 5, 60)
    assert_array_equal(remote._sample.numbers, local._sample.numbers)
