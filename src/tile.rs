//! A few consecutive rows laid out by column, for kernels that score eight rows at a time.

use std::ops::Range;

use crate::math::vector::{Block, LANES};
use crate::table::Table;

/// Tiles this long stay in the first-level cache.
pub const TILE_ROWS: usize = 64;

/// One number for each row of a tile.
pub type Strip = [Block; TILE_ROWS / LANES];

#[derive(Default)]
pub struct Tile {
    columns: Vec<Strip>,
    blocks: usize,
}

impl Tile {
    /// Takes up to [`TILE_ROWS`] rows. Lanes beyond them hold values of the same column or zeros.
    pub fn fill(&mut self, table: &Table, rows: Range<usize>) {
        self.columns.resize(table.width(), Strip::default());
        self.blocks = rows.len().div_ceil(LANES);
        for (index, row) in rows.take(TILE_ROWS).enumerate() {
            for (column, &value) in self.columns.iter_mut().zip(table.row(row)) {
                column[index / LANES].0[index % LANES] = value;
            }
        }
    }

    pub fn blocks(&self) -> usize {
        self.blocks
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[Block] {
        &self.columns[column][..self.blocks]
    }
}
