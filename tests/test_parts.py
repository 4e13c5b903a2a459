"""Models and their parts are values, and are checked when they are built."""

import copy
import dataclasses
import pickle

import numpy as np
import pytest
import rpmx
from rpmx import ModelError, outcomes, partitions, priors, similarities
from small_fits import SHORT, fit, unconverged

NAMES = {"rpmx": rpmx} | {name: getattr(rpmx, name) for name in rpmx.__all__}

PARTS = [
    priors.Gamma(),
    priors.Gamma(np.int64(2), np.float64(0.1)),
    priors.LogUniform(1e-50, 1e50),
    priors.InverseGamma(3, priors.Gamma(2, 3)),
    priors.Beta(),
    priors.Poisson(4),
    priors.Normal(priors.Normal(-1, 2), priors.InverseGamma()),
    partitions.DirichletProcess(priors.Gamma()),
    partitions.PitmanYor(-0.1, 0.5),
    partitions.PitmanYor(priors.Gamma(), priors.Beta(1, 4)),
    partitions.FiniteMixture(np.int64(3)),
    partitions.FiniteMixture(priors.Poisson()),
    partitions.Cohesion(),
    partitions.Cohesion(np.log([1, 2, 3])),
    similarities.Normal(),
    similarities.OwnVariance(scale=priors.LogUniform()),
    similarities.Categorical(0.5),
    similarities.Count(rate=2),
    outcomes.Normal("y"),
    outcomes.Normal(np.str_("it's \n"), variance=0.5, variance_by="all", intercept_prior=priors.Normal(1)),
    outcomes.Normal("y", variance_by=np.str_("cluster")),
    rpmx.Model(),
    rpmx.ppmx("y"),
    rpmx.ppmx("y", []),
    rpmx.ppmx("y", np.array(["x", "site"]), standardize=np.False_),
    rpmx.dp_mixture({"x": similarities.Count(), "site": None}, partition=partitions.PitmanYor()),
    rpmx.dp_mixture({np.str_("x"): None}),
]


@pytest.mark.parametrize("part", PARTS, ids=repr)
def test_a_part_is_a_value(part):
    for twin in (eval(repr(part), NAMES), pickle.loads(pickle.dumps(part)), copy.deepcopy(part)):
        assert twin == part
        assert hash(twin) == hash(part)
        assert repr(twin) == repr(part)
    assert PARTS.count(part) == 1
    for field in dataclasses.fields(part):
        with pytest.raises(AttributeError):
            setattr(part, field.name, None)


def test_a_part_keeps_no_hold_on_its_arguments():
    names, choices, sizes = ["x"], {"x": None}, [0.0]
    parts = [rpmx.dp_mixture(names), rpmx.dp_mixture(choices), partitions.Cohesion(sizes)]
    for argument in (names, choices, sizes):
        argument.clear()
    assert parts == [rpmx.dp_mixture(["x"]), rpmx.dp_mixture({"x": None}), partitions.Cohesion([0.0])]
    with pytest.raises(TypeError):
        parts[1].covariates["x"] = similarities.Count()


@unconverged
def test_a_fitted_model_prints_as_code_that_repeats_the_fit(data):
    result = fit(data)
    assert np.array_equal(eval(repr(result.model), NAMES).fit(data, **SHORT).labels, result.labels)


POSITIVE = {
    priors.Gamma: ["shape", "rate"],
    priors.LogUniform: ["low", "high"],
    priors.InverseGamma: ["shape", "scale"],
    priors.Beta: ["a", "b"],
    priors.Poisson: ["mean"],
    priors.Normal: ["variance"],
    partitions.DirichletProcess: ["concentration"],
    partitions.FiniteMixture: ["components", "concentration"],
    similarities.Normal: ["variance", "mean_variance"],
    similarities.OwnVariance: ["mean_variance_ratio", "shape", "scale"],
    similarities.Categorical: ["concentration"],
    similarities.Count: ["shape", "rate"],
}


@pytest.mark.parametrize(("kind", "argument"), [(kind, name) for kind in POSITIVE for name in POSITIVE[kind]])
def test_a_positive_hyperparameter_refuses_all_else(kind, argument):
    for value in (
        0,
        -1,
        np.nan,
        np.inf,
        10**400,
        True,
        "1",
        [1],
        np.ones(2),
        1j,
        priors.Normal(),
        priors.Gamma,
    ):
        with pytest.raises(ModelError, match=f"{kind.__name__}: `{argument}`"):
            kind(**{argument: value})


@pytest.mark.parametrize("value", [np.float32(0), np.float32(np.inf), np.float32(0.5), np.float16(0.5)], ids=repr)
def test_a_narrow_float_is_checked_as_its_value(value):
    if value == 0.5:
        assert priors.Gamma(value) == priors.Gamma(0.5)
    else:
        with pytest.raises(ModelError, match="`shape`"):
            priors.Gamma(value)


@pytest.mark.parametrize(
    ("code", "argument"),
    [
        ("priors.LogUniform(2, 1)", "high"),
        ("priors.Normal(mean=float('nan'))", "mean"),
        ("similarities.Normal(mean=float('inf'))", "mean"),
        ("similarities.OwnVariance(mean=priors.Gamma())", "mean"),
        ("partitions.DirichletProcess(priors.InverseGamma(2, priors.Gamma()))", "concentration"),
        ("partitions.PitmanYor(discount=1)", "discount"),
        ("partitions.PitmanYor(discount=-0.1)", "discount"),
        ("partitions.PitmanYor(-0.5, 0.5)", "concentration"),
        ("partitions.PitmanYor(0, 0)", "concentration"),
        ("partitions.FiniteMixture(2.5)", "components"),
        ("partitions.Cohesion([])", "log_cohesion"),
        ("partitions.Cohesion([0, float('nan')])", "log_cohesion"),
        ("partitions.Cohesion(1.0)", "log_cohesion"),
        ("outcomes.Normal(3)", "response"),
        ("outcomes.Normal('y', variance=0)", "variance"),
        ("outcomes.Normal('y', variance_by='row')", "variance_by"),
        ("outcomes.Normal('y', intercept_prior=1.0)", "intercept_prior"),
        ("rpmx.ppmx(None)", "response"),
        ("rpmx.Model('y')", "outcome"),
        ("rpmx.Model(covariates='x')", "covariates"),
        ("rpmx.Model(covariates=['x', 'x'])", "covariates"),
        ("rpmx.Model(covariates=[0])", "covariates"),
        ("rpmx.Model(covariates={'x': similarities.Normal})", "covariates"),
        ("rpmx.Model(partition=partitions.DirichletProcess)", "partition"),
        ("rpmx.Model(continuous=similarities.Count())", "continuous"),
        ("rpmx.Model(standardize='no')", "standardize"),
    ],
)
def test_an_invalid_argument_is_named(code, argument):
    with pytest.raises(ModelError, match=f"`{argument}`"):
        eval(code, NAMES)


@pytest.mark.parametrize(
    "code",
    [
        "rpmx.Model(outcomes.Outcome('y'))",
        "rpmx.Model(partition=partitions.Partition())",
        "rpmx.Model(covariates={'x': similarities.Similarity()})",
    ],
)
def test_a_base_class_is_no_part(data, code):
    with pytest.raises(ModelError):
        eval(code, NAMES).fit(data, **SHORT)


def test_the_response_is_no_covariate():
    with pytest.raises(ModelError, match="'y' is the response"):
        rpmx.ppmx("y", ["x", "y"])


def test_a_cohesion_must_reach_the_number_of_rows(data):
    with pytest.raises(ModelError, match="`log_cohesion` stops at size 59"):
        rpmx.dp_mixture(partition=partitions.Cohesion([0] * 59)).fit(data, **SHORT)


@pytest.mark.parametrize("argument", ["chains", "draws", "warmup", "thin", "seed", "threads", "progress", "executor"])
def test_an_invalid_sampling_argument_is_named(data, argument):
    for value in (-1, 1.5, np.nan, "2", 10**30, *([] if argument in ("warmup", "seed") else [0])):
        with pytest.raises(ModelError, match=f"`{argument}`"):
            fit(data, **{argument: value})
