//! Splits a cluster or merges two, by sequential allocation (Dahl and Newcomb, 2022).
//!
//! Two anchor rows start two halves, and the other rows join one or the other in random order. A
//! merge is the reverse move, so it replays that allocation to learn how likely its undoing is. Its second
//! cluster is drawn by how well the first anchor would fit there, as most pairs have no chance.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::error::Result;
use crate::factor::Kept;
use crate::math::random::{self, Rng};
use crate::math::vector::{self, Block, LANES, lane, lane_mut};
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
    /// How well the first anchor fits each slot.
    affinities: Vec<Block>,
}

/// The first anchor is drawn from all rows with this probability, and else from a cluster drawn at random.
/// That gives large and small clusters their turns.
const BY_ROW: f64 = 0.5;

/// The probability that a given row, in a cluster of `size`, is the first anchor.
fn anchor_probability(rows: usize, clusters: usize, size: usize) -> f64 {
    BY_ROW / rows as f64 + (1.0 - BY_ROW) / (clusters * size) as f64
}

/// The log ratio of the probabilities of picking two anchors: in a merge, where the second cluster is
/// drawn with probability `share`, and in the split of one of `clusters` clusters that the merge undoes.
fn log_picking(rows: usize, clusters: usize, [a, b]: [usize; 2], share: f64) -> f64 {
    let merge = anchor_probability(rows, clusters + 1, a) * share / b as f64;
    (merge * (a + b - 1) as f64 / anchor_probability(rows, clusters, a + b)).ln()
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
    pub fn propose(&mut self, state: &mut State, threshold: f64, rng: &mut Rng, job: &Job) -> Result<Option<Proposal>> {
        let partition = &state.partition;
        let anchor = if random::uniform(rng) < BY_ROW {
            rng.random_range(0..partition.rows()) as u32
        } else {
            let members = partition.members(rng.random_range(0..partition.clusters()));
            members[rng.random_range(0..members.len())]
        };
        if rng.random() {
            self.propose_split(state, anchor, rng, job)
        } else {
            self.propose_merge(state, anchor, threshold, rng, job)
        }
    }

    /// Weighs the clusters other than the anchor's own, and the second half if it has `half` rows. Returns the total.
    fn weigh_partners(&mut self, state: &mut State, anchor: u32, half: Option<usize>) -> f64 {
        let (own, scratch) = (state.partition.label(anchor as usize), state.scratch());
        self.affinities.clear();
        self.affinities.resize(scratch / LANES + usize::from(half.is_some()), Block([f64::NEG_INFINITY; LANES]));
        let others = state.partition.sizes().enumerate().filter(|&(slot, _)| slot != own);
        for (slot, size) in others.chain(half.map(|size| (scratch + 1, size))) {
            *lane_mut(&mut self.affinities, slot) = state.prior.log_join(size);
        }
        state.factors.each(|factor| factor.score(state.table.row(anchor as usize), None, 0, &mut self.affinities));
        vector::exp_relative(&mut self.affinities).1
    }

    fn propose_split(&mut self, state: &mut State, anchor: u32, rng: &mut Rng, job: &Job) -> Result<Option<Proposal>> {
        let (slot, clusters, scratch) =
            (state.partition.label(anchor as usize), state.partition.clusters(), state.scratch());
        if state.partition.size(slot) == 1 || state.prior.log_open(clusters) == f64::NEG_INFINITY {
            return Ok(None);
        }
        self.rows.clear();
        self.rows.extend_from_slice(state.partition.members(slot));
        self.rows.swap(0, state.partition.position(anchor as usize));
        self.rows[1..].shuffle(rng);
        let log_allocation = self.allocate(state, None, f64::NEG_INFINITY, rng, job)?;
        let sizes = self.halves.each_ref().map(Vec::len);
        let log_target = state.prior.log_split(clusters, sizes)
            + weigh(state, scratch, Some(&self.halves[0]), rng)
            + weigh(state, scratch + 1, Some(&self.halves[1]), rng)
            - weigh(state, slot, None, rng);
        state.factors.each(|factor| factor.settle(scratch + 1));
        let total = self.weigh_partners(state, anchor, Some(sizes[1]));
        let share = lane(&self.affinities, scratch + 1) / total;
        let log_proposal = log_picking(state.partition.rows(), clusters, sizes, share) - log_allocation;
        Ok(Some(Proposal { slots: [slot; 2], log_target, log_proposal }))
    }

    fn propose_merge(
        &mut self,
        state: &mut State,
        anchor: u32,
        threshold: f64,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<Option<Proposal>> {
        let (clusters, merged) = (state.partition.clusters() - 1, state.scratch() + 2);
        if clusters == 0 {
            return Ok(None);
        }
        let total = self.weigh_partners(state, anchor, None);
        if total == 0.0 {
            return Ok(None);
        }
        let partner = vector::locate(&self.affinities, random::uniform(rng) * total);
        let slots = [state.partition.label(anchor as usize), partner];
        let sizes = slots.map(|slot| state.partition.size(slot));
        let log_picking = log_picking(state.partition.rows(), clusters, sizes, lane(&self.affinities, partner) / total);
        self.rows.clear();
        slots.iter().for_each(|&slot| self.rows.extend_from_slice(state.partition.members(slot)));
        state.factors.each(|factor| factor.pool(slots[0], slots[1], merged));
        let log_target = weigh(state, merged, Some(&self.rows), rng)
            - weigh(state, slots[0], None, rng)
            - weigh(state, slots[1], None, rng)
            - state.prior.log_split(clusters, sizes);
        let floor = threshold - log_target + log_picking;
        if floor >= 0.0 {
            return Ok(None);
        }
        self.rows.swap(0, state.partition.position(anchor as usize));
        self.rows.swap(1, sizes[0] + rng.random_range(0..sizes[1]));
        self.rows[2..].shuffle(rng);
        let log_allocation = self.allocate(state, Some(partner), floor, rng, job)?;
        Ok(Some(Proposal { slots, log_target, log_proposal: log_allocation - log_picking }))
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
            let prior = state.prior.log_join(taken[1]) - state.prior.log_join(taken[0]);
            let mut inverse = 1.0;
            for &row in &self.rows[next..end] {
                job.check()?;
                let (mut scores, values) = ([Block([f64::NEG_INFINITY; LANES])], state.table.row(row as usize));
                scores[0].0[..2].fill(0.0);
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
