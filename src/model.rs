//! A model as data, and the factors that it stands for.

use serde::Deserialize;

use crate::error::{Error, Result};
use crate::factor::{Factor, Factors};
use crate::outcome::OutcomeSpec;
use crate::partition::Exchangeable;
use crate::similarity::{Categorical, Columns, Count, Family, Normal, OwnVariance};
use crate::table::Table;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub partition: Exchangeable,
    pub outcome: Option<OutcomeSpec>,
    pub similarities: Vec<Similarity>,
}

/// Registers the families that can be similarities.
macro_rules! similarities {
    ($($family:ident),+) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(tag = "kind")]
        pub enum Similarity {
            $($family($family)),+
        }

        impl Model {
            fn similarity_factors(&self, table: &Table) -> Result<Vec<Box<dyn Factor>>> {
                let mut factors = Vec::new();
                $(
                    let families = self.similarities.iter().filter_map(|similarity| match similarity {
                        Similarity::$family(family) => Some(family.clone()),
                        _ => None,
                    });
                    factors.extend(factor(families.collect(), table)?);
                )+
                Ok(factors)
            }
        }
    };
}

similarities!(Normal, OwnVariance, Categorical, Count);

fn factor<F: Family>(families: Vec<F>, table: &Table) -> Result<Option<Box<dyn Factor>>> {
    Ok(if families.is_empty() { None } else { Some(Box::new(Columns::new(families, table)?)) })
}

impl Model {
    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|error| Error::Invalid(format!("the model is malformed: {error}")))
    }

    pub fn factors(&self, table: &Table) -> Result<Factors> {
        Ok(Factors {
            outcome: self.outcome.as_ref().map(|outcome| outcome.build(table)).transpose()?,
            similarities: self.similarity_factors(table)?,
        })
    }
}
