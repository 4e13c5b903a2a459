//! A normal response with a mean for each cluster: the normal similarity, applied to the response.

use super::Outcome;
use crate::posterior::{Mixture, NormalMixture};
use crate::similarity::{Columns, Normal};

impl Outcome for Columns<Normal> {
    fn predictive(&mut self, slot: usize, _: &[f64], parameters: &mut Vec<f64>) {
        let (family, cluster) = self.first(slot);
        parameters.extend(<[f64; 2]>::from(family.predictive(cluster)));
    }

    fn summarize(&self, mixture: &Mixture, coverage: f64) -> Vec<f64> {
        summarize(mixture, coverage)
    }
}

/// The mean and interval of a mixture whose parameters are means and variances.
pub fn summarize(mixture: &Mixture, coverage: f64) -> Vec<f64> {
    NormalMixture::new(mixture.components().map(|(weight, law)| (weight, law[0], law[1]))).report(coverage)
}
