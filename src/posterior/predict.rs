//! What a fit says about new rows.

use super::new_rows::log_densities;
use super::{Posterior, Visit};
use crate::error::Result;
use crate::math::random;
use crate::math::vector;
use crate::outcome::Question;
use crate::runtime::Job;
use crate::table::{Rows, Table};

/// Clusters with less than this share of a draw's largest weight change no mean or quantile.
const NEGLIGIBLE: f64 = 1e-7;

impl Posterior<'_> {
    /// For each new row, the outcome's summary of its predictive distribution.
    pub fn predict(&self, new: &Table, question: &Question, job: &Job) -> Result<Vec<Vec<f64>>> {
        let collect = |visit: &mut Visit| {
            let (weights, log_scale, _) = visit.weights();
            for (slot, weight) in
                weights.iter().flat_map(|block| block.0).enumerate().filter(|&(_, weight)| weight > NEGLIGIBLE)
            {
                let row = visit.state.completed(slot, visit.row, visit.lacking, &mut visit.rng);
                if let Some(outcome) = &mut visit.state.factors.outcome {
                    outcome.predictive(slot, &row, &mut visit.rng, visit.mixture.push(weight));
                }
            }
            log_scale
        };
        self.for_new_rows(new, job, collect, |factors, _, mixture| {
            factors.outcome.iter().flat_map(|outcome| outcome.summarize(mixture, question)).collect()
        })
    }

    /// For each new row, the log density of its response given its covariates.
    pub fn log_predictive(&self, new: &Table, job: &Job) -> Result<Vec<f64>> {
        let collect = |visit: &mut Visit| {
            let (joint, marginal) =
                log_densities(visit.state, visit.prior, visit.row, None, visit.lacking, 1, &mut visit.rng);
            visit.mixture.push(1.0).extend([joint, marginal]);
            0.0
        };
        self.for_new_rows(new, job, collect, |factors, row, mixture| {
            let total = |index: usize| {
                random::normalize(&mut mixture.components().map(|(_, logs)| logs[index]).collect::<Vec<_>>())
            };
            total(0) - total(1) + factors.outcome.as_ref().map_or(0.0, |outcome| outcome.log_constant(new.row(row)))
        })
    }

    /// For each new row, `draws` simulations of these columns, one simulation after another.
    pub fn simulate(
        &self,
        new: &Table,
        columns: &[usize],
        draws: usize,
        seed: u64,
        job: &Job,
    ) -> Result<Vec<Vec<f64>>> {
        columns.iter().try_for_each(|&column| new.check(column, |_| true))?;
        let (kept, repeats) = (self.draws.len(), draws.div_ceil(self.draws.len()));
        let collect = |visit: &mut Visit| {
            let (weights, log_scale, total) = visit.weights();
            let rng = &mut random::stream(seed, (visit.index * (kept + 1) + visit.draw) as u64);
            for _ in 0..repeats {
                let slot = vector::locate(&weights, random::uniform(rng) * total);
                let row = visit.state.completed(slot, visit.row, &[visit.lacking, columns].concat(), rng);
                visit.mixture.push(total).extend(columns.iter().map(|&column| row[column]));
            }
            log_scale
        };
        // Systematic resampling, which keeps the posterior draws' order, so that simulation `s` of every row comes
        // from about the same draw.
        self.for_new_rows(new, job, collect, |_, row, mixture| {
            let mut owed = random::uniform(&mut random::stream(seed, (row * (kept + 1) + kept) as u64));
            let copies = mixture.components().flat_map(|(weight, values)| {
                owed = owed.fract() + weight * draws as f64;
                std::iter::repeat_n(values, owed as usize)
            });
            copies
                .chain(mixture.components().map(|(_, values)| values).cycle())
                .take(draws)
                .flatten()
                .copied()
                .collect()
        })
    }

    /// For each new row and each draw, the draw's weight and then the outcome's description of the
    /// cluster that the row joins in it.
    pub fn describe_at(&self, new: &Table, job: &Job) -> Result<Vec<Vec<f64>>> {
        let collect = |visit: &mut Visit| {
            let (weights, log_scale, total) = visit.weights();
            let slot = vector::locate(&weights, random::uniform(&mut visit.rng) * total);
            let row = visit.state.completed(slot, visit.row, visit.lacking, &mut visit.rng);
            let values = visit.mixture.push(total);
            if let Some(outcome) = &mut visit.state.factors.outcome {
                outcome.describe(slot, Rows::one(&row), &mut visit.rng, &mut |_, value| values.push(value));
            }
            log_scale
        };
        self.for_new_rows(new, job, collect, |_, _, mixture| {
            mixture
                .components()
                .flat_map(|(weight, values)| [weight].into_iter().chain(values.iter().copied()))
                .collect()
        })
    }
}
