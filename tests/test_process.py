"""Seeds, threads, processes, signals and copies."""

import copy
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait

import numpy as np
import pytest
import rpmx
from conftest import three_groups
from numpy.testing import assert_array_equal
from rpmx import ModelError, outcomes, partitions, priors, similarities
from small_fits import SHORT, fit, together, unconverged

pytestmark = unconverged
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")

MODELS = {
    "ppmx": rpmx.ppmx("y"),
    "mixture": rpmx.dp_mixture(partition=partitions.FiniteMixture(priors.Poisson(2))),
    "learned": rpmx.ppmx(
        outcomes.Normal("y", variance_by="all"),
        partition=partitions.PitmanYor(priors.Gamma(), priors.Beta()),
        continuous=similarities.OwnVariance(scale=priors.Gamma()),
    ),
}
# Seconds. It only keeps a hang from stopping the test run.
PATIENCE = 30


def prepare_worker():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", rpmx.ConvergenceWarning)
    fit(three_groups()[0])


@pytest.fixture(scope="module")
def worker():
    """Another interpreter, to send signals to."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), prepare_worker) as executor:
        executor.pid = executor.submit(os.getpid).result()
        yield executor
        os.kill(executor.pid, signal.SIGTERM)


def assert_identical(result, expected):
    assert_array_equal(result.labels, expected.labels)
    for name in expected.diagnostics()["quantity"]:
        assert_array_equal(result.posterior(name), expected.posterior(name))


def interrupt(worker, function, *arguments, **keywords):
    """The function's result in the worker, which gets Ctrl-C while it runs."""
    job = worker.submit(function, *arguments, **keywords)
    time.sleep(0.7)
    os.kill(worker.pid, signal.SIGINT)
    return job.result(PATIENCE)


def fit_until_stopped(data, **sampling):
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(data, **sampling)
    return caught.value


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("rows", "chains", "draws"), [(60, 3, 50), (6000, 1, 4)])
def test_thread_count_changes_no_draw(name, rows, chains, draws):
    data, _ = three_groups(rows=rows)
    sampling = {"chains": chains, "draws": draws, "warmup": draws, "seed": 7}
    expected, *others = (MODELS[name].fit(data, threads=threads, **sampling) for threads in (1, 2, 5))
    new = {name: cells[:20] for name, cells in data.items()}
    for result in others:
        assert_identical(result, expected)
        assert result.clusters().equals(expected.clusters())
        assert name == "mixture" or result.predict(new).equals(expected.predict(new))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_an_executor_changes_no_draw(data, worker, model):
    with ThreadPoolExecutor(2) as threads:
        for executor in (threads, worker):
            assert_identical(model.fit(data, **SHORT, executor=executor), model.fit(data, **SHORT))


def test_a_fresh_seed_is_recorded(data):
    first, second = fit(data, seed=None), fit(data, seed=None)
    assert first.seed != second.seed
    assert not np.array_equal(first.posterior("entropy"), second.posterior("entropy"))
    assert f"seed {first.seed}" in first.summary()
    assert_identical(fit(data, seed=first.seed), first)


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_chains_differ_under_the_extreme_seeds(data, groups, seed):
    result = fit(data, seed=seed)
    assert not np.array_equal(*result.posterior("entropy"))
    assert_array_equal(together(result.partition()), together(groups))


@posix_only
def test_ctrl_c_leaves_the_draws_so_far(data, worker):
    stop = interrupt(worker, fit_until_stopped, data, threads=2, draws=10**6, thin=100)
    assert isinstance(stop, rpmx.Interrupted)
    chains, draws, _ = stop.fit.labels.shape
    assert 0 < draws < 10**6
    shorter = fit(data, chains=chains, draws=draws, thin=100, threads=2)
    assert_identical(stop.fit, shorter)
    assert stop.fit.summary() == shorter.summary()
    assert stop.fit.predict(data).equals(shorter.predict(data))


@posix_only
def test_ctrl_c_in_warm_up_leaves_no_fit(data, worker):
    stop = interrupt(worker, fit_until_stopped, data, warmup=10**12)
    assert isinstance(stop, rpmx.Interrupted)
    assert stop.fit is None


def fit_fork_and_fit(data):
    def answers():
        result = fit(data, threads=2)
        return result.labels.tobytes(), result.summary(), result.predict(data).rows()

    before = answers()
    if not (child := os.fork()):
        signal.alarm(PATIENCE // 2)
        status = 1
        try:
            status = int(answers() != before)
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1], answers() == before


@posix_only
def test_a_forked_child_fits_again(data, worker):
    assert worker.submit(fit_fork_and_fit, data).result(PATIENCE) == (0, True)


def test_two_fits_at_once_off_the_main_thread(data):
    barrier = threading.Barrier(2)

    def job(seed):
        barrier.wait()
        return fit(data, seed=seed, thin=5)

    with ThreadPoolExecutor(2) as executor:
        for seed, result in enumerate(executor.map(job, range(2))):
            assert_identical(result, fit(data, seed=seed, thin=5))


def fit_until_a_thread_stops_it(data):
    """With so long a switch interval, the other thread runs only if the fit gives up the GIL."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        return fit_until_stopped(data, warmup=10**12)
    finally:
        sys.setswitchinterval(interval)


@posix_only
def test_a_fit_releases_the_gil(data, worker):
    assert isinstance(worker.submit(fit_until_a_thread_stops_it, data).result(PATIENCE), rpmx.Interrupted)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda result: pickle.loads(pickle.dumps(result))])
def test_a_copy_gives_identical_answers(data, duplicate):
    result = fit(data)
    before, summary, after = duplicate(result), result.summary(), duplicate(result)
    for twin in (before, after):
        assert_identical(twin, result)
        assert (twin.model, twin.summary()) == (result.model, summary)
        assert twin.predict(data).equals(result.predict(data))
        assert_array_equal(twin.log_predictive(data), result.log_predictive(data))


def test_a_fit_shares_no_memory_with_its_input_or_output(data):
    result, new = fit(data), copy.deepcopy(data)
    summary, predicted = result.summary(), result.predict(new)
    for array in (data["x"], data["y"], result.partition(), result.posterior("clusters")):
        array[...] = 0
    with pytest.raises(ValueError, match="read-only"):
        result.labels[0] = 0
    assert result.summary() == summary
    assert result.predict(new).equals(predicted)


@pytest.mark.parametrize("sampling", [{"draws": 10**9}, {"chains": 10_000, "draws": 10**12}])
def test_an_oversized_request_is_refused_with_its_size(data, sampling):
    with pytest.raises(ModelError, match=r"need [\d,]+ GB .* fewer `draws`"):
        fit(data, **sampling)


@pytest.mark.parametrize("progress", [True, False, None])
def test_the_progress_bar_goes_to_standard_error(data, capfd, progress):
    assert_identical(fit(data, progress=progress), fit(data, progress=False))
    out, err = capfd.readouterr()
    assert out == ""
    assert ("Sampling" in err and "100%" in err) if progress else err == ""


def fit_on_an_executor_until_stopped(data):
    executor = ThreadPoolExecutor(1)
    stop = fit_until_stopped(data, warmup=10**12, executor=executor)
    return type(stop), bool(wait([executor.submit(int)], timeout=2).done)


@posix_only
def test_ctrl_c_frees_an_executor(data, worker):
    assert interrupt(worker, fit_on_an_executor_until_stopped, data) == (rpmx.Interrupted, True)
