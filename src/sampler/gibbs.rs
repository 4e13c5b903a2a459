//! Moves one row at a time, scoring it against all clusters at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::eager;
use crate::error::Result;
use crate::math::random::{self, Rng};
use crate::math::vector::{self, Block, LANES, Vector, blocks_for, lane, lane_mut, slot_mask};
use crate::runtime::Job;
use crate::similarity::Pair;
use crate::state::State;

pub struct Gibbs {
    /// The prior's log weights for joining each slot and for staying in it.
    seats: Vec<Pair>,
    /// A row's log weight in each slot.
    scores: Vec<Block>,
    weights: Vec<Block>,
    level: Level,
}

impl Default for Gibbs {
    fn default() -> Self {
        Self { seats: Vec::new(), scores: Vec::new(), weights: Vec::new(), level: Level::new() }
    }
}

impl Gibbs {
    fn write_seat(&mut self, state: &mut State, slot: usize) {
        let (size, clusters) = (state.partition.size(slot), state.partition.clusters());
        let (join, stay) = match size {
            0 => (state.prior.log_open(clusters), 0.0),
            1 if clusters == 1 => (state.prior.log_join(1), 0.0),
            1 => (state.prior.log_join(1), state.prior.log_open(clusters - 1)),
            _ => (state.prior.log_join(size), state.prior.log_join(size - 1)),
        };
        self.seats[slot / LANES].set(slot, join, stay);
    }

    fn write_seats(&mut self, state: &mut State) {
        let slots = state.partition.clusters() + 1;
        self.seats.resize(blocks_for(slots), Pair::default());
        self.scores.resize(blocks_for(slots), Block::default());
        self.weights.resize(blocks_for(slots), Block::default());
        (0..slots).for_each(|slot| self.write_seat(state, slot));
        for slot in slots..blocks_for(slots) * LANES {
            self.seats[slot / LANES].set(slot, f64::NEG_INFINITY, 0.0);
        }
    }

    /// Fills `scores` with the log of the row's full conditional, up to a constant.
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, state: &mut State, row: usize, own: Option<usize>) {
        for (block, (score, seat)) in self.scores.iter_mut().zip(&self.seats).enumerate() {
            score.store(seat.load(simd, slot_mask(simd, block, own)));
        }
        if own.is_some_and(|own| state.partition.size(own) == 1) {
            // A row that is alone has its own cluster to open, so the vacant one is not on offer.
            *lane_mut(&mut self.scores, state.partition.clusters()) = f64::NEG_INFINITY;
        }
        let values = state.table.row(row);
        state.factors.each(|factor| factor.score(values, own, 0, &mut self.scores));
    }

    /// Takes an [`eager`] step, and says whether the row moved.
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, state: &mut State, row: usize, rng: &mut Rng) -> bool {
        let (own, zero) = (state.partition.label(row), Vector::splat(simd, 0.0));
        self.score(simd, state, row, Some(own));
        let (largest, mut staying, mut others) = (vector::largest(simd, &self.scores), zero, zero);
        for (block, (score, weight)) in self.scores.iter().zip(&mut self.weights).enumerate() {
            let (rough, is_own) = (eager::rough_exp(score.load(simd) - largest), slot_mask(simd, block, Some(own)));
            staying = is_own.select(rough, staying);
            weight.store(is_own.select(zero, rough));
            others += weight.load(simd);
        }
        let (staying, others) = (staying[own % LANES], others.reduce_sum());
        let target = random::uniform(rng) * eager::RELUCTANCE * others.max(staying);
        if target < others {
            let slot = vector::locate(&self.weights, target);
            let log_ratio = lane(&self.scores, slot) - lane(&self.scores, own);
            if eager::accepts([staying, others, lane(&self.weights, slot)], log_ratio, rng) {
                self.reseat(state, row, slot, rng);
                return true;
            }
        }
        false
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

    /// Visits every row once, and returns how many moved.
    pub fn sweep(&mut self, state: &mut State, rng: &mut Rng, job: &Job) -> Result<usize> {
        self.write_seats(state);
        dispatch!(self.level, simd => self.sweep_with(simd, state, rng, job))
    }

    #[inline(always)]
    fn sweep_with<S: Simd>(&mut self, simd: S, state: &mut State, rng: &mut Rng, job: &Job) -> Result<usize> {
        let mut moved = 0;
        for row in 0..state.partition.rows() {
            job.check()?;
            moved += usize::from(self.visit(simd, state, row, rng));
        }
        Ok(moved)
    }

    /// Seats rows that have no cluster, each given those seated before it.
    pub fn seat(&mut self, state: &mut State, rows: &[u32], rng: &mut Rng, job: &Job) -> Result<()> {
        self.write_seats(state);
        for &row in rows {
            job.check()?;
            dispatch!(self.level, simd => self.score(simd, state, row as usize, None));
            let (_, total) = vector::exp_relative(&mut self.scores);
            let slot = vector::locate(&self.scores, random::uniform(rng) * total);
            state.seat(row as usize, slot, rng);
            if state.partition.size(slot) == 1 { self.write_seats(state) } else { self.write_seat(state, slot) }
        }
        Ok(())
    }
}
