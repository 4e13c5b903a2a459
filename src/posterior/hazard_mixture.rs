//! A mixture of many piecewise exponential distributions.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Mixture;
use crate::math::vector::{self, Block, Vector, blocks_for, lane, lane_mut};

pub struct HazardMixture<'a> {
    mixture: &'a Mixture,
    /// Each interval's start and end.
    intervals: Vec<(f64, f64)>,
    /// By interval and component: the hazard, and the log of the weight times the survival to the interval's start.
    hazards: Vec<Vec<Block>>,
    log_alive: Vec<Vec<Block>>,
}

impl<'a> HazardMixture<'a> {
    /// The components' parameters are their log hazards.
    pub fn new(mixture: &'a Mixture, intervals: Vec<(f64, f64)>) -> Self {
        let mut alive = vec![Block::default(); blocks_for(mixture.components().len())];
        let (mut hazards, mut log_alive) = (vec![alive.clone(); intervals.len()], Vec::new());
        for (component, (weight, logs)) in mixture.components().enumerate() {
            *lane_mut(&mut alive, component) = weight;
            hazards.iter_mut().zip(logs).for_each(|(hazards, &log)| *lane_mut(hazards, component) = log);
        }
        dispatch!(Level::new(), simd => {
            for block in &mut alive {
                let weight = block.load(simd);
                block.store(weight.simd_gt(1e-300).select(vector::ln(weight), Vector::splat(simd, f64::MIN)));
            }
            for (hazards, (start, end)) in hazards.iter_mut().zip(&intervals) {
                log_alive.push(alive.clone());
                for (hazard, alive) in hazards.iter_mut().zip(&mut alive) {
                    hazard.store(vector::exp(simd, hazard.load(simd)));
                    alive.accumulate(simd, hazard.load(simd) * (start - end));
                }
            }
        });
        Self { mixture, intervals, hazards, log_alive }
    }

    fn interval(&self, time: f64) -> usize {
        self.intervals.partition_point(|&(_, end)| end < time)
    }

    /// Each component's log of weight times survival.
    fn log_alive_at(&self, time: f64) -> Vec<Block> {
        let interval = self.interval(time);
        let elapsed = time - self.intervals[interval].0;
        let step = |(alive, hazard): (&Block, &Block)| {
            Block(std::array::from_fn(|lane| alive.0[lane] - hazard.0[lane] * elapsed))
        };
        self.log_alive[interval].iter().zip(&self.hazards[interval]).map(step).collect()
    }

    /// The log survival, and the hazard: the density over the survival, not an average of hazards.
    fn at(&self, time: f64) -> (f64, f64) {
        let mut alive = self.log_alive_at(time);
        let (log_scale, total) = vector::exp_relative(&mut alive);
        let dying: f64 =
            alive.iter().zip(&self.hazards[self.interval(time)]).map(|(a, b)| vector::dot(&a.0, &b.0)).sum();
        (log_scale + total.ln(), dying / total)
    }

    pub fn restricted_mean(&self, horizon: f64) -> f64 {
        dispatch!(Level::new(), simd => {
            let mut mean = Vector::splat(simd, 0.0);
            for (((start, end), hazards), alive) in self.intervals.iter().zip(&self.hazards).zip(&self.log_alive) {
                let width = (end.min(horizon) - start).max(0.0);
                for (hazard, alive) in hazards.iter().zip(alive) {
                    let risk = hazard.load(simd) * width;
                    let share = risk.simd_lt(1e-5).select(risk.mul_add(-0.5, 1.0), (-vector::exp(simd, -risk) + 1.0) / risk);
                    mean += vector::exp(simd, alive.load(simd)) * share * width;
                }
            }
            mean.reduce_sum()
        })
    }

    /// Within an interval the log survival is convex, so Newton's method rises to the root without passing it.
    pub fn quantile(&self, probability: f64) -> f64 {
        let target = (-probability).ln_1p();
        let interval = self.intervals[1..].partition_point(|&(start, _)| self.at(start).0 > target);
        let mut time = self.intervals[interval].0.next_up();
        for _ in 0..500 {
            let (log_survival, hazard) = self.at(time);
            time += (log_survival - target) / hazard;
            if log_survival - target < -1e-4 * target {
                break;
            }
        }
        time
    }

    /// The survival and then the hazard, each followed by two quantiles of its value over the draws.
    pub fn curves(&self, time: f64, tails: [f64; 2]) -> [f64; 6] {
        let (mut alive, hazards) = (self.log_alive_at(time), &self.hazards[self.interval(time)]);
        let (log_scale, _) = vector::exp_relative(&mut alive);
        let (mut survivals, mut rates) = (Vec::new(), Vec::new());
        for (components, weight) in self.mixture.draws() {
            let surviving: f64 = components.clone().map(|component| lane(&alive, component)).sum();
            let dying: f64 = components.map(|component| lane(&alive, component) * lane(hazards, component)).sum();
            survivals.push(((surviving * log_scale.exp() / weight).min(1.0), weight));
            // A hazard is of those who are still alive, so they weigh the draws.
            rates.push((dying / surviving, surviving));
        }
        let ((log_survival, hazard), [survivals, rates]) =
            (self.at(time), [survivals, rates].map(|draws| quantiles(draws, tails)));
        [log_survival.exp().min(1.0), survivals[0], survivals[1], hazard, rates[0], rates[1]]
    }
}

/// Of values with weights.
fn quantiles(mut values: Vec<(f64, f64)>, probabilities: [f64; 2]) -> [f64; 2] {
    values.retain(|value| value.1 > 0.0);
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let weights = values.iter().map(|value| value.1);
    let total: f64 = weights.clone().sum();
    probabilities.map(|probability| {
        values.get(crate::math::random::locate(weights.clone(), probability * total)).map_or(f64::NAN, |value| value.0)
    })
}
