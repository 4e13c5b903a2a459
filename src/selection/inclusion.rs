//! The probability `π` that a cluster uses a covariate, and its prior.

use serde::Deserialize;

use crate::draws::{Tape, Trace};
use crate::math::random::{self, Rng};
use crate::math::slice;
use crate::math::special::{ln_add_exp, ln_normal, ln_rising, logistic};
use crate::partition::Partition;

/// Keeps a `π` from the continuous part of its prior apart from the point masses.
const MARGIN: f64 = 1e-15;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(untagged)]
enum Prior {
    Fixed(f64),
    /// `never δ₀ + always δ₁ + (1 - never - always) Beta(a, b)`.
    Mixture {
        never: f64,
        always: f64,
        a: f64,
        b: f64,
    },
    LogitNormal {
        mean: f64,
        variance: f64,
    },
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "Prior")]
pub struct Inclusion {
    prior: Prior,
    probability: f64,
    /// `ln π` and `ln(1 - π)`.
    logs: (f64, f64),
}

impl From<Prior> for Inclusion {
    fn from(prior: Prior) -> Self {
        let mut inclusion = Self { prior, probability: 0.0, logs: (0.0, 0.0) };
        inclusion.start_near(0.5);
        inclusion
    }
}

impl Inclusion {
    pub fn fixed(probability: f64) -> Self {
        Prior::Fixed(probability).into()
    }

    /// Starts at this probability, or at the nearest one that the prior allows.
    pub fn start_near(&mut self, probability: f64) {
        self.set(match self.prior {
            Prior::Fixed(fixed) => fixed,
            Prior::Mixture { never, always, .. } if never + always >= 1.0 => {
                f64::from(never == 0.0 || (always > 0.0 && probability >= 0.5))
            }
            _ => probability.clamp(MARGIN, 1.0 - MARGIN),
        });
    }

    fn set(&mut self, probability: f64) {
        (self.probability, self.logs) = (probability, (probability.ln(), (-probability).ln_1p()));
    }

    #[inline(always)]
    pub fn probability(&self) -> f64 {
        self.probability
    }

    /// False if every cluster is sure to use the covariate, or sure not to.
    pub fn is_uncertain(&self) -> bool {
        !matches!(self.prior, Prior::Fixed(0.0 | 1.0))
    }

    /// `ln(1 - π + π B)`, where `B` is a cluster's Bayes factor for using the covariate.
    pub fn log_average(&self, log_factor: f64) -> f64 {
        ln_add_exp(self.logs.0 + log_factor, self.logs.1)
    }

    /// Whether a cluster with this Bayes factor uses the covariate.
    pub fn draw(&self, log_factor: f64, rng: &mut Rng) -> bool {
        match self.probability {
            0.0 => false,
            1.0 => true,
            _ => random::uniform(rng) < logistic(log_factor + self.logs.0 - self.logs.1),
        }
    }

    /// Draws `π`, if asked to, and then each cluster's indicator, given the clusters' log Bayes factors. Also returns the
    /// share of rows whose cluster uses the covariate.
    pub fn select(
        &mut self,
        log_factors: &[f64],
        redraw: bool,
        partition: &Partition,
        rng: &mut Rng,
    ) -> (Vec<bool>, f64) {
        if redraw {
            self.update(log_factors, rng);
        }
        let used: Vec<bool> = log_factors.iter().map(|&log_factor| self.draw(log_factor, rng)).collect();
        let rows: usize = partition.sizes().zip(&used).map(|(size, &used)| size * usize::from(used)).sum();
        (used, rows as f64 / partition.rows() as f64)
    }

    /// Draws `π` given every cluster's Bayes factor, with the indicators summed out. Drawing it given the
    /// indicators instead would leave it stuck at 0 or 1.
    fn update(&mut self, log_factors: &[f64], rng: &mut Rng) {
        let Prior::Mixture { never, always, a, b } = self.prior else {
            return self.update_given(rng, |inclusion| log_factors.iter().map(|&log| inclusion.log_average(log)).sum());
        };
        // `counts[s]` is the sum, over the ways that s clusters use the covariate, of the product of their
        // factors, divided by Π (1 + B).
        let (mut counts, mut log_norm) = (Vec::with_capacity(log_factors.len() + 1), 0.0);
        counts.push(1.0);
        for &log_factor in log_factors {
            let odds = (-log_factor.abs()).exp();
            let (low, high) = (odds / (1.0 + odds), 1.0 / (1.0 + odds));
            let (used, unused) = if log_factor > 0.0 { (high, low) } else { (low, high) };
            log_norm += log_factor.max(0.0) + odds.ln_1p();
            counts.push(0.0);
            for count in (0..counts.len()).rev() {
                counts[count] = counts[count] * unused + count.checked_sub(1).map_or(0.0, |fewer| counts[fewer] * used);
            }
        }
        let clusters = log_factors.len() as f64;
        let mut log_beta = ln_rising(b, clusters) - ln_rising(a + b, clusters);
        for (used, weight) in counts.iter_mut().enumerate() {
            *weight = weight.ln() + log_beta;
            log_beta += ((a + used as f64) / (b + (clusters - used as f64 - 1.0).max(0.0))).ln();
        }
        let between = (1.0 - never - always).max(0.0).ln() + log_norm + random::normalize(&mut counts);
        let mut parts = [never.ln(), always.ln() + log_factors.iter().sum::<f64>(), between];
        random::normalize(&mut parts);
        self.set(match random::categorical(rng, &parts) {
            2 => {
                let (used, mut shares) = (random::categorical(rng, &counts) as f64, Vec::new());
                random::redraw_dirichlet(rng, &mut shares, [a + used, b + (clusters - used)].into_iter());
                shares[0].clamp(MARGIN, 1.0 - MARGIN)
            }
            end => end as f64,
        });
    }

    /// Updates `π` under any likelihood, by slice sampling on a unit interval whose ends stand for the point masses.
    pub fn update_given(&mut self, rng: &mut Rng, mut log_likelihood: impl FnMut(&Self) -> f64) {
        let (never, always) = match self.prior {
            Prior::Fixed(_) => return,
            Prior::Mixture { never, always, .. } => (never, always),
            Prior::LogitNormal { .. } => (0.0, 0.0),
        };
        let (between, prior) = (1.0 - never - always, self.prior);
        let position = match self.probability {
            0.0 => never * random::uniform(rng),
            1.0 => 1.0 - always * random::uniform(rng),
            probability => never + between * probability,
        };
        let mut log_density = |inclusion: &mut Self, position: f64| {
            if position < never || (always > 0.0 && position >= 1.0 - always) {
                inclusion.set(f64::from(position >= never));
                return log_likelihood(inclusion);
            }
            inclusion.set(((position - never) / between).clamp(MARGIN, 1.0 - MARGIN));
            let (on, off) = inclusion.logs;
            log_likelihood(inclusion)
                + match prior {
                    Prior::Mixture { a, b, .. } => (a - 1.0) * on + (b - 1.0) * off + ln_rising(a, b) - libm::lgamma(b),
                    Prior::LogitNormal { mean, variance } => ln_normal(on - off, mean, variance) - on - off,
                    Prior::Fixed(_) => 0.0,
                }
        };
        let level = log_density(self, position) + random::ln_uniform(rng);
        let position = slice::shrink(rng, position, (0.0, 1.0), level, |position| log_density(self, position));
        log_density(self, position);
    }

    pub fn exchange(&mut self, trace: Trace, tape: &mut Tape) {
        if !matches!(self.prior, Prior::Fixed(_)) {
            let mut probability = self.probability;
            tape.trace(trace, &mut probability);
            self.set(probability);
        }
    }
}
