//! One Markov chain: where it starts, and what a sweep consists of.

use rand::seq::SliceRandom;

use super::{Blocked, Gibbs, Moves, Schedule, SplitMerge};
use crate::draws::Draw;
use crate::error::{Result, ensure};
use crate::math::random::{self, Rng};
use crate::model::Model;
use crate::partition::MAX_CLUSTERS;
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

/// Successive chains start from this many clusters, so that their agreement means something.
const STARTING_CLUSTERS: [usize; 4] = [1, 20, 3, 8];

/// Sweeps between recomputing the statistics, which adding and removing rows slowly rounds.
const RELOAD_PERIOD: u64 = 64;

pub struct Chain {
    pub state: State,
    pub rng: Rng,
    schedule: Schedule,
    gibbs: Gibbs,
    blocked: Blocked,
    split_merge: SplitMerge,
    sweeps: u64,
}

impl Chain {
    /// Starts chain number `index`: random rows found some clusters, and the others join them in turn.
    pub fn start(model: &Model, table: &Table, moves: Moves, seed: u64, index: usize, job: &Job) -> Result<Self> {
        let (mut state, mut rng) = (State::new(model, table)?, random::stream(seed, index as u64));
        let mut rows: Vec<u32> = (0..table.rows() as u32).collect();
        rows.shuffle(&mut rng);
        state.open_vacant(&mut rng);
        for (slot, &row) in rows.iter().take(STARTING_CLUSTERS[index % STARTING_CLUSTERS.len()]).enumerate() {
            if slot > 0 && state.prior.log_open(slot) == f64::NEG_INFINITY {
                break;
            }
            state.seat(row as usize, slot, &mut rng);
        }
        let founders = state.partition.clusters();
        Gibbs::default().seat(&mut state, &rows[founders..], &mut rng, job)?;
        state.update(&mut rng);
        Ok(Self::at(state, rng, moves))
    }

    /// Goes on from a stored draw.
    pub fn resume(model: &Model, table: &Table, moves: Moves, draw: Draw, rng: Rng) -> Result<Self> {
        let mut state = State::new(model, table)?;
        state.restore(draw)?;
        Ok(Self::at(state, rng, moves))
    }

    fn at(state: State, rng: Rng, moves: Moves) -> Self {
        let (gibbs, blocked, split_merge) = Default::default();
        Self { state, rng, schedule: Schedule::new(moves), gibbs, blocked, split_merge, sweeps: 0 }
    }

    /// A sweep of the warm-up, from which the schedule learns.
    pub fn warm(&mut self, job: &Job) -> Result<()> {
        let moved = self.sweep(job)?;
        self.schedule.adapt(self.state.partition.rows(), self.state.partition.clusters(), moved);
        Ok(())
    }

    /// Returns how many rows the Gibbs step moved.
    pub fn sweep(&mut self, job: &Job) -> Result<usize> {
        let Self { state, rng, schedule, .. } = self;
        let moved = if schedule.gibbs { self.gibbs.sweep(state, rng, job)? } else { 0 };
        for _ in 0..schedule.split_merges {
            self.split_merge.step(state, rng, job)?;
        }
        self.blocked.run(state, schedule.blocked_passes, rng, job)?;
        self.sweeps += 1;
        if self.sweeps.is_power_of_two() || self.sweeps.is_multiple_of(RELOAD_PERIOD) {
            state.reload();
        }
        state.update(rng);
        ensure(state.partition.clusters() < MAX_CLUSTERS, "the model favours more clusters than can be stored")?;
        Ok(moved)
    }
}
