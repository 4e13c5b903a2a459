//! Proposals for coefficients that are tailored to some rows: a Student t at the posterior mode.
//!
//! The search for the mode always starts at the prior mean, so a proposal depends on the rows alone. Its
//! tails are heavier than the posterior's, so a chain that starts far out comes in at once.

use super::likelihood::Likelihood;
use super::problem::{Problem, Unknowns};
use crate::math::ldl::Ldl;
use crate::math::random::{self, Rng};
use crate::math::special::ln_rising;
use crate::math::vector::Block;

/// Newton's method stops once a step promises less than this gain in log density.
const TOLERANCE: f64 = 0.3;
const MAX_PASSES: usize = 60;

pub struct Laplace {
    pub mode: Vec<f64>,
    curvature: Ldl,
    /// Roughly the log of the likelihood's integral over the prior.
    pub log_evidence: f64,
}

impl Laplace {
    /// Enough degrees of freedom to be close to normal in any dimension.
    fn freedom(&self) -> f64 {
        12.0 + 4.0 * self.mode.len() as f64
    }

    pub fn draw(&self, rng: &mut Rng) -> Vec<f64> {
        let spread = random::inverse_gamma(rng, 0.5 * self.freedom(), 0.5 * self.freedom()).sqrt();
        self.mode.iter().zip(self.curvature.noise(rng)).map(|(mode, noise)| mode + spread * noise).collect()
    }

    pub fn log_density(&self, values: &[f64]) -> f64 {
        let (freedom, size) = (self.freedom(), self.mode.len() as f64);
        let deviations: Vec<f64> = values.iter().zip(&self.mode).map(|(value, mode)| value - mode).collect();
        ln_rising(0.5 * freedom, 0.5 * size)
            + 0.5 * (self.curvature.log_determinant() - size * (freedom * std::f64::consts::PI).ln())
            - 0.5 * (freedom + size) * (self.curvature.quadratic(&deviations) / freedom).ln_1p()
    }
}

impl<L: Likelihood> Problem<'_, L> {
    /// The log of `prior × likelihood / proposal`.
    pub fn log_weight(&self, unknowns: &Unknowns, laplace: &Laplace, values: &[f64]) -> f64 {
        unknowns.log_prior(values) + self.log_likelihood(unknowns, values) - laplace.log_density(values)
    }

    pub fn laplace(&self, unknowns: &Unknowns) -> Laplace {
        laplace(&[(self, unknowns)])
    }
}

/// For coefficients that one or more problems share.
pub fn laplace<L: Likelihood>(parts: &[(&Problem<L>, &Unknowns)]) -> Laplace {
    let (prior, size) = (parts[0].1, parts[0].1.terms.len());
    let mut values: Vec<f64> = prior.slabs.iter().map(|slab| slab.0).collect();
    let (mut step, mut best, mut curvature) = (vec![0.0; size], f64::NEG_INFINITY, Ldl::default());
    let (mut sums, mut cross, mut gain) = (vec![Block::default(); size * (size + 3) / 2], Vec::new(), 0.0);
    for pass in 0..MAX_PASSES {
        sums.fill(Block::default());
        let likelihood: f64 =
            parts.iter().map(|(problem, unknowns)| problem.derive(unknowns, &values, &mut sums)).sum();
        let reached = likelihood + prior.log_prior(&values);
        if pass > 0 && (reached.is_nan() || reached < best) {
            step.iter_mut().for_each(|step| *step *= 0.25);
            values.iter_mut().zip(&step).for_each(|(value, step)| *value -= 3.0 * step);
            continue;
        }
        let total = |block: &Block| Some(block.0.iter().sum::<f64>()).filter(|sum| sum.is_finite()).unwrap_or(0.0);
        curvature.truncate(0);
        for (index, &(mean, precision)) in prior.slabs.iter().enumerate() {
            cross.clear();
            cross.extend(sums[size + index * (index + 1) / 2..][..=index].iter().map(total));
            let (diagonal, slope) =
                (cross[index] + precision, total(&sums[index]) + precision * (mean - values[index]));
            curvature.push(&mut cross, diagonal, slope, precision);
        }
        gain = 0.5 * curvature.pivots().iter().map(|pivot| pivot.precision * pivot.centre.powi(2)).sum::<f64>();
        (best, step) = (reached, curvature.mean());
        values.iter_mut().zip(&step).for_each(|(value, step)| *value += step);
        if gain < TOLERANCE {
            break;
        }
    }
    let volume = 0.5 * (size as f64 * crate::math::special::LN_2PI - curvature.log_determinant());
    Laplace { mode: values, log_evidence: best + gain.min(TOLERANCE) + volume, curvature }
}
