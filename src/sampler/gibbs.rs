//! Moves one row at a time, scoring it against all clusters at once.
//!
//! The update is Liu's (1996) Metropolised Gibbs step. It has the same stationary distribution as a
//! draw from the full conditional, and leaves the current cluster more often.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use crate::error::Result;
use crate::math::random::{self, Rng};
use crate::math::vector::{self, Block, LANES, Vector, blocks_for, lane, slot_mask};
use crate::runtime::Job;
use crate::similarity::Pair;
use crate::state::State;

/// Holding back a few moves keeps a chain from cycling when two clusters are exactly as likely.
const EAGERNESS: f64 = 0.95;

pub struct Gibbs {
    /// The prior's log weights for joining each slot and for staying in it.
    seats: Vec<Pair>,
    weights: Vec<Block>,
    level: Level,
}

impl Default for Gibbs {
    fn default() -> Self {
        Self { seats: Vec::new(), weights: Vec::new(), level: Level::new() }
    }
}

impl Gibbs {
    fn write_seat(&mut self, state: &mut State, slot: usize) {
        let (size, clusters) = (state.partition.size(slot), state.partition.clusters());
        let (join, stay) = match size {
            0 => (state.prior.log_open(clusters), 0.0),
            1 if clusters == 1 => (state.prior.form.log_join(1), 0.0),
            1 => (state.prior.form.log_join(1), state.prior.log_open(clusters - 1)),
            _ => (state.prior.form.log_join(size), state.prior.form.log_join(size - 1)),
        };
        self.seats[slot / LANES].set(slot, join, stay);
    }

    fn write_seats(&mut self, state: &mut State) {
        let slots = state.partition.clusters() + 1;
        self.seats.resize(blocks_for(slots), Pair::default());
        self.weights.resize(blocks_for(slots), Block::default());
        (0..slots).for_each(|slot| self.write_seat(state, slot));
        for slot in slots..blocks_for(slots) * LANES {
            self.seats[slot / LANES].set(slot, f64::NEG_INFINITY, 0.0);
        }
    }

    /// Fills `weights` with the row's full conditional, up to a constant, and returns the sum over the
    /// slots other than its own.
    #[inline(always)]
    fn conditional<S: Simd>(&mut self, simd: S, state: &mut State, row: usize, own: Option<usize>) -> f64 {
        // A row that is alone has its own cluster to open, so the vacant one is not on offer.
        let alone = own.is_some_and(|own| state.partition.size(own) == 1);
        let barred = alone.then_some(state.partition.clusters());
        for (block, (weight, seat)) in self.weights.iter_mut().zip(&self.seats).enumerate() {
            let seat = seat.load(simd, slot_mask(simd, block, own));
            weight.store(slot_mask(simd, block, barred).select(Vector::splat(simd, f64::NEG_INFINITY), seat));
        }
        let values = state.table.row(row);
        state.factors.each(|factor| factor.score(values, own, 0, &mut self.weights));
        vector::exp_relative(simd, &mut self.weights);
        let mut others = Vector::splat(simd, 0.0);
        for (block, weight) in self.weights.iter().enumerate() {
            others = slot_mask(simd, block, own).select(others, others + weight.load(simd));
        }
        others.reduce_sum()
    }

    fn locate(&self, target: f64, own: Option<usize>) -> usize {
        let weights = self.weights.iter().flat_map(|block| block.0).enumerate();
        random::locate(weights.map(|(slot, weight)| if Some(slot) == own { 0.0 } else { weight }), target)
    }

    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, state: &mut State, row: usize, rng: &mut Rng) {
        let own = state.partition.label(row);
        let others = self.conditional(simd, state, row, Some(own));
        let staying = lane(&self.weights, own);
        // The row moves to slot j with probability w_j / (total - min(w_own, w_j)). Proposing at the
        // upper bound w_j / bound settles most rows without finding j.
        let bound = others.max(staying);
        let target = random::uniform(rng) * bound * EAGERNESS.recip();
        if target < others {
            let slot = self.locate(target, Some(own));
            if random::uniform(rng) * (others + staying - staying.min(lane(&self.weights, slot))) < bound {
                self.reseat(state, row, slot, rng);
            }
        }
    }

    fn reseat(&mut self, state: &mut State, row: usize, slot: usize, rng: &mut Rng) {
        let (own, clusters) = (state.partition.label(row), state.partition.clusters());
        state.reseat(row, slot, rng);
        if state.partition.clusters() == clusters {
            self.write_seat(state, own);
            self.write_seat(state, slot);
        } else {
            self.write_seats(state);
        }
    }

    /// Visits every row once.
    pub fn sweep(&mut self, state: &mut State, rng: &mut Rng, job: &Job) -> Result<()> {
        self.write_seats(state);
        dispatch!(self.level, simd => self.sweep_with(simd, state, rng, job))
    }

    #[inline(always)]
    fn sweep_with<S: Simd>(&mut self, simd: S, state: &mut State, rng: &mut Rng, job: &Job) -> Result<()> {
        for row in 0..state.partition.rows() {
            job.check()?;
            self.visit(simd, state, row, rng);
        }
        Ok(())
    }

    /// Seats rows that have no cluster, each given those seated before it.
    pub fn seat(&mut self, state: &mut State, rows: &[u32], rng: &mut Rng, job: &Job) -> Result<()> {
        self.write_seats(state);
        for &row in rows {
            job.check()?;
            let total = dispatch!(self.level, simd => self.conditional(simd, state, row as usize, None));
            let slot = self.locate(random::uniform(rng) * total, None);
            state.seat(row as usize, slot, rng);
            if state.partition.size(slot) == 1 {
                self.write_seats(state)
            } else {
                self.write_seat(state, slot)
            }
        }
        Ok(())
    }
}
