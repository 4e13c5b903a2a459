//! One point in the posterior: a partition and every parameter that is not integrated out.

use crate::draws::{Draw, Draws, Tape, Trace};
use crate::error::{Result, ensure};
use crate::factor::Factors;
use crate::gaps::Gaps;
use crate::math::random::Rng;
use crate::math::vector::{LANES, blocks_for};
use crate::model::Model;
use crate::partition::{Label, Partition, Seating};
use crate::table::Table;

/// Slots hold the clusters, then one vacant cluster for a row to open, then a block of scratch space.
pub struct State {
    pub table: Table,
    pub partition: Partition,
    pub prior: Seating,
    pub factors: Factors,
    gaps: Gaps,
}

impl State {
    /// A state in which no row has a cluster yet.
    pub fn new(model: &Model, table: &Table) -> Result<Self> {
        ensure(table.rows() > 0, "the table has no rows")?;
        model.partition.check(table.rows())?;
        let mut factors = model.factors(table)?;
        let mut table = table.widened(factors.width);
        let mut state = Self {
            gaps: Gaps::fill(&mut table, &mut factors),
            partition: Partition::unseated(table.rows()),
            prior: Seating::new(model.partition.clone(), table.rows()),
            factors,
            table,
        };
        state.reserve();
        Ok(state)
    }

    /// The first slot of the scratch block.
    pub fn scratch(&self) -> usize {
        blocks_for(self.partition.clusters() + 1) * LANES
    }

    fn reserve(&mut self) {
        let slots = self.scratch() + LANES;
        self.factors.each(|factor| factor.reserve(slots));
    }

    /// Makes a new vacant cluster after the number of clusters has changed.
    pub fn open_vacant(&mut self, rng: &mut Rng) {
        self.reserve();
        let vacant = self.partition.clusters();
        self.factors.each(|factor| factor.open(vacant, rng));
    }

    /// Puts a row that has no cluster into an occupied or the vacant slot.
    pub fn seat(&mut self, row: usize, slot: usize, rng: &mut Rng) {
        self.factors.each(|factor| factor.add(slot, self.table.row(row)));
        self.partition.seat(row, slot);
        if self.partition.size(slot) == 1 {
            self.open_vacant(rng);
        }
    }

    /// Moves a row to another slot. A row that is alone must not be moved to the vacant one.
    pub fn reseat(&mut self, row: usize, slot: usize, rng: &mut Rng) {
        let (own, values) = (self.partition.label(row), self.table.row(row));
        self.factors.each(|factor| {
            factor.remove(own, values);
            factor.add(slot, values);
        });
        self.partition.reseat(row, slot);
        if self.partition.size(own) == 0 {
            self.close(own);
        } else if self.partition.size(slot) == 1 {
            self.open_vacant(rng);
        }
    }

    /// Makes an emptied cluster the vacant one, kept parameters and all, as in the reuse algorithm of
    /// Favaro and Teh (2013).
    pub fn close(&mut self, slot: usize) {
        self.partition.close(slot);
        let vacant = self.partition.clusters();
        self.factors.each(|factor| factor.swap(slot, vacant));
        self.refill(vacant);
    }

    fn refill(&mut self, slot: usize) {
        let rows = self.table.select(self.partition.members(slot));
        self.factors.each(|factor| {
            factor.clear(slot);
            factor.extend(slot, rows);
        });
    }

    /// Recomputes every cluster's statistics from the table, which also clears rounding errors.
    pub fn reload(&mut self) {
        (0..=self.partition.clusters()).for_each(|slot| self.refill(slot));
    }

    /// Updates everything but the partition.
    pub fn update(&mut self, rng: &mut Rng) {
        self.prior.update(&self.partition, rng);
        self.update_factors(rng);
    }

    /// Updates all that bears on the clusters' parameters while the partition is fixed.
    pub fn update_factors(&mut self, rng: &mut Rng) {
        self.gaps.update(&mut self.table, &self.partition, &mut self.factors, rng);
        self.factors.each(|factor| factor.update(&mut self.table, &self.partition, rng));
    }

    /// Takes on a partition, with kept parameters drawn from their prior.
    pub fn assign(&mut self, labels: &[Label], rng: &mut Rng) -> Result<()> {
        self.partition.assign(labels)?;
        self.reserve();
        for slot in 0..=self.partition.clusters() {
            self.factors.each(|factor| factor.open(slot, rng));
        }
        self.reload();
        Ok(())
    }

    /// See [`crate::factor::Factor::describe`].
    pub fn describe(&mut self, slot: usize, rng: &mut Rng, report: &mut dyn FnMut(usize, f64)) {
        let rows = self.table.select(self.partition.members(slot));
        self.factors.each(|factor| factor.describe(slot, rows, rng, report));
    }

    fn exchange(&mut self, tape: &mut Tape) {
        let partition = &self.partition;
        tape.derived(Trace::new("clusters"), || partition.clusters() as f64);
        tape.derived(Trace::new("entropy"), || partition.entropy());
        tape.derived(Trace::new("largest"), || partition.sizes().max().unwrap_or(0) as f64);
        self.prior.exchange(tape);
        self.gaps.exchange(&mut self.table, tape);
        self.factors.each(|factor| factor.exchange(&mut self.table, partition, tape));
    }

    /// The names of each draw's traces, in order.
    pub fn traces(&mut self) -> Vec<Trace> {
        let mut names = Vec::new();
        self.exchange(&mut Tape::Name(&mut names));
        names
    }

    pub fn record(&mut self, draws: &mut Draws) {
        draws.labels.to_mut().extend_from_slice(self.partition.labels());
        draws.push(|tape| self.exchange(tape));
    }

    pub fn restore(&mut self, draw: Draw) -> Result<()> {
        self.partition.assign(draw.labels)?;
        self.reserve();
        let mut tape = draw.tape();
        self.exchange(&mut tape);
        ensure(tape.matched(), "the draws were not made by this model")?;
        self.reload();
        Ok(())
    }
}
