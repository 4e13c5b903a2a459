//! Outcomes: factors for the response that can also predict it.

mod normal;

use serde::Deserialize;

use crate::error::Result;
use crate::factor::Factor;
use crate::posterior::Mixture;
use crate::similarity::{Columns, Normal};
use crate::table::Table;

/// Unlike a similarity's, an outcome's scores are whole log densities.
pub trait Outcome: Factor {
    /// Appends the parameters of a new row's predictive distribution in a slot.
    fn predictive(&mut self, slot: usize, row: &[f64], parameters: &mut Vec<f64>);

    /// The numbers that report a mixture of those distributions.
    fn summarize(&self, mixture: &Mixture, coverage: f64) -> Vec<f64>;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind")]
pub enum OutcomeSpec {
    Normal(Normal),
}

impl OutcomeSpec {
    pub fn build(&self, table: &Table) -> Result<Box<dyn Outcome>> {
        match self {
            Self::Normal(family) => Ok(Box::new(Columns::new([family.clone()], table)?)),
        }
    }
}
