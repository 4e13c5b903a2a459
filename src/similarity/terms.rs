//! The cached numbers from which a row is scored against four clusters at once.
//!
//! Each term has two values: one to predict a row that would *join* the cluster, and one to predict a
//! member from the other members, so that it may *stay*. Most rows stay, and then nothing is rewritten.

use fearless_simd::prelude::*;

use crate::math::vector::{Block, LANES, Mask, Vector};

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Pair {
    join: Block,
    stay: Block,
}

impl Pair {
    /// The values for staying in the lane marked `own`, and for joining in the others.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, own: Mask<S>) -> Vector<S> {
        own.select(self.stay.load(simd), self.join.load(simd))
    }

    #[inline(always)]
    pub fn set(&mut self, slot: usize, join: f64, stay: f64) {
        self.join.0[slot % LANES] = join;
        self.stay.0[slot % LANES] = stay;
    }

    pub fn get(&self, slot: usize) -> (f64, f64) {
        (self.join.0[slot % LANES], self.stay.0[slot % LANES])
    }
}

/// One family's terms in one block of slots.
#[derive(Clone, Copy)]
pub struct Terms<'a, S: Simd> {
    pub simd: S,
    pub pairs: &'a [Pair],
    pub own: Mask<S>,
}

impl<S: Simd> Terms<'_, S> {
    #[inline(always)]
    pub fn get(self, term: usize) -> Vector<S> {
        self.pairs[term].load(self.simd, self.own)
    }

    /// A term that is the same for joining and for staying.
    #[inline(always)]
    pub fn plain(self, term: usize) -> Vector<S> {
        self.pairs[term].join.load(self.simd)
    }
}

/// One family's terms in one slot.
pub struct TermWriter<'a> {
    pub pairs: &'a mut [Pair],
    pub slot: usize,
}

impl TermWriter<'_> {
    /// Both values must be finite, even where the cluster has no row that could stay.
    #[inline(always)]
    pub fn set(&mut self, term: usize, join: f64, stay: f64) {
        self.pairs[term].set(self.slot, join, stay);
    }

    #[inline(always)]
    pub fn set_plain(&mut self, term: usize, value: f64) {
        self.set(term, value, value);
    }
}
