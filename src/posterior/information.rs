//! The conditional mutual information `I(y; x_d | the other covariates)` (Kunihama and Dunson, 2016).
//!
//! Within a draw it is the mean of `ln p(y | x) - ln p(y | x without d)` over rows simulated from that draw.

use rand::RngExt;
use rayon::prelude::*;

use super::Posterior;
use super::new_rows::log_densities;
use crate::error::{Result, ensure};
use crate::gaps;
use crate::math::random;
use crate::math::vector;
use crate::runtime::Job;
use crate::state::State;

const DRAWS: usize = 200;
const SIMULATED_ROWS: usize = 400;
/// A predictor that is left out is integrated over with this many values in each cluster.
const COMPLETIONS: usize = 16;

impl Posterior<'_> {
    /// For some evenly spaced draws, the information in nats of each set of columns. The model must be of the
    /// `responses` and those columns together.
    pub fn information(&self, responses: &[usize], covariates: &[Vec<usize>], job: &Job) -> Result<Vec<Vec<f64>>> {
        let modelled: Vec<usize> = covariates.iter().flatten().chain(responses).copied().collect();
        ensure(modelled.iter().all(|&column| column < self.table.width()), "the table lacks a column")?;
        let draws = self.draws.par_iter().enumerate().step_by(self.draws.len().div_ceil(DRAWS));
        let estimates = draws.map(|(index, &draw)| {
            let (mut state, mut rng) = (State::new(self.model, self.table)?, random::stream(self.seed, index as u64));
            state.restore(draw)?;
            ensure(
                state.prior.inputs().is_empty(),
                "Mutual information needs a model of the covariates, and this partition prior conditions on them.",
            )?;
            let inputs = state.factors.inputs();
            let mut means = vec![0.0; covariates.len()];
            let mut weights = state.seats(&vec![f64::NAN; state.factors.width], None, &mut rng);
            let (_, total) = vector::exp_relative(&mut weights);
            for _ in 0..SIMULATED_ROWS {
                job.check()?;
                // Columns that are not modelled, such as an exposure, come from a fitted row.
                let mut row = self.table.row(rng.random_range(0..self.table.rows())).to_vec();
                row.resize(state.factors.width, f64::NAN);
                modelled.iter().for_each(|&column| row[column] = f64::NAN);
                let slot = vector::locate(&weights, random::uniform(&mut rng) * total);
                modelled.iter().for_each(|&column| state.simulate(slot, None, &mut row, column, &mut rng));
                row[self.table.width()..].fill(f64::NAN);
                state.factors.prepare(&mut row);
                let mut log_conditional = |row: &[f64]| {
                    let (lacking, prior) = (gaps::lacking(row, &inputs), state.seats(row, None, &mut rng));
                    let (joint, marginal) =
                        log_densities(&mut state, &prior, row, None, &lacking, COMPLETIONS, &mut rng);
                    joint - marginal
                };
                let full = log_conditional(&row);
                for (columns, mean) in covariates.iter().zip(&mut means) {
                    let mut reduced = row.clone();
                    columns.iter().for_each(|&column| reduced[column] = f64::NAN);
                    *mean += (full - log_conditional(&reduced)) / SIMULATED_ROWS as f64;
                }
            }
            // Simulation error can take an estimate below zero, where no information is.
            Ok(means.into_iter().map(|mean| mean.max(0.0)).collect())
        });
        estimates.collect()
    }
}
