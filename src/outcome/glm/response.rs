//! All rows' likelihood, as a surface's update needs it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::problem::entered;
use super::{Likelihood, Slopes};
use crate::math::vector::{Block, LANES, Vector, blocks_for};
use crate::outcome::surface::{Derivatives, Response};
use crate::table::Table;

pub struct Responses<'a, L> {
    likelihood: &'a L,
    /// NaN beyond the last row.
    values: Vec<[Block; 2]>,
    /// By block, then channel.
    eta: Vec<Block>,
    /// The one that shifts enter, if not all.
    channel: Option<usize>,
}

impl<'a, L: Likelihood> Responses<'a, L> {
    /// `eta` gives a row's linear predictors from its number.
    pub fn new<E: AsRef<[f64]>>(
        likelihood: &'a L,
        table: &Table,
        channel: Option<usize>,
        eta: impl Fn(usize) -> E,
    ) -> Self {
        let (blocks, channels) = (blocks_for(table.rows()), likelihood.channels());
        let (mut values, mut all) =
            (vec![[Block([f64::NAN; LANES]); 2]; blocks], vec![Block::default(); blocks * channels]);
        for row in 0..table.rows() {
            let (block, lane) = (row / LANES, row % LANES);
            values[block]
                .iter_mut()
                .zip(likelihood.columns())
                .for_each(|(to, column)| to.0[lane] = table.row(row)[column]);
            all[block * channels..].iter_mut().zip(eta(row).as_ref()).for_each(|(to, &eta)| to.0[lane] = eta);
        }
        Self { likelihood, values, eta: all, channel }
    }

    #[inline(always)]
    fn derive_with<S: Simd>(&self, simd: S, shifts: &[Block], derivatives: &mut Derivatives) -> f64 {
        let (channels, zero) = (self.likelihood.channels(), Vector::splat(simd, 0.0));
        let (mut eta, mut slopes, mut total) =
            (vec![Block::default(); channels], vec![Slopes::default(); channels], zero);
        let shifted = self.channel.map_or(0..channels, |channel| channel..channel + 1);
        for (block, ([first, second], start)) in self.values.iter().zip(self.eta.chunks_exact(channels)).enumerate() {
            eta.iter_mut().zip(start).for_each(|(eta, start)| eta.store(start.load(simd)));
            for eta in entered(&mut eta, self.channel.unwrap_or(channels)) {
                eta.accumulate(simd, shifts[block].load(simd));
            }
            let response = [first.load(simd), second.load(simd)];
            let (lacks, density) =
                ((response[0] + response[1]).is_nan(), self.likelihood.evaluate(simd, response, &eta, &mut slopes));
            let (mut gradient, mut curvature, mut coupling) = (zero, zero, zero);
            for slopes in &slopes[shifted.clone()] {
                gradient += slopes.gradient.load(simd);
                curvature += slopes.curvature.load(simd);
                coupling += slopes.coupling.load(simd);
            }
            total += lacks.select(zero, density);
            derivatives.gradient[block].store(lacks.select(zero, gradient));
            derivatives.curvature[block]
                .store(lacks.select(zero, (coupling * L::COUPLING).mul_add(coupling, curvature).max(0.0)));
        }
        total.reduce_sum()
    }
}

impl<L: Likelihood> Response for Responses<'_, L> {
    fn is_quadratic(&self) -> bool {
        false
    }

    fn derive(&self, shifts: &[Block], derivatives: &mut Derivatives) -> f64 {
        dispatch!(Level::new(), simd => self.derive_with(simd, shifts, derivatives))
    }
}
