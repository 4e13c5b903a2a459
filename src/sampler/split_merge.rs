//! Splits a cluster or merges two, by sequential allocation (Dahl and Newcomb, 2022).
//!
//! Two anchor rows start two halves, and the other rows join one or the other in random order. A
//! merge is the reverse move, so it replays that allocation to learn how likely its undoing is.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::error::Result;
use crate::factor::Kept;
use crate::math::random::{self, Rng};
use crate::math::vector::{Block, LANES};
use crate::runtime::Job;
use crate::state::State;

/// The halves take in the rows allocated to them whenever they have grown by this share, as scoring
/// a row costs far less than refreshing a cluster.
const BATCH_GROWTH: f64 = 0.5;

/// A change that waits in the scratch block.
pub struct Proposal {
    /// The cluster to split, or the two to merge.
    slots: [usize; 2],
    /// The log ratio of the posterior after the change to that before it.
    pub log_target: f64,
    /// The log ratio of the probability of proposing the reverse to that of proposing this.
    pub log_proposal: f64,
}

#[derive(Default)]
pub struct SplitMerge {
    /// The rows of the whole cluster: the two anchors, then the others in order of allocation.
    rows: Vec<u32>,
    halves: [Vec<u32>; 2],
}

/// The log probability of picking two given anchors, from one of `clusters` clusters and the two that it
/// splits into: that of the merge over that of the split.
fn log_picking(clusters: usize, [a, b]: [usize; 2]) -> f64 {
    let [k, a, b] = [clusters, a, b].map(|count| count as f64);
    ((a + b) * (a + b - 1.0) / ((k + 1.0) * a * b)).ln()
}

fn weigh(state: &mut State, slot: usize, rows: Option<&[u32]>, rng: &mut Rng) -> f64 {
    let kept = if rows.is_some() { Kept::Proposed } else { Kept::Current };
    let rows = state.table.select(rows.unwrap_or_else(|| state.partition.members(slot)));
    let mut total = 0.0;
    state.factors.each(|factor| total += factor.weigh(slot, rows, kept, rng));
    total
}

impl SplitMerge {
    /// Tries one split or merge, and says whether it was accepted.
    pub fn step(&mut self, state: &mut State, rng: &mut Rng, job: &Job) -> Result<bool> {
        let threshold = random::ln_uniform(rng);
        let proposal = self.propose(state, threshold, rng, job)?;
        let accepted = proposal.filter(|proposal| proposal.log_target + proposal.log_proposal > threshold);
        Ok(accepted.map(|proposal| self.accept(state, &proposal, rng)).is_some())
    }

    /// Gives up as soon as the log acceptance ratio is sure to be below `threshold`.
    pub fn propose(
        &mut self,
        state: &mut State,
        threshold: f64,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<Option<Proposal>> {
        let clusters = state.partition.clusters();
        let first = rng.random_range(0..clusters);
        if rng.random() {
            return self.propose_split(state, first, rng, job);
        }
        if clusters == 1 {
            return Ok(None);
        }
        let second = (first + rng.random_range(1..clusters)) % clusters;
        self.propose_merge(state, [first, second], threshold, rng, job)
    }

    fn propose_split(
        &mut self,
        state: &mut State,
        slot: usize,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<Option<Proposal>> {
        let (clusters, scratch) = (state.partition.clusters(), state.scratch());
        if state.partition.size(slot) == 1 || state.prior.log_open(clusters) == f64::NEG_INFINITY {
            return Ok(None);
        }
        self.rows.clear();
        self.rows.extend_from_slice(state.partition.members(slot));
        self.rows.shuffle(rng);
        let log_allocation = self.allocate(state, None, f64::NEG_INFINITY, rng, job)?;
        let sizes = self.halves.each_ref().map(Vec::len);
        let log_target = state.prior.log_split(clusters, sizes)
            + weigh(state, scratch, Some(&self.halves[0]), rng)
            + weigh(state, scratch + 1, Some(&self.halves[1]), rng)
            - weigh(state, slot, None, rng);
        let log_proposal = log_picking(clusters, sizes) - log_allocation;
        Ok(Some(Proposal { slots: [slot; 2], log_target, log_proposal }))
    }

    fn propose_merge(
        &mut self,
        state: &mut State,
        slots: [usize; 2],
        threshold: f64,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<Option<Proposal>> {
        let (clusters, merged) = (state.partition.clusters() - 1, state.scratch() + 2);
        let sizes = slots.map(|slot| state.partition.size(slot));
        self.rows.clear();
        slots.iter().for_each(|&slot| self.rows.extend_from_slice(state.partition.members(slot)));
        state.factors.each(|factor| factor.pool(slots[0], slots[1], merged));
        let log_target = weigh(state, merged, Some(&self.rows), rng)
            - weigh(state, slots[0], None, rng)
            - weigh(state, slots[1], None, rng)
            - state.prior.log_split(clusters, sizes);
        let floor = threshold - log_target + log_picking(clusters, sizes);
        if floor >= 0.0 {
            return Ok(None);
        }
        self.rows.swap(0, rng.random_range(0..sizes[0]));
        self.rows.swap(1, sizes[0] + rng.random_range(0..sizes[1]));
        self.rows[2..].shuffle(rng);
        let log_allocation = self.allocate(state, Some(slots[1]), floor, rng, job)?;
        let log_proposal = log_allocation - log_picking(clusters, sizes);
        Ok(Some(Proposal { slots, log_target, log_proposal }))
    }

    /// Allocates `rows` to the halves and returns the log probability of doing so, or minus infinity once
    /// that is below `floor`. If `second` is given, exactly the rows of that cluster go to the second half.
    fn allocate(
        &mut self,
        state: &mut State,
        second: Option<usize>,
        floor: f64,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<f64> {
        let scratch = state.scratch();
        for (side, half) in self.halves.iter_mut().enumerate() {
            half.clear();
            half.push(self.rows[side]);
            state.factors.each(|factor| factor.open(scratch + side, rng));
        }
        let (mut taken, mut next, mut log_probability) = ([0; 2], 2, 0.0);
        loop {
            self.take_in(state, &mut taken);
            if next == self.rows.len() {
                return Ok(log_probability);
            }
            let end = self.rows.len().min(next + (BATCH_GROWTH * next as f64) as usize);
            let prior = state.prior.form.log_join(taken[1]) - state.prior.form.log_join(taken[0]);
            let mut inverse = 1.0;
            for &row in &self.rows[next..end] {
                job.check()?;
                let (mut scores, values) = ([Block::default()], state.table.row(row as usize));
                state.factors.each(|factor| factor.score(values, None, scratch / LANES, &mut scores));
                let log_odds = prior + scores[0].0[1] - scores[0].0[0];
                let (likelier, against) = (usize::from(log_odds > 0.0), (-log_odds.abs()).exp());
                let side = match second {
                    Some(second) => usize::from(state.partition.label(row as usize) == second),
                    None => likelier ^ usize::from(random::uniform(rng) * (1.0 + against) < against),
                };
                self.halves[side].push(row);
                log_probability -= if side == likelier { 0.0 } else { log_odds.abs() };
                inverse *= 1.0 + against;
                if inverse > 1e100 {
                    log_probability -= std::mem::replace(&mut inverse, 1.0).ln();
                }
            }
            log_probability -= inverse.ln();
            if log_probability < floor {
                return Ok(f64::NEG_INFINITY);
            }
            next = end;
        }
    }

    fn take_in(&self, state: &mut State, taken: &mut [usize; 2]) {
        let scratch = state.scratch();
        for (side, half) in self.halves.iter().enumerate() {
            if taken[side] < half.len() {
                state.factors.each(|factor| {
                    factor.extend(scratch + side, state.table.select(&half[taken[side]..]));
                    factor.guide(scratch + side, state.table.select(half));
                });
                taken[side] = half.len();
            }
        }
    }

    /// Carries out the proposal that was made last.
    pub fn accept(&mut self, state: &mut State, proposal: &Proposal, rng: &mut Rng) {
        let (scratch, [first, second]) = (state.scratch(), proposal.slots);
        let mut install = |from, to| {
            state.factors.each(|factor| {
                factor.swap(from, to);
                factor.settle(to);
            });
        };
        if first == second {
            let vacant = state.partition.clusters();
            install(scratch, first);
            install(scratch + 1, vacant);
            self.halves[1].iter().for_each(|&row| state.partition.reseat(row as usize, vacant));
        } else {
            install(scratch + 2, first);
            while let Some(&row) = state.partition.members(second).last() {
                state.partition.reseat(row as usize, first);
            }
            state.close(second);
        }
        state.open_vacant(rng);
    }
}
