//! Geweke's (2004) joint-distribution test.
//!
//! A chain that alternates between a sweep and redrawing the table from the model has the prior as its
//! stationary distribution. Its averages are compared with prior moments worked out here, from the
//! model's JSON alone.

mod common;

use common::{Case, ROWS, cases, partitions, sizes, table};
use rand::RngExt;
use rand_distr::{Beta, Gamma, StandardNormal};
use rayon::prelude::*;
use rpmx::draws::Draws;
use rpmx::math::random::{self, Rng};
use rpmx::runtime::Job;
use rpmx::sampler::{Chain, Moves, SplitMerge};
use rpmx::state::State;
use serde_json::{Value, json};

const SWEEPS: usize = 40_000;
const BATCHES: usize = 50;
const PRIOR_DRAWS: usize = 100_000;

/// Some hundreds of statistics are tested, and a right sampler passes all of them 999 times in 1,000.
const LIMIT: f64 = 5.2;

fn draw(given: &Value, rng: &mut Rng) -> f64 {
    let argument = |name: &str, rng: &mut Rng| draw(&given[name], rng);
    match given["kind"].as_str() {
        None if given.is_number() => given.as_f64().unwrap(),
        None if given["never"].is_number() => match random::uniform(rng) {
            position if position < argument("never", rng) => 0.0,
            position if position > 1.0 - argument("always", rng) => 1.0,
            _ => draw(&json!({"kind": "Beta", "a": given["a"], "b": given["b"]}), rng),
        },
        None if given["mean"].is_number() => {
            1.0 / (1.0
                + draw(&json!({"kind": "Normal", "mean": given["mean"], "variance": given["variance"]}), rng)
                    .exp()
                    .recip())
        }
        Some("Normal") => {
            argument("mean", rng) + argument("variance", rng).sqrt() * rng.sample::<f64, _>(StandardNormal)
        }
        Some("Gamma") => {
            Gamma::new(argument("shape", rng), 1.0 / argument("rate", rng)).map(|law| rng.sample(law)).unwrap()
        }
        Some("Beta") => Beta::new(argument("a", rng), argument("b", rng)).map(|law| rng.sample(law)).unwrap(),
        Some("LogUniform") => {
            let (low, high) = (argument("low", rng), argument("high", rng));
            rng.random_range(low.ln()..high.ln()).exp()
        }
        _ => Gamma::new(argument("shape", rng), 1.0 / argument("scale", rng)).map(|law| 1.0 / rng.sample(law)).unwrap(),
    }
}

/// The sizes of a partition drawn from the prior, row by row.
fn draw_sizes(prior: &Value, rng: &mut Rng) -> Vec<usize> {
    if let Some(cohesion) = prior["log_cohesion"].as_array() {
        static ALL: std::sync::LazyLock<Vec<Vec<usize>>> =
            std::sync::LazyLock::new(|| partitions(ROWS).iter().map(|labels| sizes(labels)).collect());
        let mass =
            |sizes: &Vec<usize>| sizes.iter().map(|size| cohesion[size - 1].as_f64().unwrap()).sum::<f64>().exp();
        return ALL[random::categorical(rng, &ALL.iter().map(mass).collect::<Vec<_>>())].clone();
    }
    let (mut concentration, mut discount) = (draw(&prior["concentration"], rng), 0.0);
    if prior["kind"] == "PitmanYor" {
        discount = draw(&prior["discount"], rng);
    } else if prior["kind"] == "FiniteMixture" {
        let components = prior["components"].as_f64();
        let components =
            components.unwrap_or_else(|| 1.0 + random::poisson(rng, prior["components"]["mean"].as_f64().unwrap()));
        (concentration, discount) = (components * concentration, -concentration);
    }
    let mut sizes = vec![1];
    for _ in 1..ROWS {
        let mut weights: Vec<f64> = sizes.iter().map(|&size| size as f64 - discount).collect();
        weights.push((concentration + discount * sizes.len() as f64).max(0.0));
        match random::categorical(rng, &weights) {
            cluster if cluster == sizes.len() => sizes.push(1),
            cluster => sizes[cluster] += 1,
        }
    }
    sizes
}

/// One draw of a trace from the prior, if its prior is known here.
fn draw_trace(model: &Value, name: &str, column: Option<usize>, rng: &mut Rng) -> Option<f64> {
    let parts = model["similarities"].as_array().unwrap().iter().chain([&model["outcome"]]);
    let part = column
        .and_then(|column| { parts }.find(|part| part["column"] == column || part["columns"][0] == column))
        .unwrap_or(&model["partition"]);
    let group = |role: &str| {
        model["outcome"][role].as_array()?.iter().find(|group| group["terms"][0]["column"] == json!(column))
    };
    // The share of rows whose cluster draws an indicator.
    let share = |inclusion: &Value, rng: &mut Rng| {
        let (probability, sizes) = (draw(inclusion, rng), draw_sizes(&model["partition"], rng));
        sizes.into_iter().filter(|_| random::uniform(rng) < probability).sum::<usize>() as f64 / ROWS as f64
    };
    Some(match name {
        "clustering" if model["selection"]["kind"] == "PerCluster" => share(&model["selection"]["inclusion"], rng),
        "clustering" | "clustering_probability" => draw(&model["selection"]["inclusion"], rng),
        "regression" => share(&group("predictors")?["inclusion"], rng),
        "regression_probability" => draw(&group("predictors")?["inclusion"], rng),
        "slab_mean" | "slab_variance" => draw(&group("predictors")?[&name[5..]], rng),
        "confounder" => {
            let group = group("confounders")?;
            draw(&json!({"kind": "Normal", "mean": group["mean"], "variance": group["variance"]}), rng)
        }
        "variance_clusters" => draw_sizes(&model["outcome"]["variance_partition"], rng).len() as f64,
        "clusters" => draw_sizes(part, rng).len() as f64,
        "largest" => draw_sizes(part, rng).into_iter().max()? as f64,
        "entropy" => return None,
        // The determinant of a 2 by 2 Wishart is that of its scale times two chi-squares.
        "covariance_log_determinant" => {
            let (scale, freedom) = (|entry: usize| part["scale"][entry].as_f64(), part["freedom"].as_f64()?);
            let chi_squares = [freedom, freedom - 1.0].map(|freedom| draw(&common::gamma(freedom / 2.0, 0.5), rng));
            ((scale(0)? * scale(2)? - scale(1)?.powi(2)) / (chi_squares[0] * chi_squares[1])).ln()
        }
        "variance_scale" => draw(&part["variance"]["scale"], rng),
        _ => draw(&part[name], rng),
    })
}

/// Redraws every observed value, a row at a time, given the rest of the row's cluster.
fn redraw_table(state: &mut State, rng: &mut Rng) {
    let original = table();
    for row in 0..ROWS {
        let slot = state.partition.label(row);
        state.factors.each(|factor| factor.remove(slot, state.table.row(row)));
        // Responses depend on the other columns, so they come last.
        for column in [3, 2, 1, 0, 4, 5].into_iter().filter(|&column| !original.row(row)[column].is_nan()) {
            state.factors.simulate(slot, state.table.row_mut(row), column, rng);
        }
        state.factors.each(|factor| factor.add(slot, state.table.row(row)));
    }
}

/// The mean of a series, and its squared standard error from batch means.
fn estimate(values: &[f64]) -> (f64, f64) {
    let means: Vec<f64> =
        values.chunks(values.len() / BATCHES).map(|batch| batch.iter().sum::<f64>() / batch.len() as f64).collect();
    let mean = means.iter().sum::<f64>() / BATCHES as f64;
    (mean, means.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (BATCHES * (BATCHES - 1)) as f64)
}

/// The largest z-score between the chain and the prior of `truth`, and the trace that has it.
fn worst(case: &Case, truth: &Value, moves: Moves, step: impl Fn(&mut Chain, &Job)) -> (f64, &'static str) {
    let job = Job::default();
    let (mut chain, mut draws) = (Chain::start(&case.model(), &table(), moves, 1, 0, &job).unwrap(), Draws::default());
    for sweep in 0..SWEEPS + 100 {
        redraw_table(&mut chain.state, &mut chain.rng);
        step(&mut chain, &job);
        if sweep >= 100 {
            chain.state.record(&mut draws);
        }
    }
    let (traces, mut rng, mut worst) = (chain.state.traces(), random::stream(2, 0), (0.0, ""));
    for (index, trace) in traces.iter().enumerate() {
        let prior: Option<Vec<f64>> =
            (0..PRIOR_DRAWS).map(|_| draw_trace(truth, trace.name, trace.column, &mut rng)).collect();
        let Some(prior) = prior else { continue };
        let sampled: Vec<f64> = draws.traces.iter().copied().skip(index).step_by(traces.len()).collect();
        // Bounded functions have small errors whatever the tails.
        for function in [f64::atan, |x: f64| (2.0 * x).cos()] {
            let [a, b] =
                [&sampled, &prior].map(|values| estimate(&values.iter().copied().map(function).collect::<Vec<_>>()));
            let z = (a.0 - b.0).abs() / (a.1 + b.1 + 1e-20).sqrt();
            if z.is_nan() || z > worst.0 {
                worst = (z, trace.name);
            }
        }
    }
    worst
}

fn sweep(chain: &mut Chain, job: &Job) {
    chain.sweep(job).unwrap();
}

fn assert_all_pass(moves: Moves, step: impl Fn(&mut Chain, &Job) + Sync) {
    let results = cases().into_par_iter().map(|case| (case.name, worst(&case, &case.json, moves, &step)));
    let failures: Vec<_> = results.filter(|(_, (z, _))| z.is_nan() || *z > LIMIT).collect();
    assert!(failures.is_empty(), "{failures:?}");
}

#[test]
fn gibbs_keeps_the_joint_distribution() {
    assert_all_pass(Moves::Gibbs, sweep);
}

#[test]
fn split_merge_keeps_the_joint_distribution() {
    assert_all_pass(Moves::SplitMerge, sweep);
}

/// Blocked passes never change the number of clusters, so one split or merge a sweep does.
#[test]
fn blocked_passes_keep_the_joint_distribution() {
    assert_all_pass(Moves::Blocked, |chain, job| {
        SplitMerge::default().step(&mut chain.state, &mut chain.rng, job).unwrap();
        sweep(chain, job);
    });
}

#[test]
fn a_concentration_that_is_off_by_a_fifth_is_caught() {
    let case = cases().into_iter().find(|case| case.name == "known variance").unwrap();
    let mut truth = case.json.clone();
    truth["partition"]["concentration"] = 1.2.into();
    assert!(worst(&case, &truth, Moves::Gibbs, sweep).0 > LIMIT);
}

#[test]
fn an_acceptance_ratio_without_its_proposal_term_is_caught() {
    let case = cases().into_iter().find(|case| case.name == "known variance").unwrap();
    let faulty = |Chain { state, rng, .. }: &mut Chain, job: &Job| {
        let mut moves = SplitMerge::default();
        let proposal = moves.propose(state, f64::NEG_INFINITY, rng, job).unwrap();
        if let Some(proposal) = proposal.filter(|proposal| random::ln_uniform(rng) < proposal.log_target) {
            moves.accept(state, &proposal, rng);
        }
    };
    assert!(worst(&case, &case.json, Moves::SplitMerge, faulty).0 > LIMIT);
}
