//! Scalar special functions and log densities.

use std::f64::consts::FRAC_1_SQRT_2;

pub use libm::lgamma as ln_gamma;

pub const LN_2PI: f64 = 1.837_877_066_409_345_3;

/// `ln Γ(a + m) - ln Γ(a)`, without the cancellation that this difference has for large `a`.
pub fn ln_rising(a: f64, m: f64) -> f64 {
    if m == 0.0 {
        return 0.0;
    }
    if a < 30.0 {
        return ln_gamma(a + m) - ln_gamma(a);
    }
    let stirling = |z: f64| {
        let r = z.recip();
        r * (1.0 / 12.0 - r * r * (1.0 / 360.0 - r * r / 1260.0))
    };
    (a - 0.5) * (m / a).ln_1p() + m * ((a + m).ln() - 1.0) + stirling(a + m) - stirling(a)
}

pub fn ln_add_exp(a: f64, b: f64) -> f64 {
    let (low, high) = if a < b { (a, b) } else { (b, a) };
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

pub fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// The standard normal probability of an interval, taken in the lower tail to keep its digits.
pub fn normal_between(low: f64, high: f64) -> f64 {
    if low + high > 0.0 { normal_cdf(-low) - normal_cdf(-high) } else { normal_cdf(high) - normal_cdf(low) }
}

pub fn ln_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * (LN_2PI + variance.ln() + (x - mean).powi(2) / variance)
}

pub fn ln_inverse_gamma(x: f64, shape: f64, scale: f64) -> f64 {
    shape * scale.ln() - ln_gamma(shape) - (shape + 1.0) * x.ln() - scale / x
}

/// A function of a count, tabulated for the counts below some size.
#[derive(Clone, Debug, Default)]
pub struct Memo<T = f64>(Vec<T>);

impl<T: Copy> Memo<T> {
    pub fn new(size: usize, function: impl Fn(f64) -> T) -> Self {
        Self((0..size).map(|count| function(count as f64)).collect())
    }

    /// `function` must be the one that was tabulated.
    #[inline(always)]
    pub fn get(&self, count: f64, function: impl Fn(f64) -> T) -> T {
        self.0.get(index(count)).copied().unwrap_or_else(|| function(count))
    }
}

/// A whole number below 2^32 as an index. Adding 2^52 leaves it in the low bits, far sooner than a cast does.
#[inline(always)]
pub fn index(whole: f64) -> usize {
    (whole + (1u64 << 52) as f64).to_bits() as u32 as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rising_factorial_is_a_product() {
        for a in [1e-3, 0.5, 29.9, 30.0, 1e3, 1e15] {
            let product: f64 = (0..40).map(|i| (a + f64::from(i)).ln()).sum();
            assert!((ln_rising(a, 40.0) - product).abs() < 1e-10, "a = {a}");
        }
    }
}
