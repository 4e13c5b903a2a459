//! Liu's (1996) Metropolised Gibbs step, which leaves the current slot more often than a Gibbs draw does.
//!
//! A row moves to slot `j` with probability `w_j / (total - min(w_own, w_j))`. It is proposed with the
//! upper bound `w_j / max(w_own, others)`, which settles most rows without finding any `j`. The weights
//! are rough, as exponentials are dear; the few rows that get a proposal pay for the exact correction.

use std::f64::consts::LOG2_E;

use fearless_simd::prelude::*;

use crate::math::random::{self, Rng};
use crate::math::vector::{ROUNDER, Vector};

/// Scales the bound. Holding back a few moves keeps a chain from cycling when two slots are exactly as likely.
pub const RELUCTANCE: f64 = 1.02;

/// [`rough_exp`] is between 1 and 1.0615 times `exp`, so no correction is smaller than this.
const LEAST_CORRECTION: f64 = 0.94;

/// For `x ≤ 0`, the straight line between the powers of two around `exp(x)`; zero below -709.
#[inline(always)]
pub fn rough_exp<S: Simd>(x: Vector<S>) -> Vector<S> {
    const STEPS: f64 = (1 << 20) as f64;
    let fixed_point = x.mul_add(LOG2_E * STEPS, ROUNDER + 1023.0 * STEPS).max(ROUNDER);
    Vector::from_bits(fixed_point.to_bits() << 32)
}

/// Whether to take a proposed move, given the rough weights of the row's own slot, of all others and of
/// the proposed one, and the exact log ratio of the last to the first.
#[inline(always)]
pub fn accepts([staying, others, proposed]: [f64; 3], log_ratio: f64, rng: &mut Rng) -> bool {
    let (bound, total) = (others.max(staying), others + staying - staying.min(proposed));
    let draw = random::uniform(rng) * total;
    draw < bound && (draw < bound * LEAST_CORRECTION || draw * proposed < bound * staying * log_ratio.exp())
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn rough_weights_stay_within_the_least_correction() {
        let rough = |x: f64| dispatch!(Level::new(), simd => rough_exp(Vector::splat(simd, x))[0]);
        for x in (0..70_000).map(|step| f64::from(step) * -0.01) {
            assert!((0.9999..0.9999 / LEAST_CORRECTION).contains(&(rough(x) / x.exp())), "x = {x}");
        }
        assert_eq!([rough(-710.0), rough(-1e300), rough(f64::NEG_INFINITY)], [0.0; 3]);
    }
}
