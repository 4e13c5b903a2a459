//! A column of ordered levels.

use fearless_simd::prelude::*;
use rand::RngExt;
use serde::Deserialize;

use super::categorical::{CategoricalLaw, check_levels, level};
use super::{Family, Layout, LogSum, Round, TermWriter, Terms};
use crate::error::Result;
use crate::factor::Kept;
use crate::hyper::{self, Hyper};
use crate::math::random::{self, HUGE, Rng};
use crate::math::special::{ln_normal, normal_between};
use crate::table::Table;

/// `x` is the interval between fixed `cuts` into which `N(ξ, 1)` falls, and `ξ ~ N(mean, mean_variance)`.
///
/// A cluster holds each level's count, and keeps `ξ`. The terms are the levels' log probabilities.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ordinal {
    pub column: usize,
    pub cuts: Vec<f64>,
    pub mean: Hyper,
    pub mean_variance: Hyper,
}

impl Ordinal {
    fn levels(&self) -> usize {
        self.cuts.len() + 1
    }

    /// A level's ends, less `ξ`.
    fn edges(&self, level: usize, location: f64) -> (f64, f64) {
        let low = level.checked_sub(1).map_or(-HUGE, |cut| self.cuts[cut]);
        (low - location, self.cuts.get(level).unwrap_or(&HUGE) - location)
    }

    fn probability(&self, level: usize, location: f64) -> f64 {
        let (low, high) = self.edges(level, location);
        normal_between(low, high).max(HUGE.recip())
    }

    fn counts<'a>(&self, cluster: &'a [f64]) -> impl Iterator<Item = (usize, f64)> + 'a {
        cluster[..self.levels()].iter().copied().enumerate().filter(|&(_, count)| count > 0.0)
    }

    /// The posterior mode of `ξ` and the precision there, by Newton's method.
    fn mode(&self, cluster: &[f64]) -> (f64, f64) {
        let (mut location, mut precision) = (self.mean.value, 0.0);
        for _ in 0..20 {
            precision = self.mean_variance.value.recip();
            let mut gradient = precision * (self.mean.value - location);
            for (level, count) in self.counts(cluster) {
                let ((low, high), probability) = (self.edges(level, location), self.probability(level, location));
                let [at_low, at_high] = [low, high].map(|edge| ln_normal(edge, 0.0, 1.0).exp() / probability);
                gradient += count * (at_low - at_high);
                precision += count * ((at_low - at_high).powi(2) + high * at_high - low * at_low).max(0.0);
            }
            location += gradient / precision;
            if gradient * gradient < 0.5 * precision {
                break;
            }
        }
        (location, precision)
    }

    /// Proposals are logistic around the mode, which has heavier tails than the posterior. Returns the log of
    /// `prior × likelihood / proposal`.
    fn weigh_at(&self, cluster: &mut [f64], (mode, precision): (f64, f64), proposal: Option<&mut Rng>) -> f64 {
        let width = 0.6 / precision.sqrt();
        if let Some(rng) = proposal {
            let position: f64 = rng.sample(rand_distr::Open01);
            cluster[self.levels()] = mode + width * (position / (1.0 - position)).ln();
        }
        let location = cluster[self.levels()];
        let distance = (location - mode).abs() / width;
        let log_proposal = -distance - 2.0 * (-distance).exp().ln_1p() - width.ln();
        self.log_marginal(cluster) + ln_normal(location, self.mean.value, self.mean_variance.value) - log_proposal
    }
}

impl Family for Ordinal {
    type Law = CategoricalLaw;

    fn column(&self) -> usize {
        self.column
    }

    fn layout(&self) -> Layout {
        Layout { statistics: self.levels(), kept: 1, terms: self.levels() }
    }

    fn check(&self, table: &Table) -> Result<()> {
        check_levels(table, self.column, self.levels())
    }

    /// The terms do not depend on the counts.
    #[inline(always)]
    fn tally(&self, cluster: &mut [f64], row: &[f64], sign: f64) -> bool {
        level(row[self.column]).inspect(|&level| cluster[level] += sign);
        false
    }

    fn log_marginal(&self, cluster: &[f64]) -> f64 {
        self.counts(cluster).map(|(level, count)| count * self.probability(level, cluster[self.levels()]).ln()).sum()
    }

    fn write_terms(&self, cluster: &[f64], _: Option<&[f64]>, terms: &mut TermWriter) {
        (0..self.levels())
            .for_each(|level| terms.set_plain(level, self.probability(level, cluster[self.levels()]).ln()));
    }

    #[inline(always)]
    fn score<S: Simd>(&self, row: &[f64], terms: Terms<S>, sum: &mut LogSum<S>) {
        if let Some(level) = level(row[self.column]) {
            sum.add(terms.plain(level));
        }
    }

    fn draw_law(&self, cluster: &mut [f64], previous: Option<CategoricalLaw>, _: &mut Rng) -> CategoricalLaw {
        let probabilities = (0..self.levels()).map(|level| self.probability(level, cluster[self.levels()]));
        previous.unwrap_or_else(|| CategoricalLaw::new(self.column, probabilities.collect(), Vec::new()))
    }

    fn background(&self, table: &Table) -> CategoricalLaw {
        CategoricalLaw::fitted(table, self.column, self.levels())
    }

    fn hyper(&mut self, index: usize) -> Option<(&'static str, &mut Hyper)> {
        [("mean", &mut self.mean), ("mean_variance", &mut self.mean_variance)].into_iter().nth(index)
    }

    fn draw_kept(&self, cluster: &mut [f64], rng: &mut Rng) {
        cluster[self.levels()] = random::normal(rng, self.mean.value, self.mean_variance.value);
    }

    fn guide(&self, cluster: &mut [f64]) -> bool {
        cluster[self.levels()] = self.mode(cluster).0;
        true
    }

    fn weigh(&self, cluster: &mut [f64], kept: Kept, rng: &mut Rng) -> f64 {
        self.weigh_at(cluster, self.mode(cluster), (kept == Kept::Proposed).then_some(rng))
    }

    fn update(&mut self, clusters: &mut [&mut [f64]], _: &mut Round, rng: &mut Rng) -> bool {
        let kept = self.levels();
        for cluster in clusters.iter_mut() {
            let (mode, location) = (self.mode(cluster), cluster[kept]);
            if self.weigh_at(cluster, mode, None) + random::ln_uniform(rng) > self.weigh_at(cluster, mode, Some(rng)) {
                cluster[kept] = location;
            }
        }
        let locations: Vec<f64> = clusters.iter().map(|cluster| cluster[kept]).collect();
        hyper::update_normal(&mut self.mean, &mut self.mean_variance, &locations, rng);
        true
    }
}
