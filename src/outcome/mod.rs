//! Outcomes: factors for the response that can also predict it.

mod design;
mod linear;
mod normal;
mod spike_slab;
mod variance_groups;

use serde::Deserialize;

use crate::error::Result;
use crate::factor::Factor;
use crate::posterior::Mixture;
use crate::similarity::{Columns, Normal};
use crate::table::Table;

/// Unlike a similarity's, an outcome's scores are whole log densities.
pub trait Outcome: Factor {
    /// The columns that the outcome reads besides the response. It needs a value in each.
    fn inputs(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Appends the parameters of a new row's predictive distribution in a slot.
    fn predictive(&mut self, slot: usize, row: &[f64], parameters: &mut Vec<f64>);

    /// The numbers that report a mixture of those distributions.
    fn summarize(&self, mixture: &Mixture, coverage: f64) -> Vec<f64>;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind")]
pub enum OutcomeSpec {
    Normal(Normal),
    Linear(linear::LinearSpec),
}

impl OutcomeSpec {
    /// `width` is the number of table columns, and grows by any latent ones that the outcome needs.
    pub fn build(&self, table: &Table, width: &mut usize) -> Result<Box<dyn Outcome>> {
        Ok(match self {
            Self::Normal(family) => Box::new(Columns::new([family.clone()], table)?),
            Self::Linear(spec) => Box::new(spec.build(table, width)?),
        })
    }
}
