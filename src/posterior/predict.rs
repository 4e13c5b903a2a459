//! Prediction for new rows.
//!
//! In draw `t`, a new row has weight `w_tj` in cluster `j` and in one new cluster: the ratio of the prior
//! masses with and without it, times its similarities. Its predictive distribution is the mixture over
//! all draws and clusters with those weights.

use rayon::prelude::*;

use super::{Mixture, Posterior};
use crate::error::{Error, Result, ensure};
use crate::math::vector::{self, Block, LANES, blocks_for, lane, lane_mut};
use crate::outcome::Outcome;
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

/// Draws are restored in this many runs, side by side.
const RUNS: usize = 16;

/// New rows are taken in batches whose mixtures have about this many components in all.
const BATCH_COMPONENTS: usize = 1 << 24;

/// Clusters with less than this share of a draw's largest weight change no mean or quantile.
const NEGLIGIBLE: f64 = 1e-10;

/// A new row in one draw.
struct Visit<'a> {
    outcome: &'a mut dyn Outcome,
    row: &'a [f64],
    slots: usize,
    log_weights: &'a mut [Block],
    mixture: &'a mut Mixture,
}

/// The log of `prior(partition with a new row in the slot) / prior(partition)`.
fn prior_weights(state: &State) -> Vec<Block> {
    let (rows, clusters, prior) = (state.partition.rows(), state.partition.clusters(), &state.prior.form);
    let growth = prior.log_v(rows + 1, clusters) - prior.log_v(rows, clusters);
    let mut weights = vec![Block([f64::NEG_INFINITY; LANES]); blocks_for(clusters + 1)];
    for (slot, size) in state.partition.sizes().enumerate() {
        *lane_mut(&mut weights, slot) = growth + prior.log_join(size);
    }
    *lane_mut(&mut weights, clusters) = growth + prior.log_open(rows + 1, clusters);
    weights
}

fn ln_sum_exp(weights: &mut [Block]) -> f64 {
    let (log_scale, sum) = vector::exp_relative(weights);
    log_scale + sum.ln()
}

impl Posterior<'_> {
    /// For each new row, the outcome's summary of its predictive distribution.
    pub fn predict(&self, new: &Table, coverage: f64, job: &Job) -> Result<Vec<Vec<f64>>> {
        let collect = |visit: Visit| {
            let (log_scale, _) = vector::exp_relative(visit.log_weights);
            for slot in 0..visit.slots {
                let weight = lane(visit.log_weights, slot);
                if weight > NEGLIGIBLE {
                    visit.outcome.predictive(slot, visit.row, visit.mixture.push(weight));
                }
            }
            visit.mixture.end_draw(log_scale);
        };
        let outcome = self.model.factors(self.table)?.outcome.ok_or_else(no_outcome)?;
        self.for_new_rows(new, job, collect, |mixture| outcome.summarize(mixture, coverage))
    }

    /// For each new row, the log density of its response given its covariates.
    pub fn log_predictive(&self, new: &Table, job: &Job) -> Result<Vec<f64>> {
        let collect = |visit: Visit| {
            let mut joint = visit.log_weights.to_vec();
            visit.outcome.score(visit.row, None, 0, &mut joint);
            let marginal = ln_sum_exp(visit.log_weights);
            visit.mixture.push(1.0).push(ln_sum_exp(&mut joint) - marginal);
            visit.mixture.end_draw(marginal);
        };
        self.for_new_rows(new, job, collect, |mixture| {
            let mut terms: Vec<f64> =
                mixture.components().map(|(weight, log)| weight.ln() + log[0]).collect();
            crate::math::random::normalize(&mut terms)
        })
    }

    /// Lets `collect` turn each new row in each draw into components, and reduces each row's mixture.
    fn for_new_rows<T: Send>(
        &self,
        new: &Table,
        job: &Job,
        collect: impl Fn(Visit) + Sync,
        reduce: impl Fn(&Mixture) -> T + Sync,
    ) -> Result<Vec<T>> {
        ensure(new.width() == self.table.width(), "the new rows must have the fitted table's columns")?;
        self.model.factors(new)?;
        let clusters = self.draws[0].labels.iter().max().map_or(0, |&label| label as usize) + 2;
        let batch = (BATCH_COMPONENTS / (self.draws.len() * clusters)).max(1);
        let mut results = Vec::with_capacity(new.rows());
        for start in (0..new.rows()).step_by(batch) {
            let rows = start..new.rows().min(start + batch);
            let runs = self.draws.par_chunks(self.draws.len().div_ceil(RUNS)).map(|draws| {
                let mut state = State::new(self.model, self.table)?;
                let mut mixtures: Vec<Mixture> = rows.clone().map(|_| Mixture::default()).collect();
                for &draw in draws {
                    job.check()?;
                    state.restore(draw)?;
                    let (prior, slots) = (prior_weights(&state), state.partition.clusters() + 1);
                    let log_weights = &mut prior.clone();
                    let outcome = state.factors.outcome.as_deref_mut().ok_or_else(no_outcome)?;
                    for (row, mixture) in rows.clone().map(|row| new.row(row)).zip(&mut mixtures) {
                        log_weights.copy_from_slice(&prior);
                        for similarity in &mut state.factors.similarities {
                            similarity.score(row, None, 0, log_weights);
                        }
                        collect(Visit { outcome, row, slots, log_weights, mixture });
                    }
                }
                Ok(mixtures)
            });
            let runs: Vec<Vec<Mixture>> = runs.collect::<Result<_>>()?;
            let reduced = (0..rows.len())
                .into_par_iter()
                .map(|row| job.check().map(|()| reduce(&Mixture::gather(runs.iter().map(|run| &run[row])))));
            results.extend(reduced.collect::<Result<Vec<T>>>()?);
        }
        Ok(results)
    }
}

fn no_outcome() -> Error {
    Error::Invalid("a model without an outcome has nothing to predict".into())
}
