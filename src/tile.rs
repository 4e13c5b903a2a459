//! A few consecutive rows laid out by column, for kernels that score eight rows at a time.

use std::cell::OnceCell;
use std::ops::Range;

use crate::math::vector::{Block, LANES};
use crate::table::Table;

/// Tiles this long stay in the first-level cache.
pub const TILE_ROWS: usize = 64;

/// One number for each row of a tile.
pub type Strip = [Block; TILE_ROWS / LANES];

/// Room for a tile's columns, which outlives the tile.
pub type Strips = Vec<OnceCell<Strip>>;

/// A column is laid out when it is first asked for, as selection may leave most of them unused.
pub struct Tile<'a> {
    values: &'a [f64],
    columns: &'a [OnceCell<Strip>],
    blocks: usize,
}

impl<'a> Tile<'a> {
    /// Takes up to [`TILE_ROWS`] rows. Lanes beyond them hold zeros.
    pub fn new(table: &'a Table, rows: Range<usize>, columns: &'a mut Strips) -> Self {
        columns.resize_with(table.width(), OnceCell::new);
        columns.iter_mut().filter(|column| column.get().is_some()).for_each(|column| *column = OnceCell::new());
        Self { blocks: rows.len().div_ceil(LANES), values: table.span(rows), columns }
    }

    pub fn blocks(&self) -> usize {
        self.blocks
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[Block] {
        let value = |row: usize| self.values.get(row * self.columns.len() + column).copied().unwrap_or(0.0);
        let block = |block: usize| Block(std::array::from_fn(|lane| value(block * LANES + lane)));
        &self.columns[column].get_or_init(|| std::array::from_fn(block))[..self.blocks]
    }
}
