//! Missing values that the sampler draws: predictors, confounders and entries of multivariate blocks.
//!
//! A value's prior is whatever models its column: its similarity in the row's cluster, or its background.

use crate::draws::Tape;
use crate::factor::Factors;
use crate::math::random::{self, Rng};
use crate::partition::Partition;
use crate::table::Table;

/// Proposals come from the prior, so a response that pins a value down rejects many.
const TRIES: usize = 3;

pub struct Gaps {
    /// Rows with the columns that they lack.
    rows: Vec<(usize, Vec<usize>)>,
    /// Whether the outcome's linear predictor reads a column.
    is_input: Vec<bool>,
}

/// Those of `columns` that the row lacks.
pub fn lacking(row: &[f64], columns: &[usize]) -> Vec<usize> {
    columns.iter().copied().filter(|&column| row[column].is_nan()).collect()
}

impl Gaps {
    /// Finds the gaps that the factors cannot leave, and fills them with observed values to start from.
    pub fn fill(table: &mut Table, factors: &mut Factors) -> Self {
        let mut columns = factors.inputs();
        let mut is_input = vec![false; table.width()];
        columns.iter().for_each(|&column| is_input[column] = true);
        factors.each(|factor| columns.extend(factor.completes().into_iter().filter(|&column| !is_input[column])));
        let rows = (0..table.rows()).map(|row| (row, lacking(table.row(row), &columns)));
        let gaps: Vec<_> = rows.filter(|(_, columns)| !columns.is_empty()).collect();
        let mut observed = vec![Vec::new(); table.width()];
        for (row, columns) in &gaps {
            for &column in columns {
                if observed[column].is_empty() {
                    observed[column].extend(table.observed(column));
                }
                let position = row.checked_rem(observed[column].len());
                table.row_mut(*row)[column] = position.map_or(0.0, |position| observed[column][position]);
            }
        }
        Self { rows: gaps, is_input }
    }

    /// Proposes each value from its prior, and accepts an input's by the likelihood of the row's response.
    pub fn update(&self, table: &mut Table, partition: &Partition, factors: &mut Factors, rng: &mut Rng) {
        for (row, columns) in &self.rows {
            let (slot, values) = (partition.label(*row), table.row_mut(*row));
            factors.each(|factor| factor.remove(slot, values));
            for &column in columns {
                if !self.is_input[column] {
                    factors.simulate(slot, values, column, rng);
                    continue;
                }
                let mut current = factors.log_outcome(slot, values);
                for _ in 0..TRIES {
                    let candidate = factors.completed(slot, values, &[column], rng).into_owned();
                    let proposed = factors.log_outcome(slot, &candidate);
                    if random::ln_uniform(rng) < proposed - current {
                        values.copy_from_slice(&candidate);
                        current = proposed;
                    }
                }
            }
            factors.each(|factor| factor.add(slot, values));
        }
    }

    pub fn exchange(&self, table: &mut Table, tape: &mut Tape) {
        for (row, columns) in &self.rows {
            columns.iter().for_each(|&column| tape.number(&mut table.row_mut(*row)[column]));
        }
    }
}
