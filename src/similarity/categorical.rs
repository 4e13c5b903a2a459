//! A column of unordered levels.

use fearless_simd::prelude::*;
use serde::Deserialize;

use super::{Family, Law, Layout, TermWriter, Terms};
use crate::error::{Result, ensure};
use crate::hyper::Hyper;
use crate::math::random::{self, HUGE, Rng};
use crate::math::special::{Memo, ln_rising};
use crate::math::vector::Vector;
use crate::table::Table;

#[derive(Clone, Debug)]
pub struct CategoricalLaw {
    column: usize,
    log_probabilities: Vec<f64>,
}

impl CategoricalLaw {
    pub fn new(column: usize, mut log_weights: Vec<f64>) -> Self {
        let log_total = random::normalize(&mut log_weights.clone());
        log_weights.iter_mut().for_each(|weight| *weight = (*weight - log_total).max(-HUGE.ln()));
        Self { column, log_probabilities: log_weights }
    }

    /// A column's observed proportions.
    pub fn fitted(table: &Table, column: usize, levels: usize) -> Self {
        let mut counts = vec![HUGE.recip(); levels];
        table.observed(column).for_each(|level| counts[level as usize] += 1.0);
        Self::new(column, counts.into_iter().map(f64::ln).collect())
    }
}

impl Law for CategoricalLaw {
    #[inline(always)]
    fn log_density(&self, row: &[f64]) -> f64 {
        level(row[self.column]).map_or(0.0, |level| self.log_probabilities[level])
    }

    fn draw(&self, row: &mut [f64], _: usize, rng: &mut Rng) {
        let probabilities = self.log_probabilities.iter().map(|log| log.exp());
        row[self.column] = random::locate(probabilities, random::uniform(rng)) as f64;
    }

    fn describe(&self, report: &mut dyn FnMut(usize, f64)) {
        self.log_probabilities.iter().for_each(|log| report(self.column, log.exp()));
    }
}

/// The level that a table value stands for.
#[inline(always)]
pub fn level(value: f64) -> Option<usize> {
    // Adding 2^52 leaves a whole number in the low bits, far sooner than a saturating cast does.
    (!value.is_nan()).then(|| (value + (1u64 << 52) as f64).to_bits() as u32 as usize)
}

pub fn check_levels(table: &Table, column: usize, levels: usize) -> Result<()> {
    let valid = |value: f64| value.fract() == 0.0 && (0.0..levels as f64).contains(&value);
    ensure(levels > 0 && table.observed(column).all(valid), "a category is not one of its column's levels")
}

/// `x ~ Categorical(ξ)` and `ξ ~ Dirichlet(concentration, …, concentration)`.
///
/// A cluster holds each level's count and then their total, and so do the terms.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Categorical {
    pub column: usize,
    pub levels: usize,
    pub concentration: Hyper,
    #[serde(skip)]
    level_logs: Memo,
    #[serde(skip)]
    total_logs: Memo,
}

impl Categorical {
    fn total_concentration(&self) -> f64 {
        self.levels as f64 * self.concentration.value
    }
}

#[inline(always)]
fn write_log(terms: &mut TermWriter, term: usize, count: f64, prior: f64, logs: &Memo) {
    let log = |count| logs.get(count, |count| (count + prior).ln());
    terms.set(term, log(count), log((count - 1.0).max(0.0)));
}

impl Family for Categorical {
    type Law = CategoricalLaw;

    fn column(&self) -> usize {
        self.column
    }

    fn layout(&self) -> Layout {
        Layout { statistics: self.levels + 1, kept: 0, terms: self.levels + 1 }
    }

    fn check(&self, table: &Table) -> Result<()> {
        check_levels(table, self.column, self.levels)
    }

    fn prepare(&mut self, rows: usize) {
        self.level_logs = Memo::new(rows, |count| (count + self.concentration.value).ln());
        self.total_logs = Memo::new(rows, |count| (count + self.total_concentration()).ln());
    }

    #[inline(always)]
    fn tally(&self, cluster: &mut [f64], row: &[f64], sign: f64) -> bool {
        let Some(level) = level(row[self.column]) else { return false };
        cluster[level] += sign;
        cluster[self.levels] += sign;
        true
    }

    fn log_marginal(&self, cluster: &[f64]) -> f64 {
        let levels: f64 =
            cluster[..self.levels].iter().map(|&count| ln_rising(self.concentration.value, count)).sum();
        levels - ln_rising(self.total_concentration(), cluster[self.levels])
    }

    #[inline(always)]
    fn write_terms(&self, cluster: &[f64], changed: Option<&[f64]>, terms: &mut TermWriter) {
        let stale =
            changed.and_then(|row| level(row[self.column])).map_or(0..self.levels, |level| level..level + 1);
        for level in stale {
            write_log(terms, level, cluster[level], self.concentration.value, &self.level_logs);
        }
        write_log(terms, self.levels, cluster[self.levels], self.total_concentration(), &self.total_logs);
    }

    #[inline(always)]
    fn log_predictive<S: Simd>(&self, simd: S, row: &[f64], terms: Terms<S>) -> Vector<S> {
        match level(row[self.column]) {
            Some(level) => terms.get(level) - terms.get(self.levels),
            None => Vector::splat(simd, 0.0),
        }
    }

    fn draw_law(&self, cluster: &[f64], rng: &mut Rng) -> CategoricalLaw {
        let draw = |count: &f64| random::ln_gamma_draw(rng, self.concentration.value + count);
        CategoricalLaw::new(self.column, cluster[..self.levels].iter().map(draw).collect())
    }

    fn background(&self, table: &Table) -> CategoricalLaw {
        CategoricalLaw::fitted(table, self.column, self.levels)
    }

    fn hyper(&mut self, index: usize) -> Option<(&'static str, &mut Hyper)> {
        (index == 0).then_some(("concentration", &mut self.concentration))
    }
}
