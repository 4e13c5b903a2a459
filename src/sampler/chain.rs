//! One Markov chain, and what a sweep consists of under each kind of prior.

use super::{Blocked, Gibbs, Moves, Schedule, SplitMerge, exact_runs, nested, rows, runs, start};
use crate::draws::Draw;
use crate::error::{Result, ensure};
use crate::math::random::{self, Rng};
use crate::model::Model;
use crate::partition::{MAX_CLUSTERS, Prior};
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

/// Sweeps between recomputing the statistics, which adding and removing rows slowly rounds. A blocked sweep costs
/// less than that does.
const RELOAD_PERIOD: u64 = 64;
const BLOCKED_RELOAD_PERIOD: u64 = 512;

pub struct Chain {
    pub state: State,
    pub rng: Rng,
    schedule: Schedule,
    gibbs: Gibbs,
    blocked: Blocked,
    split_merge: SplitMerge,
    /// Under the blocked sampler, rows that get a collapsed visit too. Tiny clusters are made of such, and would
    /// otherwise come and go slowly. Only warm-up changes the list.
    strays: Vec<u32>,
    sweeps: u64,
}

impl Chain {
    /// Starts chain number `index`.
    pub fn start(model: &Model, table: &Table, moves: Moves, seed: u64, index: usize, job: &Job) -> Result<Self> {
        let mut rng = random::stream(seed, index as u64);
        Ok(Self::at(start::start(model, table, moves, index, &mut rng, job)?, rng, moves))
    }

    /// Goes on from a stored draw.
    pub fn resume(model: &Model, table: &Table, moves: Moves, draw: Draw, rng: Rng) -> Result<Self> {
        let mut state = State::new(model, table)?;
        state.restore(draw)?;
        Ok(Self::at(state, rng, moves))
    }

    pub(super) fn at(state: State, rng: Rng, moves: Moves) -> Self {
        let (gibbs, blocked, split_merge) = Default::default();
        Self {
            schedule: Schedule::new(moves, &state.prior),
            state,
            rng,
            gibbs,
            blocked,
            split_merge,
            strays: Vec::new(),
            sweeps: 0,
        }
    }

    /// A sweep of the warm-up, from which the schedule learns.
    pub fn warm(&mut self, job: &Job) -> Result<()> {
        let moved = self.sweep(job)?;
        self.schedule.adapt(&self.state, moved);
        if let (Some(share), (mut layer, Prior::Exchangeable(prior))) =
            (self.schedule.stray_share(), self.state.parts())
        {
            self.strays = self.gibbs.strays(&mut layer, prior, share, job)?;
        }
        Ok(())
    }

    /// Returns how many rows a pass over them moved, under an exchangeable prior.
    pub fn sweep(&mut self, job: &Job) -> Result<usize> {
        let Self { state, rng, schedule, split_merge, .. } = self;
        let ((mut layer, prior), mut moved) = (state.parts(), 0);
        let layer = &mut layer;
        match prior {
            Prior::Exchangeable(prior) => {
                if schedule.gibbs {
                    moved = self.gibbs.sweep(layer, prior, 0..layer.partition.rows(), rng, job)?;
                } else if !self.strays.is_empty() {
                    self.gibbs.sweep(layer, prior, layer.table.fetching(&self.strays), rng, job)?;
                }
                for attempt in 0..schedule.split_merges {
                    split_merge.largest = schedule.largest_split(self.sweeps, attempt, layer.partition.rows());
                    split_merge.step(layer, prior, rng, job)?;
                }
                let blocked = self.blocked.run(layer, prior, schedule.blocked_passes, rng, job)?;
                moved = if schedule.gibbs { moved } else { blocked };
            }
            Prior::Nested(prior) => {
                if schedule.gibbs {
                    rows::sweep(layer, prior.as_mut(), rng, job)?;
                }
                (0..schedule.split_merges)
                    .try_for_each(|_| nested::split_or_merge(split_merge, layer, prior, rng, job).map(drop))?;
                (0..schedule.group_moves).for_each(|_| nested::transfer(layer, prior, rng));
                ensure(prior.inner.clusters() < MAX_CLUSTERS, "the model favours more clusters than can be stored")?;
            }
            Prior::Runs(prior) => {
                job.check()?;
                if schedule.gibbs && prior.exact {
                    exact_runs::draw(layer, prior, rng, job)?;
                }
                (0..schedule.split_merges).for_each(|_| _ = runs::split_or_merge(layer, prior, rng));
                (0..schedule.group_moves).for_each(|_| _ = runs::shift(layer, prior, rng));
            }
            Prior::Sticks(prior) => {
                job.check()?;
                if schedule.gibbs {
                    rows::sweep(layer, prior, rng, job)?;
                }
                (0..schedule.group_moves).for_each(|_| prior.swap_labels(layer, rng));
                prior.check()?;
            }
        }

        self.sweeps += 1;
        let period = if schedule.gibbs { RELOAD_PERIOD } else { BLOCKED_RELOAD_PERIOD };
        if self.sweeps.is_power_of_two() && schedule.gibbs || self.sweeps.is_multiple_of(period) {
            state.reload();
        }
        state.update(rng);
        ensure(state.partition.clusters() < MAX_CLUSTERS, "the model favours more clusters than can be stored")?;
        Ok(moved)
    }
}
