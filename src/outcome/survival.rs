//! Right-censored times with a piecewise constant hazard, which is `exp(η_l)` in interval `l`.

use fearless_simd::prelude::*;
use serde::Deserialize;

use super::Question;
use super::glm::{Likelihood, MAX_ETA, Slopes};
use crate::math::random::{self, Rng};
use crate::math::vector::{self, Block, Vector};
use crate::posterior::{HazardMixture, Mixture};

#[derive(Clone, Debug, Deserialize)]
pub struct Survival {
    column: usize,
    /// The column that holds 1 for an event and 0 for a censored time.
    status: usize,
    /// Where each interval but the first begins. An event at a cut belongs to the interval that ends there.
    cuts: Vec<f64>,
    /// The time up to which means are restricted.
    horizon: f64,
}

impl Survival {
    /// Each interval's start and end.
    #[inline(always)]
    fn intervals(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        let cuts = self.cuts.iter().copied();
        [0.0].into_iter().chain(cuts.clone()).zip(cuts.chain([f64::INFINITY]))
    }
}

fn hazard(eta: f64) -> f64 {
    eta.clamp(-MAX_ETA, MAX_ETA).exp()
}

impl Likelihood for Survival {
    fn columns(&self) -> [usize; 2] {
        [self.column, self.status]
    }

    fn channels(&self) -> usize {
        self.cuts.len() + 1
    }

    #[inline(always)]
    fn evaluate<S: Simd>(
        &self,
        simd: S,
        [time, status]: [Vector<S>; 2],
        eta: &[Block],
        slopes: &mut [Slopes],
    ) -> Vector<S> {
        let zero = Vector::splat(simd, 0.0);
        let (mut total, mut pending, mut start) = (zero, status, 0.0);
        for (interval, eta) in eta.iter().enumerate() {
            let end = self.cuts.get(interval).copied().unwrap_or(f64::INFINITY);
            let (eta, event) = (eta.load(simd).min(MAX_ETA), time.simd_le(end).select(pending, zero));
            let risk = (time.min(end) - start).max(0.0) * vector::exp(simd, eta);
            if let Some(slopes) = slopes.get_mut(interval) {
                slopes.gradient.store(event - risk);
                slopes.curvature.store(risk);
            }
            total += event * eta - risk;
            (pending, start) = (pending - event, end);
            if slopes.is_empty() && time.simd_le(end).all_true() {
                break;
            }
        }
        total
    }

    /// With hazards in proportion, a row's cumulative hazard is as good as a time under a constant one.
    fn pooled(&self) -> Option<&Self> {
        static CONSTANT: Survival = Survival { column: 0, status: 0, cuts: Vec::new(), horizon: 0.0 };
        (!self.cuts.is_empty()).then_some(&CONSTANT)
    }

    /// An uncensored time.
    fn simulate(&self, eta: &[f64], row: &mut [f64], rng: &mut Rng) {
        let mut risk = -random::ln_uniform(rng);
        for ((start, end), &eta) in self.intervals().zip(eta) {
            (row[self.column], row[self.status]) = (start + risk / hazard(eta), 1.0);
            risk -= (end - start) * hazard(eta);
            if risk <= 0.0 {
                return;
            }
        }
    }

    /// The restricted mean survival time.
    fn expect(&self, eta: &[f64], values: &mut Vec<f64>) {
        let (mut mean, mut alive) = (0.0, 1.0);
        for ((start, end), &eta) in self.intervals().zip(eta) {
            let (hazard, width) = (hazard(eta), (end.min(self.horizon) - start).max(0.0));
            let dying = -alive * (-hazard * width).exp_m1();
            (mean, alive) = (mean + dying / hazard, alive - dying);
        }
        values.push(mean);
    }

    fn predictive(&self, eta: &[f64], _: &[f64], parameters: &mut Vec<f64>) {
        parameters.extend(eta.iter().map(|eta| eta.clamp(-MAX_ETA, MAX_ETA)));
    }

    /// The restricted mean and the interval or, at each of the question's times, the survival and the hazard with theirs.
    fn summarize(&self, mixture: &Mixture, question: &Question) -> Vec<f64> {
        let hazards = HazardMixture::new(mixture, self.intervals().collect());
        match &question.times {
            Some(times) => times.iter().flat_map(|&time| hazards.curves(time, question.tails())).collect(),
            None => {
                [&[hazards.restricted_mean(self.horizon)][..], &question.tails().map(|tail| hazards.quantile(tail))]
                    .concat()
            }
        }
    }
}
