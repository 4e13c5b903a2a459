//! Weighs new rows in every cluster of every draw.
//!
//! In draw `t`, a new row has weight `w_tj` in cluster `j` and in one new cluster: the ratio of the prior
//! masses with and without it, times its similarities. Whatever is asked about the row is an average
//! over all draws and clusters with those weights.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{Mixture, Posterior};
use crate::draws::{Draw, Draws};
use crate::error::{Result, ensure};
use crate::factor::Factors;
use crate::gaps;
use crate::math::random::{self, Rng};
use crate::math::special::ln_add_exp;
use crate::math::vector::{self, Block, LANES, Weights, lane, lane_mut};
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

/// New rows are taken in batches whose mixtures have about this many components in all.
const BATCH_COMPONENTS: usize = 1 << 23;

/// A new row in one draw.
pub struct Visit<'a> {
    pub state: &'a mut State,
    /// See [`State::seats`].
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

/// A new row, with the inputs that it lacks: first the prior's, and then the outcome's others.
struct Newcomer<'a> {
    index: usize,
    row: &'a [f64],
    lacking: [Vec<usize>; 2],
}

fn with_similarities(factors: &mut Factors, prior: &[Block], row: &[f64], own: Option<usize>) -> Weights {
    let mut weights = Weights::from_slice(prior);
    factors.similarities.iter_mut().for_each(|similarity| similarity.score(row, own, 0, &mut weights));
    weights
}

impl Visit<'_> {
    /// Each slot's `w_tj` relative to the largest, the log of the largest, and their sum.
    pub fn weights(&mut self) -> (Weights, f64, f64) {
        let factors = &mut self.state.factors;
        let mut weights = with_similarities(factors, self.prior, self.row, None);
        factors.outcome.iter_mut().for_each(|outcome| outcome.score_covariates(self.row, &mut weights));
        let (log_scale, total) = vector::exp_relative(&mut weights);
        (weights, log_scale, total)
    }
}

/// The log of `Σ_j w_tj p(y | x, cluster j)` and of `Σ_j w_tj`. Inputs that the row lacks are drawn `completions`
/// times in each slot. The similarities may hold the row, in slot `own`; the outcome must not.
pub fn log_densities(
    state: &mut State,
    prior: &[Block],
    row: &[f64],
    own: Option<usize>,
    lacking: &[usize],
    completions: usize,
    rng: &mut Rng,
) -> (f64, f64) {
    let mut marginal = with_similarities(&mut state.factors, prior, row, own);
    let mut joint = marginal.clone();
    if lacking.is_empty() {
        state.factors.outcome.iter_mut().for_each(|outcome| outcome.score(row, None, 0, &mut joint));
    } else {
        for slot in (0..prior.len() * LANES).filter(|&slot| lane(prior, slot) > f64::NEG_INFINITY) {
            let density = |_| {
                let row = state.completed(slot, row, lacking, rng);
                state.factors.log_outcome(slot, &row)
            };
            *lane_mut(&mut joint, slot) +=
                (0..completions).map(density).fold(f64::NEG_INFINITY, ln_add_exp) - (completions as f64).ln();
        }
    }
    state.factors.outcome.iter_mut().for_each(|outcome| outcome.score_covariates(row, &mut marginal));
    (vector::ln_sum_exp(&mut joint), vector::ln_sum_exp(&mut marginal))
}

/// Readies the state for new rows. The clusters' statistics are kept in `condensed` if they take less room than the
/// draw's labels, so that later batches need no pass over the table. The first batch reads them too, to round alike.
fn restore(state: &mut State, draw: Draw, condensed: &mut Draws) -> Result<()> {
    if condensed.is_empty() {
        state.restore(draw)?;
        if draw.has_rows() && state.prior.needs_sizes_alone() {
            state.record(condensed, false);
        }
        if condensed.bytes() > size_of_val(draw.labels) {
            *condensed = Draws::default();
        }
    }
    condensed.split(state.table.rows()).into_iter().flatten().try_for_each(|draw| state.restore(draw))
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
        let state = State::new(self.model, self.table)?;
        let (factors, new) = (self.model.factors(self.table)?, new.widened(state.factors.width));
        let of_prior = state.prior.inputs();
        let inputs =
            [of_prior.clone(), factors.inputs().into_iter().filter(|input| !of_prior.contains(input)).collect()];
        let slots = self.draws[0].clusters() + 1;
        let batch = (BATCH_COMPONENTS / (self.draws.len() * slots)).max(1);
        let (run, idle) = (self.draws.len().div_ceil(super::RUNS), Mutex::new(vec![state]));
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);

        let (mut results, mut condensed) = (Vec::with_capacity(new.rows()), vec![Draws::default(); self.draws.len()]);
        for start in (0..new.rows()).step_by(batch) {
            let newcomer = |index| {
                let row = new.row(index);
                Newcomer { index, row, lacking: inputs.each_ref().map(|inputs| gaps::lacking(row, inputs)) }
            };
            let rows: Vec<_> = (start..new.rows().min(start + batch)).map(newcomer).collect();
            let runs = condensed.par_chunks_mut(run).enumerate().map(|(index, condensed)| {
                let state = idle().pop();
                let mut state = state.map_or_else(|| State::new(self.model, self.table), Ok)?;
                let mixtures = self.visit(&mut state, (index * run..).zip(condensed), &rows, job, &collect);
                idle().push(state);
                mixtures
            });
            let runs: Vec<Vec<Mixture>> = runs.collect::<Result<_>>()?;
            let reduced = (0..rows.len()).into_par_iter().map(|row| {
                job.check()
                    .map(|()| reduce(&factors, rows[row].index, &Mixture::gather(runs.iter().map(|run| &run[row]))))
            });
            results.extend(reduced.collect::<Result<Vec<T>>>()?);
        }
        Ok(results)
    }

    /// Each row's components in a run of draws.
    fn visit<'a>(
        &self,
        state: &mut State,
        draws: impl Iterator<Item = (usize, &'a mut Draws<'static>)>,
        rows: &[Newcomer],
        job: &Job,
        collect: impl Fn(&mut Visit) -> f64,
    ) -> Result<Vec<Mixture>> {
        let mut mixtures: Vec<Mixture> = rows.iter().map(|_| Mixture::default()).collect();
        let mut values = Vec::new();
        for (draw, condensed) in draws {
            job.check()?;
            restore(state, self.draws[draw], condensed)?;
            let rng = random::stream(self.seed, draw as u64);
            for (&Newcomer { index, row, lacking: [ref of_prior, ref lacking] }, mixture) in
                rows.iter().zip(&mut mixtures)
            {
                let mut rng = rng.clone();
                row.clone_into(&mut values);
                of_prior.iter().for_each(|&column| state.simulate(0, None, &mut values, column, &mut rng));
                state.factors.prepare(&mut values);
                let row = &values;
                let prior = &state.seats(row, None, &mut rng);
                let log_scale = collect(&mut Visit { state, prior, row, lacking, mixture, rng, draw, index });
                mixture.end_draw(log_scale);
            }
        }
        Ok(mixtures)
    }
}
