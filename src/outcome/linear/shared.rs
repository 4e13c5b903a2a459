//! What a normal outcome's clusters share, and its updates.

use super::Cluster;
use super::regression::{Observation, Regression};
use super::variance_groups::VarianceGroups;
use super::warp::Warp;
use crate::math::ldl::Ldl;
use crate::math::random::Rng;
use crate::math::vector::dot;
use crate::outcome::common::Common;
use crate::outcome::{Chooser, Design};
use crate::partition::Partition;
use crate::table::Rows;
use crate::variance::{InverseGamma, Variance};

/// Predictors are read from the table this many at a time, as neighbours in a row come from memory together.
const GATHERED_GROUPS: usize = 16;

/// All that clusters share.
pub struct Shared {
    pub response: usize,
    pub warp: Option<Warp>,
    /// The latent column that holds the warped response, or else its own.
    pub warped: usize,
    pub variance: Variance,
    pub groups: Option<VarianceGroups>,
    pub predictors: Design,
    pub common: Common,
}

impl Shared {
    /// A row's noise variance over its cluster's.
    #[inline(always)]
    pub fn relative_variance(&self, row: &[f64]) -> f64 {
        self.groups.as_ref().map_or(1.0, |groups| groups.variance(row))
    }

    /// The response less the common part; NaN if it is missing.
    #[inline(always)]
    pub fn target(&self, row: &[f64]) -> f64 {
        row[self.warped] - self.common.value(row)
    }

    pub fn regression<'a>(&self, rows: Rows<'a>, terms: &[usize], variance: f64) -> Regression<'a> {
        let observed = rows.iter().filter(|row| !row[self.response].is_nan());
        let root = |row| self.groups.as_ref().map_or(1.0, |groups| groups.variance(row).sqrt().recip());
        let mut regression = Regression::new(
            observed.map(|row| Observation { row, target: self.target(row), root: root(row) }),
            variance,
        );
        regression.include(&self.predictors, terms.iter().copied());
        regression
    }

    /// The values of a cluster's terms in a row.
    #[inline(always)]
    pub fn values<'a>(&self, cluster: &Cluster, row: &[f64], scratch: &'a mut [f64]) -> &'a mut [f64] {
        let values = &mut scratch[..cluster.fit.terms.len()];
        values
            .iter_mut()
            .zip(&cluster.fit.terms)
            .for_each(|(value, &term)| *value = self.predictors.terms[term].value(row));
        values
    }

    /// The mean and variance of a cluster's `β · z`.
    #[inline(always)]
    pub fn project(&self, cluster: &Cluster, row: &[f64], scratch: &mut [f64]) -> (f64, f64) {
        let values = self.values(cluster, row, scratch);
        if cluster.count == 0 {
            cluster.fit.posterior.project_independent(values)
        } else {
            cluster.fit.posterior.project(values)
        }
    }

    /// Draws the confounders' effects with every cluster's coefficients integrated out.
    pub fn update_effects(&mut self, regressions: &mut [Regression], rng: &mut Rng) {
        let size = self.common.effects.len();
        let (mut precision, mut weighted) = (vec![vec![0.0; size]; size], vec![0.0; size]);
        let terms: Vec<usize> = (0..size).collect();
        let columns: Vec<_> =
            regressions.iter().map(|regression| regression.gather_terms(&self.common.confounders, &terms)).collect();
        regressions
            .iter()
            .zip(&columns)
            .for_each(|(regression, columns)| regression.inform(columns, &mut precision, &mut weighted));
        let mut posterior = Ldl::default();
        for (term, row) in precision.iter_mut().enumerate() {
            let ((mean, prior), diagonal) = (self.common.confounders.slab(term), row[term]);
            posterior.push(
                &mut row[..term],
                diagonal + prior,
                weighted[term] + prior * (mean - self.common.effects[term]),
                prior,
            );
        }
        // The targets are net of the old effects, so this is a draw of the change.
        let changes = posterior.draw(rng);
        self.common.effects.iter_mut().zip(&changes).for_each(|(effect, change)| *effect += change);
        for (regression, columns) in regressions.iter_mut().zip(&columns) {
            columns.iter().zip(&changes).for_each(|(column, &change)| regression.shift(column, change));
            regression.refit(&self.predictors, regression.variance);
        }
        self.common.confounders.update_slabs(self.common.effects.iter().copied().enumerate(), rng);
    }

    /// Draws the coefficients, then the variances and the slabs given them.
    pub fn update_variances(&mut self, regressions: &mut [Regression], rng: &mut Rng) {
        let drawn: Vec<Vec<f64>> = regressions.iter().map(|regression| regression.fit.posterior.draw(rng)).collect();
        let (mut count, mut squares) = (0.0, 0.0);
        for (regression, coefficients) in regressions.iter_mut().zip(&drawn) {
            let residuals = regression.residuals(coefficients);
            let own = dot(&residuals, &residuals);
            if let Some(prior) = self.variance.own_prior() {
                regression.variance = prior.given(regression.count(), own).draw(rng);
            }
            (count, squares) = (count + regression.count(), squares + own);
        }
        self.variance.update_shared(count, squares, rng);
        self.variance.update_scale(regressions.iter().map(|regression| regression.variance), rng);
        let terms = regressions.iter().flat_map(|regression| regression.fit.terms.iter().copied());
        self.predictors.update_slabs(terms.zip(drawn.iter().flatten().copied()), rng);
        for regression in regressions {
            let variance = self.variance.own_prior().map_or(self.variance.shared, |_| regression.variance);
            regression.refit(&self.predictors, variance);
        }
    }

    /// For each predictor in turn, draws its inclusion probability and every cluster's indicator together.
    pub fn update_indicators(
        &mut self,
        regressions: &mut [Regression],
        (partition, mut chooser): (&Partition, Option<&mut Chooser>),
        rng: &mut Rng,
    ) {
        let (design, mut factors) = (&mut self.predictors, Vec::new());
        for groups in design.open_groups(chooser.is_some()).chunks(GATHERED_GROUPS) {
            let terms: Vec<usize> = groups.iter().flat_map(|&group| design.groups[group].terms.clone()).collect();
            let mut columns: Vec<_> =
                regressions.iter().map(|regression| regression.gather_terms(design, &terms).into_iter()).collect();
            for &group in groups {
                let terms = design.groups[group].terms.clone();
                factors.clear();
                factors.extend(regressions.iter_mut().zip(&mut columns).map(|(regression, columns)| {
                    regression.exclude(terms.clone());
                    regression.include_gathered(design, terms.clone().zip(columns))
                }));
                let chosen = design.choose(group, &factors, (partition, chooser.as_deref_mut()), rng);
                for (regression, included) in regressions.iter_mut().zip(chosen) {
                    regression.retract(if included { 0 } else { terms.len() });
                }
            }
        }
        design.rank();
    }

    /// A variance that suits some rows, from a fit of the likely terms.
    pub fn guess_variance(&self, rows: Rows, prior: InverseGamma) -> f64 {
        let groups = self.predictors.groups.iter().filter(|group| group.inclusion.probability() > 0.5);
        let terms: Vec<usize> = groups.flat_map(|group| group.terms.clone()).collect();
        let (freedom, squares) = self.regression(rows, &terms, prior.typical()).unexplained();
        prior.given(freedom, squares).typical()
    }
}
