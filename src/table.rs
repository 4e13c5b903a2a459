//! The numbers that a model reads.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Result, ensure};
use crate::math::vector::LANES;

/// Tables of more values than this leave the caches. Their scattered rows are fetched this many at a time.
const CACHED_VALUES: usize = 1 << 17;
const FETCHED_ROWS: usize = 64;

/// A row-major table in which NaN is a missing value and a category is its level's index.
///
/// Clones share their values until one of them writes, so only chains that draw latent values pay
/// for a copy.
#[derive(Clone, Debug)]
pub struct Table {
    values: Arc<Vec<f64>>,
    rows: usize,
    width: usize,
}

impl Table {
    pub fn new(values: Vec<f64>, rows: usize, width: usize) -> Result<Self> {
        ensure(width > 0 && rows.checked_mul(width) == Some(values.len()), "the table is not rectangular")?;
        ensure(u32::try_from(rows).is_ok(), "the table has too many rows")?;
        ensure(!values.iter().any(|value| value.is_infinite()), "the table holds an infinite value")?;
        Ok(Self { values: Arc::new(values), rows, width })
    }

    /// This table with missing values in further columns, which are for latent values.
    pub fn widened(&self, width: usize) -> Self {
        if width == self.width {
            return self.clone();
        }
        let mut values = vec![f64::NAN; self.rows * width];
        values
            .chunks_exact_mut(width)
            .enumerate()
            .for_each(|(row, wide)| wide[..self.width].copy_from_slice(self.row(row)));
        Self { values: Arc::new(values), rows: self.rows, width }
    }

    /// A table of these rows.
    pub fn subset(&self, rows: &[u32]) -> Self {
        Self {
            values: Arc::new(self.select(rows).iter().flatten().copied().collect()),
            rows: rows.len(),
            width: self.width,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.width
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    /// These rows' numbers. It reads the rows ahead, a few at a time, so that their waits for memory overlap.
    pub fn fetching<'a>(&'a self, rows: &'a [u32]) -> impl Iterator<Item = usize> + 'a {
        rows.chunks(FETCHED_ROWS).flat_map(|rows| {
            if self.values.len() > CACHED_VALUES {
                let lines = |row: &[f64]| row.iter().step_by(LANES).sum::<f64>() + row[self.width - 1];
                std::hint::black_box(self.select(rows).iter().map(lines).sum::<f64>());
            }
            rows.iter().map(|&row| row as usize)
        })
    }

    /// Consecutive rows, one after another.
    pub fn span(&self, rows: Range<usize>) -> &[f64] {
        &self.values[rows.start * self.width..rows.end * self.width]
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        Arc::make_mut(&mut self.values).chunks_exact_mut(self.width)
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut Arc::make_mut(&mut self.values)[row * self.width..][..self.width]
    }

    /// Checks that a column exists, and that its observed values are `valid`.
    pub fn check(&self, column: usize, valid: impl Fn(f64) -> bool) -> Result<()> {
        ensure(column < self.width, "a part names a column that the table lacks")?;
        ensure(self.observed(column).all(valid), "a column holds a value that its part cannot read")
    }

    /// The values of a column that are not missing.
    pub fn observed(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        self.values.iter().skip(column).step_by(self.width).copied().filter(|value| !value.is_nan())
    }

    pub fn select<'a>(&'a self, indices: &'a [u32]) -> Rows<'a> {
        Rows { values: &self.values, width: self.width, indices }
    }
}

/// Some rows of a table, usually those of one cluster.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    values: &'a [f64],
    width: usize,
    indices: &'a [u32],
}

impl<'a> Rows<'a> {
    pub const NONE: Self = Self { values: &[], width: 0, indices: &[] };

    pub fn one(row: &'a [f64]) -> Self {
        Self { values: row, width: row.len(), indices: &[0] }
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [f64]> + Clone {
        self.indices.iter().map(move |&index| &self.values[index as usize * self.width..][..self.width])
    }
}
