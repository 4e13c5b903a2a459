//! A generalised linear model's densities: of one row in many clusters, and of many rows in one.

use fearless_simd::prelude::*;

use super::problem::entered;
use super::{Glm, Likelihood};
use crate::math::vector::{Block, Vector};
use crate::outcome::common::Entry;
use crate::tile::{Strip, Tile};

impl<L: Likelihood> Glm<L> {
    #[inline(always)]
    pub(super) fn score_with<S: Simd>(&mut self, simd: S, row: &[f64], first: usize, scores: &mut [Block]) {
        let Self { likelihood, shifts, predictors, common, coefficients, eta, own_shifts, .. } = self;
        let response = likelihood.columns().map(|column| row[column]);
        if (response[0] + response[1]).is_nan() {
            return;
        }
        // What all clusters share is summed once, and what enters every channel stays in a register.
        let mut shared = 0.0;
        own_shifts.iter_mut().zip(&*shifts).for_each(|(own, &shift)| *own = shift);
        for (term, channel, effect) in common.entries() {
            match channel {
                Some(channel) => own_shifts[channel] += effect * term.value(row),
                None => shared += effect * term.value(row),
            }
        }
        let response = [Vector::splat(simd, response[0]), Vector::splat(simd, response[1])];
        for (block, score) in scores.iter_mut().enumerate() {
            let coefficients = &coefficients[(first + block) * predictors.terms.len()..];
            let mut common = Vector::splat(simd, shared);
            for &term in predictors.common_terms() {
                common = coefficients[term].load(simd).mul_add(predictors.terms[term].value(row), common);
            }
            for (eta, &shift) in eta.iter_mut().zip(&*own_shifts) {
                eta.store(common + shift);
            }
            for &(term, channel) in predictors.channel_terms() {
                eta[channel].accumulate(simd, coefficients[term].load(simd) * predictors.terms[term].value(row));
            }
            score.accumulate(simd, likelihood.evaluate(simd, response, eta, &mut []));
        }
    }

    #[inline(always)]
    pub(super) fn score_tile_with<S: Simd>(&self, simd: S, tile: &Tile, slots: &[usize], scores: &mut [Strip]) {
        let (mut eta, mut shared) = (self.eta.clone(), self.eta.clone());
        let [first, second] = self.likelihood.columns().map(|column| tile.column(column));
        for (block, (first, second)) in first.iter().zip(second).enumerate() {
            let response = [first.load(simd), second.load(simd)];
            shared.iter_mut().zip(&self.shifts).for_each(|(eta, &shift)| eta.store(Vector::splat(simd, shift)));
            for entry in self.common.entries() {
                add_term(simd, &mut shared, entry, tile, block);
            }
            for (&slot, scores) in slots.iter().zip(scores.iter_mut()) {
                eta.iter_mut().zip(&shared).for_each(|(eta, shared)| eta.store(shared.load(simd)));
                for entry in self.predictors.entries(self.clusters[slot].iter().copied()) {
                    add_term(simd, &mut eta, entry, tile, block);
                }
                let (density, before) =
                    (self.likelihood.evaluate(simd, response, &eta, &mut []), scores[block].load(simd));
                scores[block].store((response[0] + response[1]).is_nan().select(before, before + density));
            }
        }
    }
}

#[inline(always)]
fn add_term<S: Simd>(simd: S, eta: &mut [Block], (term, channel, value): Entry, tile: &Tile, block: usize) {
    let part = term.values(simd, tile, block) * value;
    for eta in entered(eta, channel.unwrap_or(usize::MAX)) {
        eta.accumulate(simd, part);
    }
}
