//! Moves one row at a time, scoring it against all clusters at once.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::eager;
use crate::error::Result;
use crate::layer::Layer;
use crate::math::random::{self, Rng};
use crate::math::vector::{self, Block, LANES, Vector, blocks_for, lane, lane_mut, slot_mask};
use crate::partition::Seating;
use crate::runtime::Job;
use crate::similarity::Pair;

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
    fn write_seat(&mut self, layer: &mut Layer, prior: &mut Seating, slot: usize) {
        let (size, clusters) = (layer.partition.size(slot), layer.partition.clusters());
        let (join, stay) = match size {
            0 => (prior.log_open(clusters), 0.0),
            1 if clusters == 1 => (prior.log_join(1), 0.0),
            1 => (prior.log_join(1), prior.log_open(clusters - 1)),
            _ => (prior.log_join(size), prior.log_join(size - 1)),
        };
        self.seats[slot / LANES].set(slot, join, stay);
    }

    fn write_seats(&mut self, layer: &mut Layer, prior: &mut Seating) {
        let slots = layer.partition.clusters() + 1;
        self.seats.resize(blocks_for(slots), Pair::default());
        self.scores.resize(blocks_for(slots), Block::default());
        self.weights.resize(blocks_for(slots), Block::default());
        (0..slots).for_each(|slot| self.write_seat(layer, prior, slot));
        for slot in slots..blocks_for(slots) * LANES {
            self.seats[slot / LANES].set(slot, f64::NEG_INFINITY, 0.0);
        }
    }

    /// Fills `scores` with the log of the row's full conditional, up to a constant.
    #[inline(always)]
    fn score<S: Simd>(&mut self, simd: S, layer: &mut Layer, row: usize, own: Option<usize>) {
        for (block, (score, seat)) in self.scores.iter_mut().zip(&self.seats).enumerate() {
            score.store(seat.load(simd, slot_mask(simd, block, own)));
        }
        if own.is_some_and(|own| layer.partition.size(own) == 1) {
            // A row that is alone has its own cluster to open, so the vacant one is not on offer.
            *lane_mut(&mut self.scores, layer.partition.clusters()) = f64::NEG_INFINITY;
        }
        let values = layer.table.row(row);
        layer.factors.each(|factor| factor.score(values, own, 0, &mut self.scores));
    }

    /// Takes an [`eager`] step, and says whether the row moved.
    #[inline(always)]
    fn visit<S: Simd>(&mut self, simd: S, layer: &mut Layer, prior: &mut Seating, row: usize, rng: &mut Rng) -> bool {
        let (own, zero) = (layer.partition.label(row), Vector::splat(simd, 0.0));
        self.score(simd, layer, row, Some(own));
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
                self.reseat(layer, prior, row, slot, rng);
                return true;
            }
        }
        false
    }

    fn reseat(&mut self, layer: &mut Layer, prior: &mut Seating, row: usize, slot: usize, rng: &mut Rng) {
        let (own, clusters) = (layer.partition.label(row), layer.partition.clusters());
        layer.reseat(row, slot, rng);
        if layer.partition.clusters() == clusters {
            self.write_seat(layer, prior, own);
            self.write_seat(layer, prior, slot);
        } else {
            self.write_seats(layer, prior);
        }
    }

    /// Visits these rows in turn, and returns how many moved.
    pub fn sweep(
        &mut self,
        layer: &mut Layer,
        prior: &mut Seating,
        rows: impl Iterator<Item = usize>,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<usize> {
        self.write_seats(layer, prior);
        dispatch!(self.level, simd => {
            let mut moved = 0;
            for row in rows {
                job.check()?;
                moved += usize::from(self.visit(simd, layer, prior, row, rng));
            }
            Ok(moved)
        })
    }

    /// The rows, this share of all, that a new cluster would suit best beside the large ones.
    pub fn strays(&mut self, layer: &mut Layer, prior: &mut Seating, share: f64, job: &Job) -> Result<Vec<u32>> {
        self.write_seats(layer, prior);
        let (vacant, count) = (layer.partition.clusters(), (share * layer.partition.rows() as f64) as usize);
        let large: Vec<usize> = (0..vacant).filter(|&slot| layer.partition.size(slot) > count / 10).collect();
        let mut fits = Vec::with_capacity(layer.partition.rows());
        for row in 0..layer.partition.rows() {
            job.check()?;
            dispatch!(self.level, simd => self.score(simd, layer, row, None));
            let best = large.iter().map(|&slot| lane(&self.scores, slot)).fold(f64::MIN, f64::max);
            fits.push((best - lane(&self.scores, vacant), row as u32));
        }
        fits.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        let mut rows: Vec<u32> = fits[..count].iter().map(|fit| fit.1).collect();
        rows.sort_unstable();
        Ok(rows)
    }

    /// Seats rows that have no cluster, each given those seated before it.
    pub fn seat(
        &mut self,
        layer: &mut Layer,
        prior: &mut Seating,
        rows: &[u32],
        rng: &mut Rng,
        job: &Job,
    ) -> Result<()> {
        self.write_seats(layer, prior);
        for &row in rows {
            job.check()?;
            dispatch!(self.level, simd => self.score(simd, layer, row as usize, None));
            let (_, total) = vector::exp_relative(&mut self.scores);
            let slot = vector::locate(&self.scores, random::uniform(rng) * total);
            layer.seat(row as usize, slot, rng);
            if layer.partition.size(slot) == 1 {
                self.write_seats(layer, prior)
            } else {
                self.write_seat(layer, prior, slot)
            }
        }
        Ok(())
    }
}
