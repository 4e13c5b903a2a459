//! Univariate slice sampling (Neal, 2003), which needs no tuning.

use super::random::{Rng, ln_uniform, uniform};

/// Intervals grow by at most this many widths.
const MAX_STEPS: f64 = 32.0;

/// One update of `x` on the real line, by stepping out and shrinking.
pub fn step(rng: &mut Rng, x: f64, width: f64, mut log_density: impl FnMut(f64) -> f64) -> f64 {
    let level = log_density(x) + ln_uniform(rng);
    let mut low = x - width * uniform(rng);
    let mut high = low + width;
    let mut left = (MAX_STEPS * uniform(rng)).floor();
    let mut right = MAX_STEPS - 1.0 - left;
    while left > 0.0 && log_density(low) > level {
        low -= width;
        left -= 1.0;
    }
    while right > 0.0 && log_density(high) > level {
        high += width;
        right -= 1.0;
    }
    shrink(rng, x, (low, high), level, log_density)
}

/// Draws from the points of an interval around `x` whose log density is above `level`.
pub fn shrink(
    rng: &mut Rng,
    x: f64,
    (mut low, mut high): (f64, f64),
    level: f64,
    mut log_density: impl FnMut(f64) -> f64,
) -> f64 {
    // The interval has collapsed onto `x` long before the loop ends.
    for _ in 0..200 {
        let candidate = low + (high - low) * uniform(rng);
        if log_density(candidate) > level {
            return candidate;
        }
        *(if candidate < x { &mut low } else { &mut high }) = candidate;
    }
    x
}
