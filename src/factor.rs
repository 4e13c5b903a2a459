//! What a move needs from the outcome and the similarities.

use std::borrow::Cow;

use crate::draws::Tape;
use crate::math::random::Rng;
use crate::math::vector::{Block, LANES};
use crate::outcome::Outcome;
use crate::partition::Partition;
use crate::table::{Rows, Table};
use crate::tile::{Strip, Tile};

/// Whether [`Factor::weigh`] takes a cluster's kept parameters as they are or proposes new ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    Current,
    Proposed,
}

/// One factor of the posterior, `Π_j p(kept_j) p(rows of cluster j | kept_j, shared)`.
///
/// A factor holds clusters in numbered slots and knows nothing of the prior on partitions. Of a
/// cluster's parameters it integrates out those that it can; the rest are *kept*. *Shared*
/// parameters belong to no cluster.
pub trait Factor: Send + Sync {
    /// Makes room for at least this many slots.
    fn reserve(&mut self, slots: usize);

    /// Columns that the factor models, and in which it needs the sampler to draw what fitted rows lack.
    fn completes(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Empties a slot, leaving its kept parameters. [`Factor::extend`] must follow before it is scored.
    fn clear(&mut self, slot: usize);

    /// Empties a slot and draws its kept parameters from their prior.
    fn open(&mut self, slot: usize, rng: &mut Rng);

    fn swap(&mut self, a: usize, b: usize);

    fn add(&mut self, slot: usize, row: &[f64]);

    fn remove(&mut self, slot: usize, row: &[f64]);

    /// Adds many rows at once.
    fn extend(&mut self, slot: usize, rows: Rows);

    /// Adds the row's log predictive density in each slot to `scores`, which starts at block number
    /// `first`. In slot `own`, which holds the row, it is predicted from the other rows. Slots whose score
    /// is minus infinity may be skipped.
    fn score(&mut self, row: &[f64], own: Option<usize>, first: usize, scores: &mut [Block]);

    /// Moves the kept parameters of a slot that holds `rows` to values that suit them. It only steers
    /// split proposals, so any rule is valid.
    fn guide(&mut self, slot: usize, rows: Rows);

    /// Readies slot `into` for [`Factor::weigh`] on the rows of slots `a` and `b` together.
    fn pool(&mut self, _a: usize, _b: usize, _into: usize) {}

    /// The log of `p(kept) p(rows | kept) / q(kept | rows)` for a slot that holds `rows`, where `q` is
    /// the factor's proposal. With nothing kept, that is the log marginal likelihood.
    fn weigh(&mut self, slot: usize, rows: Rows, kept: Kept, rng: &mut Rng) -> f64;

    /// Draws every parameter of the first `clusters` slots, or reflects those that were drawn last.
    fn condition(&mut self, clusters: usize, reflect: bool, rng: &mut Rng);

    /// Adds each row's log density at the drawn parameters to each cluster's `scores`.
    fn score_tile(&self, tile: &Tile, scores: &mut [Strip]);

    /// Moves a row, and leaves both slots unready for [`Factor::score`].
    fn transfer(&mut self, from: usize, to: usize, row: &[f64]) {
        self.remove(from, row);
        self.add(to, row);
    }

    /// Readies a slot for scoring after [`Factor::weigh`] proposed parameters or [`Factor::transfer`] moved rows.
    fn settle(&mut self, _slot: usize) {}

    /// Updates the shared parameters, the occupied slots' kept ones and any latent values in the table,
    /// and draws the vacant slot's kept parameters afresh.
    fn update(&mut self, table: &mut Table, partition: &Partition, rng: &mut Rng);

    /// Records or restores all that [`Factor::update`] changes, for the occupied slots and the
    /// vacant one. After restoring, slots must be cleared and filled again.
    fn exchange(&mut self, table: &mut Table, partition: &Partition, tape: &mut Tape);

    /// Draws a new value of `column` for a row that is not in the slot, if this factor models it.
    fn simulate(&mut self, slot: usize, row: &mut [f64], column: usize, rng: &mut Rng);

    /// Draws what describes a cluster, and hands each number to `report` with its column.
    fn describe(&mut self, slot: usize, rows: Rows, rng: &mut Rng, report: &mut dyn FnMut(usize, f64));
}

/// The factors of a model.
pub struct Factors {
    pub outcome: Option<Box<dyn Outcome>>,
    pub similarities: Vec<Box<dyn Factor>>,
    /// These are the same in every cluster, so they only draw missing values.
    pub backgrounds: Vec<Box<dyn Factor>>,
    /// The number of table columns that the factors use, latent ones included.
    pub width: usize,
}

impl Factors {
    /// See [`Outcome::inputs`].
    pub fn inputs(&self) -> Vec<usize> {
        self.outcome.as_ref().map(|outcome| outcome.inputs()).unwrap_or_default()
    }

    /// Draws a column of a row that is not in the slot, as if it were, from whichever factor models it.
    pub fn simulate(&mut self, slot: usize, row: &mut [f64], column: usize, rng: &mut Rng) {
        self.each(|factor| factor.simulate(slot, row, column, rng));
        self.backgrounds.iter_mut().for_each(|background| background.simulate(0, row, column, rng));
    }

    /// A row with these columns simulated.
    #[inline]
    pub fn completed<'a>(&mut self, slot: usize, row: &'a [f64], columns: &[usize], rng: &mut Rng) -> Cow<'a, [f64]> {
        let mut row = Cow::Borrowed(row);
        columns.iter().for_each(|&column| self.simulate(slot, row.to_mut(), column, rng));
        row
    }

    /// The log density of the response of a row that is not in the slot.
    pub fn log_outcome(&mut self, slot: usize, row: &[f64]) -> f64 {
        let mut scores = [Block([f64::NEG_INFINITY; LANES])];
        scores[0].0[slot % LANES] = 0.0;
        self.outcome.iter_mut().for_each(|outcome| outcome.score(row, None, slot / LANES, &mut scores));
        scores[0].0[slot % LANES]
    }

    #[inline(always)]
    pub fn each(&mut self, mut action: impl FnMut(&mut dyn Factor)) {
        if let Some(outcome) = &mut self.outcome {
            action(outcome.as_mut());
        }
        for similarity in &mut self.similarities {
            action(similarity.as_mut());
        }
    }
}
