//! Sequential allocation of a cluster's rows to two halves (Dahl and Newcomb, 2022).

use crate::error::Result;
use crate::factor::{Factor, Factors};
use crate::layer::Layer;
use crate::math::random::{self, Rng};
use crate::math::vector::{Block, LANES};
use crate::partition::Seating;
use crate::runtime::Job;

/// The halves take in the rows allocated to them whenever they have grown by this share, as scoring
/// a row costs far less than refreshing a cluster.
const BATCH_GROWTH: f64 = 0.5;

#[derive(Default)]
pub struct Halves {
    /// The rows of the whole cluster: the two anchors, then the others in order of allocation.
    pub rows: Vec<u32>,
    pub sides: [Vec<u32>; 2],
}

/// What an allocation must come to, when it is replayed to learn how likely it is.
pub struct Replay {
    /// The cluster whose rows make the second half.
    pub second: usize,
    /// A log probability below this is as good as minus infinity.
    pub floor: f64,
}

impl Halves {
    /// Allocates `rows` to the first two scratch slots and returns the log probability of doing so. Further
    /// factors may help as `guides`.
    pub fn allocate(
        &mut self,
        layer: &mut Layer,
        (prior, mut guides): (&Seating, Option<&mut Factors>),
        replay: Option<Replay>,
        rng: &mut Rng,
        job: &Job,
    ) -> Result<f64> {
        let scratch = layer.scratch();
        let Layer { table, partition, factors } = layer;
        let mut each = |action: &mut dyn FnMut(&mut dyn Factor)| {
            factors.each(&mut *action);
            guides.iter_mut().for_each(|guides| guides.each(&mut *action));
        };
        for (side, half) in self.sides.iter_mut().enumerate() {
            half.clear();
            half.push(self.rows[side]);
            each(&mut |factor| factor.open(scratch + side, rng));
        }

        let (mut taken, mut next, mut log_probability) = ([0; 2], 2, 0.0);
        loop {
            for (side, half) in self.sides.iter().enumerate() {
                if taken[side] < half.len() {
                    each(&mut |factor| {
                        factor.extend(scratch + side, table.select(&half[taken[side]..]));
                        factor.guide(scratch + side, table.select(half));
                    });
                    taken[side] = half.len();
                }
            }
            if next == self.rows.len() {
                return Ok(log_probability);
            }

            let end = self.rows.len().min(next + (BATCH_GROWTH * next as f64) as usize);
            let (log_prior, mut inverse) = (prior.log_join(taken[1]) - prior.log_join(taken[0]), 1.0);
            for row in table.fetching(&self.rows[next..end]) {
                job.check()?;
                let (mut scores, values) = ([Block([f64::NEG_INFINITY; LANES])], table.row(row));
                scores[0].0[..2].fill(0.0);
                each(&mut |factor| factor.score(values, None, scratch / LANES, &mut scores));
                let log_odds = log_prior + scores[0].0[1] - scores[0].0[0];
                let (likelier, against) = (usize::from(log_odds > 0.0), (-log_odds.abs()).exp());
                let side = match &replay {
                    Some(replay) => usize::from(partition.label(row) == replay.second),
                    None => likelier ^ usize::from(random::uniform(rng) * (1.0 + against) < against),
                };
                self.sides[side].push(row as u32);
                log_probability -= if side == likelier { 0.0 } else { log_odds.abs() };
                inverse *= 1.0 + against;
                if inverse > 1e100 {
                    log_probability -= std::mem::replace(&mut inverse, 1.0).ln();
                }
            }
            log_probability -= inverse.ln();
            if replay.as_ref().is_some_and(|replay| log_probability < replay.floor) {
                return Ok(f64::NEG_INFINITY);
            }
            next = end;
        }
    }
}
