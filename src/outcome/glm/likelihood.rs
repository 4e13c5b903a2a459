//! What a response must provide to be an outcome with predictors, confounders and spike and slab.

use fearless_simd::Simd;

use crate::error::Result;
use crate::math::random::Rng;
use crate::math::vector::{Block, Vector};
use crate::outcome::Question;
use crate::posterior::Mixture;
use crate::table::Table;

/// Linear predictors are capped here before they are exponentiated.
pub const MAX_ETA: f64 = 200.0;

/// The derivatives of a log likelihood in one channel. Minus its Hessian is
/// `diag(curvature) + COUPLING × coupling couplingᵀ`.
#[derive(Clone, Copy, Default)]
pub struct Slopes {
    pub gradient: Block,
    pub curvature: Block,
    pub coupling: Block,
}

/// A log-concave likelihood of one or more linear predictors, called channels.
pub trait Likelihood: Clone + Send + Sync + 'static {
    /// See [`Slopes`].
    const COUPLING: f64 = 0.0;

    /// The name of the trace of a constant that all clusters share in one channel.
    const BASELINE: &'static str = "baseline";

    /// Whether a covariate bears on each channel in a way of its own, and not on all alike.
    const HAS_SEPARATE_CHANNELS: bool = false;

    /// The columns of the response and of what goes with it, such as its exposure. They may be the same.
    fn columns(&self) -> [usize; 2];

    fn channels(&self) -> usize {
        1
    }

    fn check(&self, table: &Table) -> Result<()> {
        self.columns().into_iter().try_for_each(|column| table.check(column, |value| value >= 0.0))
    }

    /// The log likelihood in eight lanes, from the values in the two columns and a block for each channel.
    /// It also fills `slopes`, unless that is empty.
    fn evaluate<S: Simd>(&self, simd: S, response: [Vector<S>; 2], eta: &[Block], slopes: &mut [Slopes]) -> Vector<S>;

    /// A likelihood of one channel that does as well for terms that enter all channels, once each row's first response
    /// is replaced by its total curvature. It spares those terms a pass over the channels.
    fn pooled(&self) -> Option<&Self> {
        None
    }

    /// The part of the log density that [`Likelihood::evaluate`] leaves out, as it depends on the row alone.
    fn log_constant(&self, _row: &[f64]) -> f64 {
        0.0
    }

    /// Whether these linear predictors make a distribution. Without responses, nothing else would see to that.
    fn admits(&self, _eta: &[f64]) -> bool {
        true
    }

    /// Draws a row's response.
    fn simulate(&self, eta: &[f64], row: &mut [f64], rng: &mut Rng);

    /// Appends the numbers that describe a row's response in a cluster.
    fn expect(&self, eta: &[f64], values: &mut Vec<f64>);

    /// Appends the parameters of a new row's distribution in a cluster.
    fn predictive(&self, eta: &[f64], _row: &[f64], parameters: &mut Vec<f64>) {
        self.expect(eta, parameters);
    }

    fn summarize(&self, mixture: &Mixture, _question: &Question) -> Vec<f64> {
        mixture.mean()
    }
}
