//! A multivariate normal distribution on some columns, any of which a row may lack.

use std::sync::Arc;

use fearless_simd::prelude::*;
use smallvec::SmallVec;

use super::Law;
use crate::math::ldl::Ldl;
use crate::math::random::Rng;
use crate::math::special::LN_2PI;
use crate::math::triangle::{self, at};
use crate::math::vector::Vector;
use crate::table::Table;
use crate::tile::{Strip, Tile};

#[derive(Clone, Debug)]
pub struct MultivariateLaw {
    columns: Arc<[usize]>,
    pub mean: Vec<f64>,
    /// See [`triangle::whiten`].
    pub whitening: Vec<f64>,
    log_constant: f64,
}

/// What a row's observed entries say of those that it lacks.
#[derive(Default)]
pub struct Conditional {
    /// The positions, among the law's columns, that the row lacks.
    pub lacking: SmallVec<[usize; 8]>,
    /// The distribution of their deviations from the mean.
    pub deviations: Ldl,
    /// The observed entries' squared Mahalanobis distance.
    pub distance: f64,
    whitened: SmallVec<[f64; 8]>,
    cross: SmallVec<[f64; 8]>,
}

impl Conditional {
    /// `mean` and `whitening` give a law's entries by position.
    pub fn fit(
        &mut self,
        columns: &[usize],
        row: &[f64],
        mean: impl Fn(usize) -> f64,
        whitening: impl Fn(usize) -> f64,
    ) {
        let (size, lacks) = (columns.len(), |position: usize| row[columns[position]].is_nan());
        let term = |output, input| {
            if lacks(input) { 0.0 } else { whitening(at(output, input)) * (row[columns[input]] - mean(input)) }
        };
        self.whitened.clear();
        self.whitened.extend((0..size).map(|output| (0..=output).map(|input| term(output, input)).sum::<f64>()));
        self.distance = self.whitened.iter().map(|value| value * value).sum();
        self.lacking.clear();
        self.deviations.truncate(0);
        for position in (0..size).filter(|&position| lacks(position)) {
            let product = |other: &dyn Fn(usize) -> f64| {
                (position..size).map(|output| whitening(at(output, position)) * other(output)).sum::<f64>()
            };
            self.cross.clear();
            self.cross.extend(self.lacking.iter().map(|&earlier| product(&|output| whitening(at(output, earlier)))));
            let (diagonal, right) =
                (product(&|output| whitening(at(output, position))), -product(&|output| self.whitened[output]));
            let pivot = self.deviations.push(&mut self.cross, diagonal, right, diagonal * 1e-14);
            self.distance = (self.distance - pivot.precision * pivot.centre.powi(2)).max(0.0);
            self.lacking.push(position);
        }
    }

    /// The mean and variance of the deviation of the entry that is number `index` among those lacking.
    pub fn marginal(&mut self, index: usize) -> (f64, f64) {
        self.cross.clear();
        self.cross.extend((0..self.lacking.len()).map(|other| f64::from(other == index)));
        self.deviations.project(&mut self.cross)
    }
}

impl MultivariateLaw {
    pub fn new(columns: Arc<[usize]>, mean: Vec<f64>, whitening: Vec<f64>) -> Self {
        let log_constant = (0..mean.len()).map(|row| whitening[at(row, row)].ln() - 0.5 * LN_2PI).sum();
        Self { columns, mean, whitening, log_constant }
    }

    /// The columns' means and variances, with correlations in which a missing value stands at its mean.
    pub fn fitted(table: &Table, columns: Arc<[usize]>) -> Self {
        let laws: Vec<_> = columns.iter().map(|&column| super::NormalLaw::fitted(table, column)).collect();
        let deviation = |row, position: usize| table.row(row)[columns[position]] - laws[position].mean;
        let covariance = |(a, b): (usize, usize)| {
            let products =
                (0..table.rows()).map(|row| deviation(row, a) * deviation(row, b)).filter(|product| !product.is_nan());
            // Collinear columns must still have a density.
            if a == b { laws[a].variance } else { products.sum::<f64>() / table.rows() as f64 * (1.0 - 1e-6) }
        };
        let mut whitening: Vec<f64> = triangle::positions(columns.len()).map(covariance).collect();
        triangle::whiten(&mut whitening, columns.len());
        Self::new(columns, laws.iter().map(|law| law.mean).collect(), whitening)
    }

    fn given(&self, row: &[f64]) -> Conditional {
        let mut conditional = Conditional::default();
        conditional.fit(&self.columns, row, |position| self.mean[position], |entry| self.whitening[entry]);
        conditional
    }
}

impl Law for MultivariateLaw {
    fn log_density(&self, row: &[f64]) -> f64 {
        let term =
            |output, input: usize| self.whitening[at(output, input)] * (row[self.columns[input]] - self.mean[input]);
        let distance: f64 =
            (0..self.mean.len()).map(|output| (0..=output).map(|input| term(output, input)).sum::<f64>().powi(2)).sum();
        if !distance.is_nan() {
            return self.log_constant - 0.5 * distance;
        }
        let Conditional { lacking, deviations, distance, .. } = self.given(row);
        self.log_constant + 0.5 * (lacking.len() as f64 * LN_2PI - deviations.log_determinant() - distance)
    }

    /// The rows must be complete.
    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, tile: &Tile, scores: &mut Strip) {
        for (block, score) in scores.iter_mut().enumerate().take(tile.blocks()) {
            let (mut distance, mut weights) = (Vector::splat(simd, 0.0), self.whitening.iter());
            for output in 0..self.mean.len() {
                let mut whitened = Vector::splat(simd, 0.0);
                for ((&column, &mean), &weight) in self.columns[..=output].iter().zip(&self.mean).zip(&mut weights) {
                    whitened = (tile.column(column)[block].load(simd) - mean).mul_add(weight, whitened);
                }
                distance = whitened.mul_add(whitened, distance);
            }
            score.accumulate(simd, distance.mul_add(-0.5, self.log_constant));
        }
    }

    /// Draws the column given the row's other observed entries.
    fn draw(&self, row: &mut [f64], column: usize, rng: &mut Rng) {
        row[column] = f64::NAN;
        let conditional = self.given(row);
        for (&position, deviation) in conditional.lacking.iter().zip(conditional.deviations.draw(rng)) {
            if self.columns[position] == column {
                row[column] = self.mean[position] + deviation;
            }
        }
    }

    /// Each column's mean and variance.
    fn describe(&self, report: &mut dyn FnMut(usize, f64)) {
        let mut unconditional = self.given(&vec![f64::NAN; self.columns.iter().max().map_or(0, |last| last + 1)]);
        for (position, &column) in self.columns.iter().enumerate() {
            report(column, self.mean[position]);
            report(column, unconditional.marginal(position).1);
        }
    }
}
