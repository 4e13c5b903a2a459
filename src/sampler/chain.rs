//! One Markov chain: where it starts, and what a sweep consists of.

use rand::seq::SliceRandom;
use serde::Deserialize;

use super::{Gibbs, SplitMerge};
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

/// Which moves change the partition. Tests use one alone, since a right move can hide a wrong one.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Moves {
    #[default]
    All,
    Gibbs,
    SplitMerge,
}

pub struct Chain {
    pub state: State,
    pub rng: Rng,
    moves: Moves,
    gibbs: Gibbs,
    split_merge: SplitMerge,
    sweeps: u64,
}

impl Chain {
    /// Starts chain number `index`: random rows found some clusters, and the others join them in turn.
    pub fn start(
        model: &Model,
        table: &Table,
        moves: Moves,
        seed: u64,
        index: usize,
        job: &Job,
    ) -> Result<Self> {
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
        let (mut gibbs, founders) = (Gibbs::default(), state.partition.clusters());
        gibbs.seat(&mut state, &rows[founders..], &mut rng, job)?;
        state.update(&mut rng);
        Ok(Self { state, rng, moves, gibbs, split_merge: SplitMerge::default(), sweeps: 0 })
    }

    pub fn sweep(&mut self, job: &Job) -> Result<()> {
        let Self { state, rng, .. } = self;
        if self.moves != Moves::SplitMerge {
            self.gibbs.sweep(state, rng, job)?;
        }
        if self.moves != Moves::Gibbs {
            static N: std::sync::LazyLock<f64> =
                std::sync::LazyLock::new(|| std::env::var("SM").map_or(2.0, |s| s.parse().unwrap()));
            for _ in 0..((self.sweeps + 1) as f64 * *N) as u64 - (self.sweeps as f64 * *N) as u64 {
                self.split_merge.step(state, rng, job)?;
            }
        }
        self.sweeps += 1;
        if self.sweeps.is_power_of_two() || self.sweeps.is_multiple_of(RELOAD_PERIOD) {
            state.reload();
        }
        state.update(rng);
        ensure(
            state.partition.clusters() < MAX_CLUSTERS,
            "the model favours more clusters than can be stored",
        )
    }
}
