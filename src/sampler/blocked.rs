//! Moves rows among the occupied clusters, given drawn weights and parameters.
//!
//! Rows are then independent, so a pass costs a fraction of a collapsed sweep. From one pass to the next
//! the parameters are reflected about their conditional centre (overrelaxation; Adler, 1981), which
//! wins back the mixing that conditioning on them loses. The number of clusters never changes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::eager;
use crate::error::Result;
use crate::math::random::{self, Rng};
use crate::math::special::index;
use crate::math::vector::{Block, LANES, Vector};
use crate::runtime::Job;
use crate::state::State;
use crate::tile::{Strip, Strips, TILE_ROWS, Tile};

#[derive(Default)]
pub struct Blocked {
    /// The clusters' weights, which sum to one.
    weights: Vec<f64>,
    /// For each cluster, the log weights of the tile's rows.
    scores: Vec<Strip>,
    /// The running sum over clusters of eight rows' weights, apart from their own clusters'.
    sums: Vec<Block>,
}

impl Blocked {
    /// Does nothing under a prior that has no mixture weights.
    pub fn run(&mut self, state: &mut State, passes: usize, rng: &mut Rng, job: &Job) -> Result<()> {
        let (rows, clusters) = (state.partition.rows(), state.partition.clusters());
        let Some(offset) = state.prior.form.weight_offset().filter(|_| clusters > 1 && passes > 0) else {
            return Ok(());
        };
        self.weights.clear();
        self.scores.resize(clusters, Strip::default());
        self.sums.resize(clusters, Block::default());
        let mut strips = Strips::new();
        for pass in 0..passes {
            random::redraw_dirichlet(rng, &mut self.weights, state.partition.sizes().map(|size| size as f64 + offset));
            let log_weights: Vec<f64> = self.weights.iter().map(|weight| weight.ln()).collect();
            state.factors.each(|factor| factor.condition(clusters, pass > 0, rng));
            for start in (0..rows).step_by(TILE_ROWS) {
                job.check()?;
                let tile = Tile::new(&state.table, start..rows.min(start + TILE_ROWS), &mut strips);
                self.scores.iter_mut().zip(&log_weights).for_each(|(strip, &log)| strip.fill(Block([log; LANES])));
                state.factors.each(|factor| factor.score_tile(&tile, &mut self.scores));
                dispatch!(Level::new(), simd => self.allocate(simd, state, start, rng));
            }
        }
        (0..clusters).for_each(|slot| state.factors.each(|factor| factor.settle(slot)));
        Ok(())
    }

    /// Takes an [`eager`] step for each row of the scored tile that begins at row `start`.
    #[inline(always)]
    fn allocate<S: Simd>(&mut self, simd: S, state: &mut State, start: usize, rng: &mut Rng) {
        let (zero, count) = (Vector::splat(simd, 0.0), TILE_ROWS.min(state.partition.rows() - start));
        for block in 0..count.div_ceil(LANES) {
            let (first, lanes) = (start + block * LANES, LANES.min(count - block * LANES));
            let (mut own, mut uniform) = (Block::default(), Block::default());
            for lane in 0..lanes {
                (own.0[lane], uniform.0[lane]) = (state.partition.label(first + lane) as f64, random::uniform(rng));
            }
            let mut largest = Vector::splat(simd, f64::MIN);
            for strip in &self.scores {
                largest = largest.max(strip[block].load(simd));
            }
            let (own, mut staying, mut others) = (own.load(simd), zero, zero);
            let mut slot = zero;
            for (strip, sum) in self.scores.iter().zip(&mut self.sums) {
                let (weight, is_own) = (eager::rough_exp(strip[block].load(simd) - largest), own.simd_eq(slot));
                staying = is_own.select(weight, staying);
                others = is_own.select(others, others + weight);
                sum.store(others);
                slot += 1.0;
            }
            let target = uniform.load(simd) * others.max(staying) * eager::RELUCTANCE;
            slot = zero;
            for sum in &self.sums {
                slot = sum.load(simd).simd_le(target).select(slot + 1.0, slot);
            }
            let mut proposed = target.simd_lt(others).to_bitmask() & ((1 << lanes) - 1);
            while proposed != 0 {
                let lane = proposed.trailing_zeros() as usize;
                proposed &= proposed - 1;
                let (row, from, to) = (first + lane, state.partition.label(first + lane), index(slot[lane]));
                let weight = self.sums[to].0[lane] - to.checked_sub(1).map_or(0.0, |before| self.sums[before].0[lane]);
                let log_ratio = self.scores[to][block].0[lane] - self.scores[from][block].0[lane];
                if eager::accepts([staying[lane], others[lane], weight], log_ratio, rng)
                    && state.partition.size(from) > 1
                {
                    state.factors.each(|factor| factor.transfer(from, to, state.table.row(row)));
                    state.partition.reseat(row, to);
                }
            }
        }
    }
}
