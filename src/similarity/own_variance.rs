//! A continuous column that is normal with each cluster's own mean and variance, both integrated out.

use fearless_simd::prelude::*;
use serde::Deserialize;

use super::normal::Moments;
use super::{Family, Layout, NormalLaw, TermWriter, Terms};
use crate::hyper::Hyper;
use crate::math::random::{self, Rng};
use crate::math::special::{LN_2PI, Memo, ln_rising};
use crate::math::vector::{self, Vector};
use crate::table::Table;

/// `x ~ N(μ, σ²)`, `μ ~ N(mean, mean_variance_ratio σ²)` and `σ² ~ InverseGamma(shape, scale)`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnVariance {
    pub column: usize,
    pub mean: Hyper,
    pub mean_variance_ratio: Hyper,
    pub shape: Hyper,
    pub scale: Hyper,
    /// Sums are taken from here, which spares them cancellation when the values are far from zero.
    #[serde(skip)]
    origin: Option<f64>,
    #[serde(skip)]
    constants: Memo,
}

impl OwnVariance {
    /// A cluster's moments, the leverage of a value, and the posterior shape and scale of the variance.
    #[inline(always)]
    fn posterior(&self, cluster: &[f64]) -> (Moments, f64, f64, f64) {
        let moments = Moments::read(cluster, self.mean.value - self.origin.unwrap_or(0.0));
        let leverage = moments.leverage(self.mean_variance_ratio.value);
        let scale = self.scale.value + 0.5 * moments.unexplained(leverage);
        (moments, leverage, self.shape.value + 0.5 * moments.count, scale)
    }

    /// The part of the Student t's log constant that depends only on how many values predict it.
    fn constant(&self, count: f64) -> f64 {
        let ratio = self.mean_variance_ratio.value;
        ln_rising(self.shape.value + 0.5 * count, 0.5)
            - 0.5 * (LN_2PI + (1.0 + ratio / (1.0 + ratio * count)).ln())
    }
}

impl Family for OwnVariance {
    type Law = NormalLaw;

    fn column(&self) -> usize {
        self.column
    }

    fn layout(&self) -> Layout {
        Layout { statistics: Moments::SIZE, kept: 0, terms: 4 }
    }

    fn prepare(&mut self, rows: usize) {
        self.origin.get_or_insert(self.mean.value);
        self.constants = Memo::new(rows, |count| self.constant(count));
    }

    #[inline(always)]
    fn tally(&self, cluster: &mut [f64], row: &[f64], sign: f64) -> bool {
        Moments::tally(cluster, row[self.column] - self.origin.unwrap_or(0.0), sign)
    }

    fn log_marginal(&self, cluster: &[f64]) -> f64 {
        let (Moments { count, .. }, _, shape, scale) = self.posterior(cluster);
        ln_rising(self.shape.value, 0.5 * count) + self.shape.value * self.scale.value.ln()
            - shape * scale.ln()
            - 0.5 * (count * LN_2PI + (self.mean_variance_ratio.value * count).ln_1p())
    }

    #[inline(always)]
    fn write_terms(&self, cluster: &[f64], _: Option<&[f64]>, terms: &mut TermWriter) {
        let (moments, leverage, shape, scale) = self.posterior(cluster);
        let (join, stay) = moments.inflation(self.mean_variance_ratio.value);
        let (half_precision, log_width) = (0.5 / scale, 0.5 * scale.ln());
        let constant = |count| self.constants.get(count, |count| self.constant(count)) - log_width;
        terms.set_plain(0, self.mean.value + leverage * moments.sum);
        // Joining multiplies the scale by `1 + term × deviation²`, and so does leaving.
        terms.set(1, half_precision / join, -half_precision * stay);
        terms.set(2, -shape - 0.5, shape - 0.5);
        terms.set(3, constant(moments.count), constant((moments.count - 1.0).max(0.0)));
    }

    #[inline(always)]
    fn log_predictive<S: Simd>(&self, simd: S, row: &[f64], terms: Terms<S>) -> Vector<S> {
        let x = row[self.column];
        if x.is_nan() {
            return Vector::splat(simd, 0.0);
        }
        let deviation = terms.plain(0) - x;
        // Rounding can take the ratio to zero for a wild member, which must then be free to leave.
        let ratio = (deviation * deviation).mul_add(terms.get(1), 1.0).max(f64::EPSILON);
        vector::ln(ratio).mul_add(terms.get(2), terms.get(3))
    }

    fn draw_law(&self, cluster: &[f64], rng: &mut Rng) -> NormalLaw {
        let (moments, leverage, shape, scale) = self.posterior(cluster);
        let variance = random::inverse_gamma(rng, shape, scale);
        let mean = random::normal(rng, self.mean.value + leverage * moments.sum, leverage * variance);
        NormalLaw::new(self.column, mean, variance)
    }

    fn background(&self, table: &Table) -> NormalLaw {
        NormalLaw::fitted(table, self.column)
    }

    fn hyper(&mut self, index: usize) -> Option<(&'static str, &mut Hyper)> {
        match index {
            0 => Some(("mean", &mut self.mean)),
            1 => Some(("mean_variance_ratio", &mut self.mean_variance_ratio)),
            2 => Some(("shape", &mut self.shape)),
            3 => Some(("scale", &mut self.scale)),
            _ => None,
        }
    }
}
