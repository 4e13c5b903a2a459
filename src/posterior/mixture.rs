//! A new row's weighted components, collected over draws.

use std::ops::Range;

/// Components of equal width. Each draw's weights are relative to a scale of its own until
/// [`Mixture::gather`] puts them on one.
#[derive(Default)]
pub struct Mixture {
    weights: Vec<f64>,
    parameters: Vec<f64>,
    /// For each draw, where its components end and the log of its scale.
    draws: Vec<(usize, f64)>,
}

impl Mixture {
    /// Starts a component, whose parameters must be appended to the returned list.
    #[inline]
    pub(super) fn push(&mut self, weight: f64) -> &mut Vec<f64> {
        self.weights.push(weight);
        &mut self.parameters
    }

    #[inline]
    pub(super) fn end_draw(&mut self, log_scale: f64) {
        self.draws.push((self.weights.len(), log_scale));
    }

    fn spans(&self) -> impl Iterator<Item = (Range<usize>, f64)> {
        self.draws.iter().scan(0, |start, &(end, log_scale)| Some((std::mem::replace(start, end)..end, log_scale)))
    }

    /// Joins runs of draws into a mixture whose weights sum to one. Normalising over all draws at once,
    /// and not within each, is what conditions on the new row's covariates.
    pub(super) fn gather<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let largest = parts.clone().flat_map(Self::spans).map(|(_, log_scale)| log_scale).fold(f64::MIN, f64::max);
        let mut whole = Self::default();
        for part in parts {
            whole.parameters.extend_from_slice(&part.parameters);
            for (span, log_scale) in part.spans() {
                let scale = (log_scale - largest).exp();
                whole.weights.extend(part.weights[span].iter().map(|weight| weight * scale));
                whole.end_draw(0.0);
            }
        }
        let inverse = whole.weights.iter().sum::<f64>().recip();
        whole.weights.iter_mut().for_each(|weight| *weight *= inverse);
        whole
    }

    /// Each draw's components, and their total weight.
    pub fn draws(&self) -> impl Iterator<Item = (Range<usize>, f64)> {
        self.spans().map(|(span, _)| (span.clone(), self.weights[span].iter().sum()))
    }

    /// The mean of each parameter.
    pub fn mean(&self) -> Vec<f64> {
        let mut means = vec![0.0; self.parameters.len() / self.weights.len().max(1)];
        for (weight, values) in self.components() {
            means.iter_mut().zip(values).for_each(|(mean, value)| *mean += weight * value);
        }
        means
    }

    /// Each component's weight and parameters.
    pub fn components(&self) -> impl ExactSizeIterator<Item = (f64, &[f64])> + Clone {
        let width = self.parameters.len() / self.weights.len().max(1);
        self.weights.iter().copied().zip(self.parameters.chunks_exact(width.max(1)))
    }
}
