//! What a fit says about new rows.

use super::{Posterior, Visit};
use crate::error::Result;
use crate::math::random;
use crate::math::vector::{self, lane, lane_mut};
use crate::runtime::Job;
use crate::table::{Rows, Table};

/// Clusters with less than this share of a draw's largest weight change no mean or quantile.
const NEGLIGIBLE: f64 = 1e-10;

impl Posterior<'_> {
    /// For each new row, the outcome's summary of its predictive distribution.
    pub fn predict(&self, new: &Table, coverage: f64, job: &Job) -> Result<Vec<Vec<f64>>> {
        let collect = |visit: &mut Visit| {
            let (log_scale, _) = vector::exp_relative(&mut visit.weights);
            for slot in 0..visit.slots {
                let weight = lane(&visit.weights, slot);
                if weight > NEGLIGIBLE {
                    visit.complete(slot);
                    if let Some(outcome) = &mut visit.factors.outcome {
                        outcome.predictive(slot, &visit.row, visit.mixture.push(weight));
                    }
                }
            }
            log_scale
        };
        self.for_new_rows(new, job, collect, |outcome, mixture| outcome.summarize(mixture, coverage))
    }

    /// For each new row, the log density of its response given its covariates.
    pub fn log_predictive(&self, new: &Table, job: &Job) -> Result<Vec<f64>> {
        let collect = |visit: &mut Visit| {
            let mut joint = visit.weights.clone();
            if visit.lacking.is_empty() {
                visit.factors.outcome.iter_mut().for_each(|outcome| outcome.score(&visit.row, None, 0, &mut joint));
            } else {
                for slot in 0..visit.slots {
                    visit.complete(slot);
                    *lane_mut(&mut joint, slot) += visit.factors.log_outcome(slot, &visit.row);
                }
            }
            let marginal = vector::ln_sum_exp(&mut visit.weights);
            visit.mixture.push(1.0).push(vector::ln_sum_exp(&mut joint) - marginal);
            marginal
        };
        self.for_new_rows(new, job, collect, |_, mixture| {
            let mut terms: Vec<f64> = mixture.components().map(|(weight, log)| weight.ln() + log[0]).collect();
            random::normalize(&mut terms)
        })
    }

    /// For each new row and each draw, the draw's weight and then the outcome's description of the
    /// cluster that the row joins in it.
    pub fn describe_at(&self, new: &Table, job: &Job) -> Result<Vec<Vec<f64>>> {
        let collect = |visit: &mut Visit| {
            let (log_scale, total) = vector::exp_relative(&mut visit.weights);
            let slot = vector::locate(&visit.weights, random::uniform(&mut visit.rng) * total).min(visit.slots - 1);
            let values = visit.mixture.push(total);
            if let Some(outcome) = &mut visit.factors.outcome {
                outcome.describe(slot, Rows::NONE, &mut visit.rng, &mut |_, value| values.push(value));
            }
            log_scale
        };
        self.for_new_rows(new, job, collect, |_, mixture| {
            mixture
                .components()
                .flat_map(|(weight, values)| [weight].into_iter().chain(values.iter().copied()))
                .collect()
        })
    }
}
