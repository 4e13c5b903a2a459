//! The cached numbers from which a row is scored against eight clusters at once.
//!
//! Each term has two values: one to predict a row that would *join* the cluster, and one to predict a
//! member from the other members, so that it may *stay*. Most rows stay, and then nothing is rewritten.

use fearless_simd::prelude::*;

use crate::math::vector::{self, Block, LANES, Mask, Vector};

#[derive(Clone, Copy, Debug, Default)]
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

/// A sum of log densities. Factors with the same power are multiplied before their log is taken.
pub struct LogSum<S: Simd> {
    sum: Vector<S>,
    /// A base and a power whose log has yet to be added.
    pending: Option<(Vector<S>, Vector<S>)>,
}

impl<S: Simd> LogSum<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self { sum: Vector::splat(simd, 0.0), pending: None }
    }

    #[inline(always)]
    pub fn add(&mut self, log_density: Vector<S>) {
        self.sum += log_density;
    }

    /// Adds `power × ln(base)`, for a base between 1e-200 and 1e200.
    #[inline(always)]
    pub fn add_power(&mut self, mut base: Vector<S>, power: Vector<S>) {
        if let Some((product, shared)) = self.pending {
            if (shared.simd_eq(power) & product.simd_lt(1e100) & product.simd_gt(1e-100)).all_true() {
                base *= product;
            } else {
                self.sum = self.total();
            }
        }
        self.pending = Some((base, power));
    }

    #[inline(always)]
    pub fn total(&self) -> Vector<S> {
        match self.pending {
            Some((base, power)) => vector::ln(base).mul_add(power, self.sum),
            None => self.sum,
        }
    }
}
