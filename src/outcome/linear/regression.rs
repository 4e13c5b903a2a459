//! One cluster's linear regression with its coefficients integrated out, a term at a time.
//!
//! Including a term multiplies the marginal likelihood by a Bayes factor that takes one pass over the
//! cluster's rows for each term already in, so the cost depends on the included terms alone.

use std::ops::Range;

use crate::math::ldl::Ldl;
use crate::math::special::LN_2PI;
use crate::math::vector::dot;
use crate::outcome::design::{Design, Term};

/// This many rows stay in the first-level cache while several columns are read from them.
const CACHED_ROWS: usize = 64;

/// The posterior of the included terms' coefficients, given the noise variance.
#[derive(Clone, Default)]
pub struct Coefficients {
    pub terms: Vec<usize>,
    pub posterior: Ldl,
}

/// A row with a response, less what its cluster does not explain, and the root of its weight.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub row: &'a [f64],
    pub target: f64,
    pub root: f64,
}

fn weighted(observations: &[Observation], term: Term) -> impl Iterator<Item = f64> {
    observations.iter().map(move |observation| term.value(observation.row) * observation.root)
}

/// A cluster's weighted rows by column, from which [`Coefficients`] can gain and lose terms.
pub struct Regression<'a> {
    observations: Vec<Observation<'a>>,
    target: Vec<f64>,
    /// The included terms' columns, one after another.
    columns: Vec<f64>,
    pub variance: f64,
    pub fit: Coefficients,
    scratch: Vec<f64>,
}

impl<'a> Regression<'a> {
    /// Starts with no terms.
    pub fn new(observations: impl Iterator<Item = Observation<'a>>, variance: f64) -> Self {
        let mut all = Vec::with_capacity(observations.size_hint().1.unwrap_or(0));
        all.extend(observations);
        let target = all.iter().map(|observation| observation.target * observation.root).collect();
        Self {
            observations: all,
            target,
            columns: Vec::new(),
            variance,
            fit: Coefficients::default(),
            scratch: Vec::new(),
        }
    }

    pub fn count(&self) -> f64 {
        self.target.len() as f64
    }

    fn column(&self, position: usize) -> &[f64] {
        &self.columns[position * self.target.len()..][..self.target.len()]
    }

    /// These terms' weighted columns, in one pass over the rows.
    pub fn gather_terms(&self, design: &Design, terms: &[usize]) -> Vec<Vec<f64>> {
        let mut columns: Vec<Vec<f64>> = terms.iter().map(|_| Vec::with_capacity(self.target.len())).collect();
        for observations in self.observations.chunks(CACHED_ROWS) {
            for (column, &term) in columns.iter_mut().zip(terms) {
                column.extend(weighted(observations, design.terms[term]));
            }
        }
        columns
    }

    /// The log likelihood with no terms, apart from the weights' own constant.
    pub fn log_null(&self) -> f64 {
        -0.5 * (self.count() * (LN_2PI + self.variance.ln()) + dot(&self.target, &self.target) / self.variance)
    }

    /// Brings the gathered column at `position` into the posterior, and returns its log Bayes factor.
    fn absorb(&mut self, design: &Design, position: usize) -> f64 {
        let ((mean, precision), noise) = (design.slab(self.fit.terms[position]), self.variance.recip());
        let mut cross = std::mem::take(&mut self.scratch);
        cross.clear();
        let column = self.column(position);
        cross.extend((0..position).map(|other| noise * dot(self.column(other), column)));
        let (diagonal, right) =
            (noise * dot(column, column) + precision, noise * dot(column, &self.target) + precision * mean);
        let pivot = self.fit.posterior.push(&mut cross, diagonal, right, precision);
        self.scratch = cross;
        0.5 * ((precision / pivot.precision).ln() + pivot.precision * pivot.centre.powi(2) - precision * mean * mean)
    }

    /// Includes terms, and returns their log Bayes factor.
    pub fn include(&mut self, design: &Design, terms: impl IntoIterator<Item = usize>) -> f64 {
        let include = |term: usize| {
            self.columns.extend(weighted(&self.observations, design.terms[term]));
            self.include_last(design, term)
        };
        terms.into_iter().map(include).sum()
    }

    /// The same, for terms with their columns from [`Regression::gather_terms`].
    pub fn include_gathered(&mut self, design: &Design, terms: impl Iterator<Item = (usize, Vec<f64>)>) -> f64 {
        let include = |(term, column)| {
            self.columns.extend(column);
            self.include_last(design, term)
        };
        terms.map(include).sum()
    }

    fn include_last(&mut self, design: &Design, term: usize) -> f64 {
        self.fit.terms.push(term);
        self.absorb(design, self.fit.terms.len() - 1)
    }

    /// Undoes the inclusion of the last `count` terms.
    pub fn retract(&mut self, count: usize) {
        let size = self.fit.terms.len() - count;
        self.fit.terms.truncate(size);
        self.fit.posterior.truncate(size);
        self.columns.truncate(size * self.target.len());
    }

    /// Takes out these terms, if they are included.
    pub fn exclude(&mut self, terms: Range<usize>) {
        while let Some(position) = self.fit.terms.iter().rposition(|term| terms.contains(term)) {
            self.fit.terms.remove(position);
            self.fit.posterior.remove(position);
            self.columns.drain(position * self.target.len()..(position + 1) * self.target.len());
        }
    }

    /// Recomputes the posterior at another variance, and returns the log marginal likelihood.
    pub fn refit(&mut self, design: &Design, variance: f64) -> f64 {
        self.variance = variance;
        self.fit.posterior.truncate(0);
        self.log_null() + (0..self.fit.terms.len()).map(|position| self.absorb(design, position)).sum::<f64>()
    }

    /// Takes a weighted column times a coefficient off the target. [`Regression::refit`] must follow.
    pub fn shift(&mut self, column: &[f64], coefficient: f64) {
        self.target.iter_mut().zip(column).for_each(|(target, value)| *target -= coefficient * value);
    }

    /// The weighted residuals at these coefficients.
    pub fn residuals(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut residuals = self.target.clone();
        for (position, coefficient) in coefficients.iter().enumerate() {
            residuals
                .iter_mut()
                .zip(self.column(position))
                .for_each(|(residual, value)| *residual -= coefficient * value);
        }
        residuals
    }

    /// Roughly the degrees of freedom that the fit leaves, and its residual sum of squares.
    pub fn unexplained(&self) -> (f64, f64) {
        let residuals = self.residuals(&self.fit.posterior.mean());
        let used: f64 = self.fit.posterior.pivots().iter().map(|pivot| 1.0 - pivot.floor / pivot.precision).sum();
        ((self.count() - used).max(0.0), dot(&residuals, &residuals))
    }

    /// Adds what this cluster says of further columns' coefficients, with its own integrated out, to
    /// their `precision` matrix (lower triangle, by row) and their precision-weighted mean.
    pub fn inform(&self, columns: &[Vec<f64>], precision: &mut [Vec<f64>], weighted: &mut [f64]) {
        let (noise, mut projected) = (self.variance.recip(), Vec::with_capacity(columns.len()));
        for (index, column) in columns.iter().enumerate() {
            let mut cross: Vec<f64> =
                (0..self.fit.terms.len()).map(|own| noise * dot(self.column(own), column)).collect();
            weighted[index] += noise * dot(column, &self.target) - self.fit.posterior.project(&mut cross).0;
            projected.push(cross);
            for other in 0..=index {
                precision[index][other] += noise * dot(column, &columns[other])
                    - self.fit.posterior.covariance(&projected[index], &projected[other]);
            }
        }
    }
}
