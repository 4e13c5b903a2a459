//! What draws say: predictions, point partitions and descriptions of clusters.

mod describe;
mod hazard_mixture;
mod information;
mod mixture;
mod new_rows;
mod normal_mixture;
mod point_partition;
mod predict;

pub use hazard_mixture::HazardMixture;
pub use mixture::Mixture;
use new_rows::Visit;
pub use normal_mixture::NormalMixture;
pub use point_partition::{Loss, point_partition};

use crate::draws::{Draw, Draws};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::table::Table;

/// A model, the table that it was fitted to, and the draws of all chains.
pub struct Posterior<'a> {
    model: &'a Model,
    table: &'a Table,
    draws: Vec<Draw<'a>>,
    /// Seeds what summaries draw, so that they depend on the fit alone.
    seed: u64,
}

impl<'a> Posterior<'a> {
    pub fn new(model: &'a Model, table: &'a Table, draws: &'a Draws, seed: u64) -> Result<Self> {
        let draws = draws.split().ok_or_else(|| Error::Invalid("the draws are empty or incomplete".into()))?;
        // The chains used the seed's own streams.
        Ok(Self { model, table, draws, seed: !seed })
    }
}
