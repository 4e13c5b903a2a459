//! What a fit says about one of its own rows, given the others.

use rayon::prelude::*;

use super::Posterior;
use super::new_rows::log_densities;
use crate::error::Result;
use crate::math::random::{self, Rng};
use crate::math::vector::{Block, LANES, lane_mut};
use crate::runtime::Job;
use crate::state::State;

/// The prior's log weights for a fitted row that has been taken out of slot `own`. The scratch slots share the
/// weight of a new cluster, which averages over its kept parameters as in Neal's algorithm 8.
fn seats(state: &mut State, own: usize) -> Vec<Block> {
    let clusters = state.partition.clusters();
    let mut weights = vec![Block([f64::NEG_INFINITY; LANES]); state.scratch() / LANES];
    for (slot, size) in state.partition.sizes().enumerate() {
        *lane_mut(&mut weights, slot) = state.prior.log_join((size - usize::from(slot == own)).max(1));
    }
    // A row that is alone leaves its own cluster as a new one.
    let (new, others) = if state.partition.size(own) == 1 { (own, clusters - 1) } else { (clusters, clusters) };
    let share = state.prior.log_open(others) - (LANES as f64 + 1.0).ln();
    *lane_mut(&mut weights, new) = share;
    weights.push(Block([share; LANES]));
    weights
}

impl Posterior<'_> {
    /// For up to `draws` evenly spaced draws, what `answer` says of each of `rows` while it is taken out.
    fn held_out(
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
                for slot in state.scratch()..state.scratch() + LANES {
                    state.factors.each(|factor| factor.open(slot, &mut rng));
                }
                for &row in rows {
                    job.check()?;
                    let slot = state.partition.label(row);
                    state.factors.each(|factor| factor.remove(slot, state.table.row(row)));
                    answer(&mut state, row, &mut rng, &mut answers);
                    state.factors.each(|factor| factor.add(slot, state.table.row(row)));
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
        self.held_out(draws, &(0..self.table.rows()).collect::<Vec<_>>(), job, |state, row, rng, answers| {
            let (prior, mut values) = (seats(state, state.partition.label(row)), state.table.row(row).to_vec());
            drawn.iter().for_each(|&column| values[column] = self.table.row(row)[column]);
            let (joint, marginal) = log_densities(&mut state.factors, &prior, &values, &[], 1, rng);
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
        self.held_out(draws, &rows, job, |state, row, rng, answers| {
            // Values that the sampler drew stay as they are.
            let (values, slot) = (state.table.row(row), state.partition.label(row));
            let values = state.factors.completed(slot, values, &crate::gaps::lacking(values, columns), rng);
            answers.extend(lacking(row).into_iter().map(|column| values[column]));
        })
    }
}
