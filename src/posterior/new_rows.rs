//! Weighs new rows in every cluster of every draw.
//!
//! In draw `t`, a new row has weight `w_tj` in cluster `j` and in one new cluster: the ratio of the prior
//! masses with and without it, times its similarities. Whatever is asked about the row is an average
//! over all draws and clusters with those weights.

use rayon::prelude::*;
use smallvec::SmallVec;

use super::{Mixture, Posterior};
use crate::error::{Result, ensure};
use crate::factor::Factors;
use crate::gaps;
use crate::math::random::{self, Rng};
use crate::math::special::ln_add_exp;
use crate::math::vector::{self, Block, LANES, blocks_for, lane, lane_mut};
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

/// New rows are taken in batches whose mixtures have about this many components in all.
const BATCH_COMPONENTS: usize = 1 << 23;

/// A new row in one draw.
pub struct Visit<'a> {
    pub factors: &'a mut Factors,
    /// See [`prior_weights`].
    pub prior: &'a [Block],
    pub row: &'a [f64],
    /// The outcome's inputs that the row lacks.
    pub lacking: &'a [usize],
    pub mixture: &'a mut Mixture,
    /// The same for every row, so that a row's answer does not depend on its batch.
    pub rng: Rng,
    /// The numbers of the draw, and of the row among the new ones.
    pub draw: usize,
    pub index: usize,
}

pub type Weights = SmallVec<[Block; 4]>;

fn with_similarities(factors: &mut Factors, prior: &[Block], row: &[f64]) -> Weights {
    let mut weights = Weights::from_slice(prior);
    factors.similarities.iter_mut().for_each(|similarity| similarity.score(row, None, 0, &mut weights));
    weights
}

impl Visit<'_> {
    /// Each slot's `w_tj` relative to the largest, the log of the largest, and their sum.
    pub fn weights(&mut self) -> (Weights, f64, f64) {
        let mut weights = with_similarities(self.factors, self.prior, self.row);
        self.factors.outcome.iter_mut().for_each(|outcome| outcome.score_covariates(self.row, &mut weights));
        let (log_scale, total) = vector::exp_relative(&mut weights);
        (weights, log_scale, total)
    }
}

/// The log of `Σ_j w_tj p(y | x, cluster j)` and of `Σ_j w_tj`. Inputs that the row lacks are drawn `completions`
/// times in each slot.
pub fn log_densities(
    factors: &mut Factors,
    prior: &[Block],
    row: &[f64],
    lacking: &[usize],
    completions: usize,
    rng: &mut Rng,
) -> (f64, f64) {
    let mut marginal = with_similarities(factors, prior, row);
    let mut joint = marginal.clone();
    if lacking.is_empty() {
        factors.outcome.iter_mut().for_each(|outcome| outcome.score(row, None, 0, &mut joint));
    } else {
        for slot in (0..prior.len() * LANES).filter(|&slot| lane(prior, slot) > f64::NEG_INFINITY) {
            let density = |_| {
                let row = factors.completed(slot, row, lacking, rng);
                factors.log_outcome(slot, &row)
            };
            *lane_mut(&mut joint, slot) +=
                (0..completions).map(density).fold(f64::NEG_INFINITY, ln_add_exp) - (completions as f64).ln();
        }
    }
    factors.outcome.iter_mut().for_each(|outcome| outcome.score_covariates(row, &mut marginal));
    (vector::ln_sum_exp(&mut joint), vector::ln_sum_exp(&mut marginal))
}

/// The log of `prior(partition with a new row in the slot) / prior(partition)`.
pub fn prior_weights(state: &State) -> Vec<Block> {
    let (rows, clusters, prior) = (state.partition.rows(), state.partition.clusters(), &state.prior.form);
    let growth = prior.log_v(rows + 1, clusters) - prior.log_v(rows, clusters);
    let mut weights = vec![Block([f64::NEG_INFINITY; LANES]); blocks_for(clusters + 1)];
    for (slot, size) in state.partition.sizes().enumerate() {
        *lane_mut(&mut weights, slot) = growth + prior.log_join(size);
    }
    *lane_mut(&mut weights, clusters) = growth + prior.log_open(rows + 1, clusters);
    weights
}

impl Posterior<'_> {
    /// `collect` adds a row's components in one draw to its mixture, and returns the log of the scale of
    /// their weights. `reduce` turns each row's whole mixture into its answer.
    pub(super) fn for_new_rows<T: Send>(
        &self,
        new: &Table,
        job: &Job,
        collect: impl Fn(&mut Visit) -> f64 + Sync,
        reduce: impl Fn(&Factors, usize, &Mixture) -> T + Sync,
    ) -> Result<Vec<T>> {
        ensure(new.width() == self.table.width(), "the new rows must have the fitted table's columns")?;
        self.model.factors(new)?;
        let factors = self.model.factors(self.table)?;
        let (new, inputs) = (new.widened(factors.width), factors.inputs());
        let slots = self.draws[0].labels.iter().max().map_or(0, |&label| label as usize) + 2;
        let (batch, run) =
            ((BATCH_COMPONENTS / (self.draws.len() * slots)).max(1), self.draws.len().div_ceil(super::RUNS));
        let mut results = Vec::with_capacity(new.rows());
        for start in (0..new.rows()).step_by(batch) {
            let rows = (start..new.rows().min(start + batch))
                .map(|row| (row, new.row(row), gaps::lacking(new.row(row), &inputs)));
            let rows: Vec<_> = rows.collect();
            let runs = (0..self.draws.len()).into_par_iter().step_by(run);
            let runs = runs.map(|first| self.visit(first..self.draws.len().min(first + run), &rows, job, &collect));
            let runs: Vec<Vec<Mixture>> = runs.collect::<Result<_>>()?;
            let reduced = (0..rows.len()).into_par_iter().map(|row| {
                job.check().map(|()| reduce(&factors, rows[row].0, &Mixture::gather(runs.iter().map(|run| &run[row]))))
            });
            results.extend(reduced.collect::<Result<Vec<T>>>()?);
        }
        Ok(results)
    }

    /// Each row's components in a run of draws.
    fn visit(
        &self,
        draws: std::ops::Range<usize>,
        rows: &[(usize, &[f64], Vec<usize>)],
        job: &Job,
        collect: impl Fn(&mut Visit) -> f64,
    ) -> Result<Vec<Mixture>> {
        let mut state = State::new(self.model, self.table)?;
        let mut mixtures: Vec<Mixture> = rows.iter().map(|_| Mixture::default()).collect();
        for draw in draws {
            job.check()?;
            state.restore(self.draws[draw])?;
            let (prior, rng) = (&prior_weights(&state), random::stream(self.seed, draw as u64));
            for (&(index, row, ref lacking), mixture) in rows.iter().zip(&mut mixtures) {
                let log_scale = collect(&mut Visit {
                    factors: &mut state.factors,
                    prior,
                    row,
                    lacking,
                    mixture,
                    rng: rng.clone(),
                    draw,
                    index,
                });
                mixture.end_draw(log_scale);
            }
        }
        Ok(mixtures)
    }
}
