//! How much of each move a sweep makes.
//!
//! Warm-up adapts it to the chain, by counts and never by the clock, so that a seed fixes the draws. It
//! then stays as it is, because moves whose number depends on the state would bias the chain.

use serde::Deserialize;

/// Which moves change the partition. Tests use one alone, since a right move can hide a wrong one.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Moves {
    #[default]
    All,
    Gibbs,
    SplitMerge,
    Blocked,
}

/// Early sweeps try more merges, to be rid of the clusters that the start made too many.
const EARLY_SWEEPS: f64 = 50.0;

/// Blocked passes pay only in clusters so large that their sizes mix more slowly than their number.
const BLOCKED_ROWS_PER_CLUSTER: f64 = 500.0;
const BLOCKED_MOBILITY: f64 = 0.3;
/// Reflection needs several passes in a row to gain anything.
const BLOCKED_PASSES: usize = 6;

#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub gibbs: bool,
    pub split_merges: usize,
    pub blocked_passes: usize,
    moves: Moves,
    /// How many sweeps were seen, and running means of their clusters and of the share of rows that moved.
    seen: f64,
    clusters: f64,
    mobility: f64,
}

impl Schedule {
    pub fn new(moves: Moves) -> Self {
        let (gibbs, split_merges, blocked_passes) = match moves {
            Moves::All => (true, 2, 0),
            Moves::Gibbs => (true, 0, 0),
            Moves::SplitMerge => (false, 4, 0),
            Moves::Blocked => (false, 0, 3),
        };
        Self { gibbs, split_merges, blocked_passes, moves, seen: 0.0, clusters: 0.0, mobility: 0.0 }
    }

    pub fn adapt(&mut self, rows: usize, clusters: usize, moved: usize) {
        if self.moves != Moves::All {
            return;
        }
        self.seen += 1.0;
        let rate = 1.0 / (1.0 + self.seen / 8.0).floor();
        self.clusters += rate * (clusters as f64 - self.clusters);
        self.mobility += rate * (moved as f64 / rows as f64 - self.mobility);
        self.split_merges = 1 + (self.clusters / if self.seen < EARLY_SWEEPS { 2.0 } else { 10.0 }) as usize;
        // Rows move often where clusters overlap, and that is where sizes drift slowly.
        let overlapping = self.seen >= EARLY_SWEEPS && self.mobility > BLOCKED_MOBILITY;
        let large = rows as f64 > BLOCKED_ROWS_PER_CLUSTER * self.clusters;
        self.blocked_passes = if overlapping && large { BLOCKED_PASSES } else { 0 };
    }
}
