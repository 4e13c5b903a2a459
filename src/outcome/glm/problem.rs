//! The likelihood of some rows as a function of a few coefficients, with its derivatives.

use std::cell::OnceCell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::likelihood::{Likelihood, Slopes};
use crate::math::special::ln_normal;
use crate::math::vector::{Block, LANES, Vector, lanes_below};
use crate::outcome::common::Entry;
use crate::outcome::design::Design;

/// Rounding would spoil the pooled form of a log likelihood that is further from zero than this.
const MAX_POOLED: f64 = 1e9;

/// Rows that have a response, eight to a block, with the part of their linear predictors that is held fixed.
#[derive(Clone)]
pub struct Problem<'a, L> {
    likelihood: &'a L,
    rows: Vec<&'a [f64]>,
    responses: [Vec<Block>; 2],
    /// By block, then channel.
    offsets: Vec<Block>,
    /// The same under [`Likelihood::pooled`], and what its log likelihood lacks.
    pooled: OnceCell<Option<Box<(Self, f64)>>>,
}

/// Terms whose coefficients are sought, with their values in a problem's rows.
pub struct Unknowns {
    pub terms: Vec<usize>,
    columns: Vec<Vec<Block>>,
    /// Each term's channel, or the number of channels if it enters all.
    channels: Vec<usize>,
    /// Each term's prior mean and precision.
    pub(super) slabs: Vec<(f64, f64)>,
}

impl Unknowns {
    const NONE: &Self = &Self { terms: Vec::new(), columns: Vec::new(), channels: Vec::new(), slabs: Vec::new() };

    fn enter_all(&self, channels: usize) -> bool {
        self.channels.iter().all(|&channel| channel >= channels)
    }

    pub fn log_prior(&self, values: &[f64]) -> f64 {
        self.slabs
            .iter()
            .zip(values)
            .map(|(&(mean, precision), &value)| ln_normal(value, mean, precision.recip()))
            .sum()
    }
}

/// The last block is filled up with its first value, and those lanes are masked wherever they would count.
fn gather(rows: &[&[f64]], value: impl Fn(&[f64]) -> f64) -> Vec<Block> {
    let (full, rest) = rows.as_chunks::<LANES>();
    let last = rest.first().map(|first| Block(std::array::from_fn(|lane| value(rest.get(lane).unwrap_or(first)))));
    full.iter().map(|rows| Block(std::array::from_fn(|lane| value(rows[lane])))).chain(last).collect()
}

impl<'a, L: Likelihood> Problem<'a, L> {
    /// `shifts` holds each channel's constant.
    pub fn new(likelihood: &'a L, shifts: &[f64], all: impl Iterator<Item = &'a [f64]>) -> Self {
        let (columns, mut rows) = (likelihood.columns(), Vec::with_capacity(all.size_hint().0));
        rows.extend(all.filter(|row| !(row[columns[0]] + row[columns[1]]).is_nan()));
        let offsets =
            shifts.iter().map(|&shift| Block([shift; LANES])).collect::<Vec<_>>().repeat(rows.len().div_ceil(LANES));
        let first = gather(&rows, |row| row[columns[0]]);
        let second = if columns[0] == columns[1] { first.clone() } else { gather(&rows, |row| row[columns[1]]) };
        Self { likelihood, responses: [first, second], offsets, rows, pooled: OnceCell::new() }
    }

    /// One channel with no shift, and responses of one in the first `successes` rows and zero in the others.
    pub fn of_successes(likelihood: &'a L, rows: Vec<&'a [f64]>, successes: usize) -> Self {
        let blocks = rows.len().div_ceil(LANES);
        let block = |block: usize| Block(std::array::from_fn(|lane| f64::from(block * LANES + lane < successes)));
        let responses = [(0..blocks).map(block).collect(), vec![Block([1.0; LANES]); blocks]];
        Self { likelihood, rows, responses, offsets: vec![Block::default(); blocks], pooled: OnceCell::new() }
    }

    pub fn unknowns(&self, design: &Design, terms: impl IntoIterator<Item = usize>) -> Unknowns {
        let terms: Vec<usize> = terms.into_iter().collect();
        Unknowns {
            columns: terms.iter().map(|&term| gather(&self.rows, |row| design.terms[term].value(row))).collect(),
            channels: terms.iter().map(|&term| design.channels[term].unwrap_or(self.likelihood.channels())).collect(),
            slabs: terms.iter().map(|&term| design.slab(term)).collect(),
            terms,
        }
    }

    /// Adds `sign` times the terms at these values to the offsets.
    pub fn absorb(&mut self, unknowns: &Unknowns, values: &[f64], sign: f64) {
        match self.pooled.get_mut() {
            Some(Some(pooled)) if unknowns.enter_all(self.likelihood.channels()) => {
                pooled.0.absorb(unknowns, values, sign)
            }
            _ => self.pooled = OnceCell::new(),
        }
        for (block, eta) in self.offsets.chunks_exact_mut(self.likelihood.channels()).enumerate() {
            for ((column, &channel), value) in unknowns.columns.iter().zip(&unknowns.channels).zip(values) {
                for eta in entered(eta, channel) {
                    eta.0.iter_mut().zip(column[block].0).for_each(|(eta, term)| *eta += sign * value * term);
                }
            }
        }
    }

    /// Adds terms with known coefficients to the offsets.
    pub fn offset(&mut self, entries: impl Iterator<Item = Entry>) {
        for (term, channel, coefficient) in entries {
            let (terms, slabs, channels) = (Vec::new(), Vec::new(), vec![channel.unwrap_or(usize::MAX)]);
            self.absorb(
                &Unknowns { columns: vec![gather(&self.rows, |row| term.value(row))], terms, channels, slabs },
                &[coefficient],
                1.0,
            );
        }
    }

    #[inline(always)]
    fn pass<S: Simd>(&self, simd: S, unknowns: &Unknowns, values: &[f64], sums: &mut [Block]) -> f64 {
        let (channels, zero) = (self.likelihood.channels(), Vector::splat(simd, 0.0));
        let mut slopes = vec![Slopes::default(); if sums.is_empty() { 0 } else { channels + 1 }];
        let (mut eta, mut total) = (vec![Block::default(); channels], zero);
        for (block, offsets) in self.offsets.chunks_exact(channels).enumerate() {
            eta.iter_mut().zip(offsets).for_each(|(eta, offset)| eta.store(offset.load(simd)));
            for ((column, &channel), &value) in unknowns.columns.iter().zip(&unknowns.channels).zip(values) {
                for eta in entered(&mut eta, channel) {
                    eta.accumulate(simd, column[block].load(simd) * value);
                }
            }
            let real = lanes_below(simd, self.rows.len() - block * LANES);
            let response = [self.responses[0][block].load(simd), self.responses[1][block].load(simd)];
            let Some((all, each)) = slopes.split_last_mut() else {
                total += real.select(self.likelihood.evaluate(simd, response, &eta, &mut []), zero);
                continue;
            };
            total += real.select(self.likelihood.evaluate(simd, response, &eta, each), zero);
            *all = each[0];
            for slope in &each[1..] {
                all.gradient.accumulate(simd, slope.gradient.load(simd));
                all.curvature.accumulate(simd, slope.curvature.load(simd));
                all.coupling.accumulate(simd, slope.coupling.load(simd));
            }
            let (gradient, mut hessian) = sums.split_at_mut(values.len());
            for (index, (column, &channel)) in unknowns.columns.iter().zip(&unknowns.channels).enumerate() {
                let (term, channel) = (real.select(column[block].load(simd), zero), channel.min(channels));
                gradient[index].accumulate(simd, term * slopes[channel].gradient.load(simd));
                let entries = hessian.split_off_mut(..=index).unwrap_or_default();
                for ((entry, other), &second) in entries.iter_mut().zip(&unknowns.columns).zip(&unknowns.channels) {
                    let second = second.min(channels);
                    let meet = channel == second || channel.max(second) == channels;
                    if !meet && L::COUPLING == 0.0 {
                        continue;
                    }
                    let mut weight = if meet { slopes[channel.min(second)].curvature.load(simd) } else { zero };
                    if L::COUPLING != 0.0 {
                        weight +=
                            slopes[channel].coupling.load(simd) * slopes[second].coupling.load(simd) * L::COUPLING;
                    }
                    entry.accumulate(simd, weight * term * other[block].load(simd));
                }
            }
        }
        total.reduce_sum()
    }

    /// The log likelihood with these terms added. With no `values`, it is that of the offsets alone.
    pub fn log_likelihood(&self, unknowns: &Unknowns, values: &[f64]) -> f64 {
        self.derive(unknowns, values, &mut [])
    }

    /// The log likelihood. It adds its gradient, and then minus its Hessian's lower triangle by row, to `sums`
    /// unless that is empty.
    pub(super) fn derive(&self, unknowns: &Unknowns, values: &[f64], sums: &mut [Block]) -> f64 {
        let likelihood = self.likelihood.pooled().filter(|_| unknowns.enter_all(self.likelihood.channels()));
        match likelihood.and_then(|likelihood| self.pooled.get_or_init(|| self.pool(likelihood)).as_deref()) {
            Some((pooled, constant)) => pooled.derive(unknowns, values, sums) + constant,
            None => dispatch!(Level::new(), simd => self.pass(simd, unknowns, values, sums)),
        }
    }

    fn pool(&self, likelihood: &'a L) -> Option<Box<(Self, f64)>> {
        let (channels, mut responses, mut total) = (self.likelihood.channels(), self.responses.clone(), 0.0);
        let mut slopes = vec![Slopes::default(); channels];
        dispatch!(Level::new(), simd => for (block, eta) in self.offsets.chunks_exact(channels).enumerate() {
            let (response, zero) = ([responses[0][block].load(simd), responses[1][block].load(simd)], Vector::splat(simd, 0.0));
            let density = self.likelihood.evaluate(simd, response, eta, &mut slopes);
            total += lanes_below(simd, self.rows.len() - block * LANES).select(density, zero).reduce_sum();
            responses[0][block].store(slopes.iter().fold(zero, #[inline(always)] |sum, slopes| sum + slopes.curvature.load(simd)));
        });
        let offsets = vec![Block::default(); responses[0].len()];
        let pooled = Self { likelihood, rows: self.rows.clone(), responses, offsets, pooled: OnceCell::new() };
        let constant = total - pooled.log_likelihood(Unknowns::NONE, &[]);
        (total.abs() < MAX_POOLED).then(|| Box::new((pooled, constant)))
    }
}

/// The blocks of `eta` that a term in this channel enters.
#[inline(always)]
pub fn entered(eta: &mut [Block], channel: usize) -> &mut [Block] {
    if channel < eta.len() { &mut eta[channel..=channel] } else { eta }
}
