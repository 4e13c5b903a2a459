//! Random streams, and draws that stay finite at extreme parameters.

use rand::{RngExt, SeedableRng};
use rand_distr::{Distribution, Exp1, Gamma, Poisson, StandardNormal};

/// Positive quantities are kept between `1 / HUGE` and `HUGE`, so that their squares stay finite.
pub const HUGE: f64 = 1e100;

pub type Rng = rand_pcg::Pcg64Mcg;

/// Stream number `index` of a seed. Work is split by stream, never by thread, so threads change no draw.
pub fn stream(seed: u64, index: u64) -> Rng {
    let key: u64 = Rng::seed_from_u64(seed).random();
    Rng::seed_from_u64(key.wrapping_add(index))
}

#[inline]
pub fn uniform(rng: &mut Rng) -> f64 {
    rng.random()
}

/// The log of a uniform draw.
#[inline]
pub fn ln_uniform(rng: &mut Rng) -> f64 {
    -rng.sample::<f64, _>(Exp1)
}

#[inline]
pub fn normal(rng: &mut Rng, mean: f64, variance: f64) -> f64 {
    mean + variance.sqrt() * rng.sample::<f64, _>(StandardNormal)
}

/// The log of a Gamma(shape, 1) draw. The draw itself underflows at tiny shapes.
pub fn ln_gamma_draw(rng: &mut Rng, shape: f64) -> f64 {
    if shape < 1.0 {
        return ln_gamma_draw(rng, shape + 1.0) + ln_uniform(rng) / shape;
    }
    Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| gamma.sample(rng).ln())
}

pub fn gamma(rng: &mut Rng, shape: f64, rate: f64) -> f64 {
    (ln_gamma_draw(rng, shape).exp() / rate).clamp(HUGE.recip(), HUGE)
}

pub fn inverse_gamma(rng: &mut Rng, shape: f64, scale: f64) -> f64 {
    gamma(rng, shape, scale).recip()
}

pub fn poisson(rng: &mut Rng, mean: f64) -> f64 {
    Poisson::new(mean).map_or(mean.round(), |poisson| poisson.sample(rng))
}

/// The index at which the running sum of `weights` passes `target`; the last positive weight if
/// rounding leaves the sum short.
#[inline]
pub fn locate(weights: impl IntoIterator<Item = f64>, mut target: f64) -> usize {
    let mut last = 0;
    for (index, weight) in weights.into_iter().enumerate() {
        target -= weight;
        if target < 0.0 {
            return index;
        }
        if weight > 0.0 {
            last = index;
        }
    }
    last
}

/// An index drawn in proportion to `weights`.
pub fn categorical(rng: &mut Rng, weights: &[f64]) -> usize {
    locate(weights.iter().copied(), uniform(rng) * weights.iter().sum::<f64>())
}

/// Turns log weights into probabilities, and returns the log of their sum.
pub fn normalize(weights: &mut [f64]) -> f64 {
    let largest = weights.iter().copied().fold(f64::MIN, f64::max);
    weights.iter_mut().for_each(|weight| *weight = (*weight - largest).exp());
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    largest + total.ln()
}
