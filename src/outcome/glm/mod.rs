//! A generalised linear model in each cluster, for any [`Likelihood`].
//!
//! Nothing can be integrated out, so a cluster keeps its coefficients. Splits, merges and updates propose
//! them from a fit to the cluster's rows, which needs no tuning.

mod laplace;
mod likelihood;
mod problem;
mod response;
mod score;
mod update;

use fearless_simd::{Level, dispatch};
pub use likelihood::{Likelihood, MAX_ETA, Slopes};
pub use problem::Problem;
use rand::RngExt;
use rayon::prelude::*;
use serde::Deserialize;
use smallvec::SmallVec;
pub use update::{refresh_included, toggle};

use super::common::{Common, Entry};
use super::design::Design;
pub use super::design::Included;
use super::{Chooser, Outcome, Question};
use crate::draws::{Tape, Trace};
use crate::error::{Result, ensure};
use crate::factor::{Factor, Kept, Move};
use crate::math::random::{self, Rng};
use crate::math::vector::{Block, LANES, blocks_for};
use crate::partition::Partition;
use crate::posterior::Mixture;
use crate::runtime::clusters_per_thread;
use crate::table::{Rows, Table};
use crate::tile::{Strip, Tile};
use response::Responses;

/// A half of a split is fitted anew as it grows, until it has this many rows.
const GUIDED_ROWS: usize = 200;

#[derive(Clone, Debug, Deserialize)]
pub struct Glm<L> {
    #[serde(flatten)]
    likelihood: L,
    /// A constant in each channel.
    shifts: Vec<f64>,
    predictors: Design,
    #[serde(flatten)]
    common: Common,
    #[serde(skip)]
    clusters: Vec<Included>,
    /// The clusters' coefficients again, by block and then term.
    #[serde(skip)]
    coefficients: Vec<Block>,
    /// Scratch space for a block in each channel.
    #[serde(skip)]
    eta: Vec<Block>,
    /// Scratch space for a row's shifts, its confounders' part included.
    #[serde(skip)]
    own_shifts: Vec<f64>,
}

impl<L: Likelihood> Glm<L> {
    pub fn build(&self, table: &Table, width: &mut usize) -> Result<Self> {
        let channels = self.likelihood.channels();
        self.likelihood.check(table)?;
        ensure(channels > 0 && self.shifts.len() == channels, "each channel needs a shift")?;
        self.predictors.check(table, channels)?;
        let common = self.common.build(table, channels, L::HAS_SEPARATE_CHANNELS, width)?;
        Ok(Self { common, eta: vec![Block::default(); channels], own_shifts: self.shifts.clone(), ..self.clone() })
    }

    fn set(&mut self, slot: usize, included: Included) {
        let size = self.predictors.terms.len();
        let block = &mut self.coefficients[slot / LANES * size..][..size];
        self.clusters[slot].iter().for_each(|&(term, _)| block[term].0[slot % LANES] = 0.0);
        included.iter().for_each(|&(term, value)| block[term].0[slot % LANES] = value);
        self.clusters[slot] = included;
    }

    /// The common part is in its offsets.
    fn problem<'a>(&'a self, rows: Rows<'a>) -> Problem<'a, L> {
        let mut problem = Problem::new(&self.likelihood, &self.shifts, rows.iter());
        problem.offset(self.common.entries());
        problem
    }

    /// A row's linear predictors in a slot.
    fn linear_predictors(&self, slot: usize, row: &[f64]) -> SmallVec<[f64; 8]> {
        shifted(
            &self.shifts,
            self.common.entries().chain(self.predictors.entries(self.clusters[slot].iter().copied())),
            row,
        )
    }

    fn update_surfaces(&mut self, table: &mut Table, partition: &Partition, rng: &mut Rng) {
        for index in 0..self.common.surfaces.len() {
            let eta = |row| self.linear_predictors(partition.label(row), table.row(row));
            let responses = Responses::new(&self.likelihood, table, self.common.surfaces[index].channel, eta);
            let mut clusters = self.clusters[..partition.clusters()].to_vec();
            self.common.surfaces[index].update(table, &responses, (partition, &self.predictors, &mut clusters), rng);
            clusters.into_iter().enumerate().for_each(|(slot, included)| self.set(slot, included));
        }
    }
}

/// Each channel's `start` plus some terms of a row.
fn shifted(start: &[f64], entries: impl Iterator<Item = Entry>, row: &[f64]) -> SmallVec<[f64; 8]> {
    let mut eta = SmallVec::from_slice(start);
    for (term, channel, coefficient) in entries {
        let (channels, part) =
            (channel.map_or(0..eta.len(), |channel| channel..channel + 1), coefficient * term.value(row));
        eta[channels].iter_mut().for_each(|eta| *eta += part);
    }
    eta
}

/// For each predictor in turn, draws its inclusion probability and every cluster's indicator together.
fn select<L: Likelihood>(
    problems: &mut [Problem<L>],
    clusters: &mut [Included],
    design: &mut Design,
    (partition, mut chooser): (&Partition, Option<&mut Chooser>),
    rng: &mut Rng,
) {
    for group in design.open_groups(chooser.is_some()) {
        toggle(problems, clusters, design, group, rng, |design, factors, rng| {
            design.choose(group, factors, (partition, chooser.as_deref_mut()), rng)
        });
    }
    design.rank();
}

impl<L: Likelihood> Factor for Glm<L> {
    fn reserve(&mut self, slots: usize) {
        let blocks = blocks_for(slots.max(self.clusters.len()));
        self.clusters.resize(blocks * LANES, Vec::new());
        self.coefficients.resize(blocks * self.predictors.terms.len(), Block::default());
    }

    fn keeps(&self) -> bool {
        true
    }

    fn clear(&mut self, _: usize) {}

    fn open(&mut self, slot: usize, rng: &mut Rng) {
        let terms = self.predictors.draw_terms(rng);
        let included = self.predictors.draw_coefficients(terms, rng);
        self.set(slot, included);
    }

    fn swap(&mut self, a: usize, b: usize) {
        let (of_a, of_b) = (self.clusters[a].clone(), self.clusters[b].clone());
        self.set(a, of_b);
        self.set(b, of_a);
    }

    fn add(&mut self, _: usize, _: &[f64]) {}

    fn remove(&mut self, _: usize, _: &[f64]) {}

    fn extend(&mut self, _: usize, _: Rows) {}

    fn score(&mut self, row: &[f64], _: Option<usize>, first: usize, scores: &mut [Block]) {
        dispatch!(Level::new(), simd => self.score_with(simd, row, first, scores));
    }

    fn guide(&mut self, slot: usize, rows: Rows) {
        if rows.iter().len() < GUIDED_ROWS {
            let problem = self.problem(rows);
            let unknowns = problem.unknowns(&self.predictors, self.clusters[slot].iter().map(|entry| entry.0));
            let mode = problem.laplace(&unknowns).mode;
            self.set(slot, unknowns.terms.into_iter().zip(mode).collect());
        }
    }

    fn weigh(&mut self, slot: usize, rows: Rows, kept: Kept, rng: &mut Rng) -> f64 {
        let current = (kept == Kept::Current).then(|| &self.clusters[slot]);
        let (included, log_weight) = update::propose(&self.problem(rows), &self.predictors, current, rng);
        self.set(slot, included);
        log_weight
    }

    fn condition(&mut self, _: usize, _: usize, _: &mut Rng) {}

    fn transfer(&mut self, _: &Table, _: &[Move]) {}

    fn score_tile(&self, tile: &Tile, slots: &[usize], scores: &mut [Strip]) {
        dispatch!(Level::new(), simd => self.score_tile_with(simd, tile, slots, scores));
    }

    fn update(&mut self, table: &mut Table, partition: &Partition, rng: &mut Rng) {
        self.update_surfaces(table, partition, rng);
        let offsets: Vec<Entry> = self.common.offsets().collect();
        let Self { likelihood, shifts, predictors, common: Common { confounders, effects, .. }, .. } = self;
        let mut clusters = self.clusters[..partition.clusters()].to_vec();
        let (seed, grain) = (rng.random(), clusters_per_thread(table.rows()));
        let parts = clusters.par_iter_mut().with_min_len(grain).enumerate().map(|(slot, included)| {
            let mut problem = Problem::new(&*likelihood, shifts, table.select(partition.members(slot)).iter());
            problem.offset(offsets.iter().copied());
            let shared = problem.unknowns(confounders, 0..effects.len());
            problem.absorb(&shared, effects, 1.0);
            refresh_included(&mut problem, predictors, included, &mut random::stream(seed, slot as u64));
            (problem, shared)
        });
        let (mut problems, shared): (Vec<_>, Vec<_>) = parts.unzip();
        select(&mut problems, &mut clusters, predictors, (partition, None), rng);
        problems.iter_mut().zip(&shared).for_each(|(problem, shared)| problem.absorb(shared, effects, -1.0));
        let mut proposed = effects.clone();
        update::refresh(&problems.iter().zip(&shared).collect::<Vec<_>>(), &mut proposed, rng);
        if likelihood.admits(&shifted(shifts, confounders.entries(proposed.iter().copied().enumerate()), table.row(0)))
        {
            *effects = proposed;
        }
        confounders.update_slabs(effects.iter().copied().enumerate(), rng);
        predictors.update_slabs(clusters.iter().flatten().copied(), rng);
        clusters.into_iter().enumerate().for_each(|(slot, included)| self.set(slot, included));
        self.open(partition.clusters(), rng);
    }

    fn exchange(&mut self, table: &mut Table, clusters: usize, tape: &mut Tape) {
        let response = self.likelihood.columns()[0];
        self.common.exchange(table, Trace::of(L::BASELINE, response), tape);
        self.predictors.exchange(response, tape);
        for slot in 0..=clusters {
            let mut included = self.clusters[slot].clone();
            self.predictors.exchange_included(&mut included, tape);
            self.set(slot, included);
        }
    }

    fn exchange_statistics(&mut self, _: usize, _: &mut Tape) {}

    fn simulate(&mut self, slot: usize, row: &mut [f64], column: usize, rng: &mut Rng) {
        if column == self.likelihood.columns()[0] {
            self.likelihood.simulate(&self.linear_predictors(slot, row), row, rng);
        }
    }

    /// Each term's coefficient, the confounders' effects, and what is expected of the response on average over `rows`.
    fn describe(&mut self, slot: usize, rows: Rows, _: &mut Rng, report: &mut dyn FnMut(usize, f64)) {
        let (column, size) = (self.likelihood.columns()[0], self.predictors.terms.len());
        let mut own: Vec<f64> =
            self.coefficients[slot / LANES * size..][..size].iter().map(|block| block.0[slot % LANES]).collect();
        self.common.surfaces.iter().for_each(|surface| surface.add_slopes(&self.predictors, rows, &mut own));
        own.iter().chain(&self.common.effects).for_each(|&value| report(column, value));
        let (mut means, mut values, count) = (Vec::new(), Vec::new(), rows.iter().len() as f64);
        for row in rows.iter() {
            values.clear();
            self.likelihood.expect(&self.linear_predictors(slot, row), &mut values);
            means.resize(values.len(), 0.0);
            means.iter_mut().zip(&values).for_each(|(mean, value)| *mean += value / count);
        }
        means.into_iter().for_each(|mean| report(column, mean));
    }
}

impl<L: Likelihood> Outcome for Glm<L> {
    fn response(&self) -> usize {
        self.likelihood.columns()[0]
    }

    fn inputs(&self) -> Vec<usize> {
        self.predictors.columns().chain(self.common.inputs()).collect()
    }

    fn needs_preparing(&self) -> bool {
        !self.common.surfaces.is_empty()
    }

    fn prepare(&self, row: &mut [f64]) {
        self.common.prepare(row);
    }

    fn open_with(&mut self, slot: usize, columns: &[usize], rng: &mut Rng) {
        self.set(slot, self.predictors.draw_coefficients(self.predictors.terms_of(columns), rng));
    }

    fn link(&mut self, table: &Table, partition: &Partition, choose: &mut Chooser, rng: &mut Rng) {
        let (mut clusters, mut design) = (self.clusters[..partition.clusters()].to_vec(), self.predictors.clone());
        let problem = |(slot, included): (usize, &Included)| {
            let mut problem = self.problem(table.select(partition.members(slot)));

            problem.offset(design.entries(included.iter().copied()));
            problem
        };
        let mut problems: Vec<_> = clusters.iter().enumerate().map(problem).collect();
        select(&mut problems, &mut clusters, &mut design, (partition, Some(choose)), rng);
        clusters.into_iter().enumerate().for_each(|(slot, included)| self.set(slot, included));
    }

    fn log_constant(&self, row: &[f64]) -> f64 {
        self.likelihood.log_constant(row)
    }

    fn predictive(&mut self, slot: usize, row: &[f64], _: &mut Rng, parameters: &mut Vec<f64>) {
        self.likelihood.predictive(&self.linear_predictors(slot, row), row, parameters);
    }

    fn summarize(&self, mixture: &Mixture, question: &Question) -> Vec<f64> {
        self.likelihood.summarize(mixture, question)
    }
}
