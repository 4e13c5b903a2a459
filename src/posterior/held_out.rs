//! What a fit says about one of its own rows, given the others.

use rayon::prelude::*;

use super::Posterior;
use super::new_rows::log_densities;
use crate::error::Result;
use crate::math::random::{self, Rng};
use crate::math::vector::{Block, LANES, Weights, lane_mut};
use crate::runtime::Job;
use crate::state::State;

/// The prior's log weights for a fitted row, as if it were taken out. The scratch slots share the weight of a new
/// cluster, which averages over its kept parameters as in Neal's algorithm 8.
fn seats(state: &mut State, row: usize, values: &[f64], rng: &mut Rng) -> Weights {
    let mut weights = state.seats(values, Some(row), rng);
    if !state.prior.opens_vacant() {
        let new = lane_mut(&mut weights, state.partition.new_slot(Some(row)));
        *new -= (LANES as f64 + 1.0).ln();
        let share = Block([*new; LANES]);
        weights.push(share);
    }
    weights
}

impl Posterior<'_> {
    /// For up to `draws` evenly spaced draws, what `answer` says of each of `rows`.
    fn for_fitted_rows(
        &self,
        draws: usize,
        rows: &[usize],
        job: &Job,
        answer: impl Fn(&mut State, usize, &mut Rng, &mut Vec<f64>) + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        let chosen: Vec<usize> = (0..draws.min(self.draws.len()))
            .map(|index| index * self.draws.len() / draws.min(self.draws.len()))
            .collect();
        let runs = chosen.par_chunks(chosen.len().div_ceil(super::RUNS).max(1)).map(|run| {
            let mut state = State::new(self.model, self.table)?;
            let visit = |&draw: &usize| {
                let (mut rng, mut answers) = (random::stream(self.seed, draw as u64), Vec::new());
                state.restore(self.draws[draw])?;
                let scratch = state.layer().scratch();
                for slot in scratch..scratch + LANES {
                    state.factors.each(|factor| factor.open(slot, &mut rng));
                }
                for &row in rows {
                    job.check()?;
                    answer(&mut state, row, &mut rng, &mut answers);
                }
                Ok(answers)
            };
            run.iter().map(visit).collect::<Result<Vec<_>>>()
        });
        Ok(runs.collect::<Result<Vec<_>>>()?.concat())
    }

    /// By draw and row, `ln p(y | x, the other rows' state)`, with the row's own cluster summed out. The harmonic
    /// mean over draws is its leave-one-out density.
    pub fn log_likelihoods(&self, draws: usize, job: &Job) -> Result<Vec<Vec<f64>>> {
        let drawn = self.model.factors(self.table)?.outcome.map(|outcome| outcome.completes()).unwrap_or_default();
        self.for_fitted_rows(draws, &(0..self.table.rows()).collect::<Vec<_>>(), job, |state, row, rng, answers| {
            let (mut values, slot) = (state.table.row(row).to_vec(), state.partition.label(row));
            state.factors.outcome.iter_mut().for_each(|outcome| outcome.remove(slot, &values));
            let prior = seats(state, row, &values, rng);
            drawn.iter().for_each(|&column| values[column] = self.table.row(row)[column]);
            let (joint, marginal) = log_densities(state, &prior, &values, Some(slot), &[], 1, rng);
            state.factors.outcome.iter_mut().for_each(|outcome| outcome.add(slot, state.table.row(row)));
            answers.push(
                joint - marginal + state.factors.outcome.as_ref().map_or(0.0, |outcome| outcome.log_constant(&values)),
            );
        })
    }

    /// By draw, a value for each missing cell of these columns, row by row in the columns' order.
    pub fn imputations(&self, columns: &[usize], draws: usize, job: &Job) -> Result<Vec<Vec<f64>>> {
        columns.iter().try_for_each(|&column| self.table.check(column, |_| true))?;
        let lacking = |row| crate::gaps::lacking(self.table.row(row), columns);
        let rows: Vec<usize> = (0..self.table.rows()).filter(|&row| !lacking(row).is_empty()).collect();
        self.for_fitted_rows(draws, &rows, job, |state, row, rng, answers| {
            // Values that the sampler drew stay as they are.
            let (mut values, slot) = (state.table.row(row).to_vec(), state.partition.label(row));
            state.factors.tally(slot, &values, false);
            for column in crate::gaps::lacking(&values, columns) {
                state.simulate(slot, Some(row), &mut values, column, rng);
            }
            state.factors.tally(slot, state.table.row(row), true);
            answers.extend(lacking(row).into_iter().map(|column| values[column]));
        })
    }
}
