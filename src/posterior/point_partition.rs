//! The partition with the least posterior expected loss, by randomised greedy search (Dahl, Johnson and
//! Müller, 2022). It works from contingency tables, so no row-by-row matrix is formed.
//!
//! Both losses between an estimate and a draw are `Σ f(a) + Σ f(b) - 2 Σ f(c)`, over the estimate's
//! cluster sizes `a`, the draw's `b` and the sizes `c` of their intersections.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Deserialize;

use crate::error::{Result, ensure};
use crate::math::random::{self, Rng};
use crate::partition::Label;
use crate::runtime::Job;

const RESTARTS: u64 = 8;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// Variation of information: `f(m) = m ln m`.
    Vi,
    /// Pairs of rows on which two partitions disagree: `f(m) = m²`.
    Binder,
}

/// The draws, arranged by row.
struct Sample {
    draws: usize,
    /// For each row and draw, the number of its cluster among the clusters of all draws.
    cells: Vec<u32>,
    clusters: usize,
    /// `f(m + 1) - f(m)`.
    growth: Vec<f64>,
}

impl Sample {
    fn new(labels: &[Label], rows: usize, loss: Loss) -> Self {
        let draws = labels.len() / rows;
        let (mut cells, mut clusters) = (vec![0; labels.len()], 0);
        for (draw, labels) in labels.chunks_exact(rows).enumerate() {
            for (row, &label) in labels.iter().enumerate() {
                cells[row * draws + draw] = (clusters + label as usize) as u32;
            }
            clusters += labels.iter().max().map_or(0, |&label| label as usize + 1);
        }
        let f = |m: f64| match loss {
            Loss::Vi => m * m.max(1.0).ln(),
            Loss::Binder => m * m,
        };
        Self { draws, cells, clusters, growth: (0..=rows).map(|m| f(m as f64 + 1.0) - f(m as f64)).collect() }
    }

    fn cells(&self, row: usize) -> &[u32] {
        &self.cells[row * self.draws..][..self.draws]
    }
}

struct Search<'a> {
    sample: &'a Sample,
    labels: Vec<usize>,
    /// The estimate's cluster sizes. Some may be zero.
    sizes: Vec<usize>,
    /// For each cluster of the estimate, the size of its intersection with each cluster of each draw.
    overlaps: Vec<Vec<u32>>,
    /// The expected loss, up to a constant.
    loss: f64,
}

impl Search<'_> {
    /// The change in expected loss if the row joins a cluster. `own` is 1 if it is there already, else 0.
    fn cost(&self, row: usize, cluster: usize, own: usize) -> f64 {
        let (growth, overlaps) = (&self.sample.growth, &self.overlaps[cluster]);
        let term = |&cell: &u32| growth[overlaps[cell as usize] as usize - own];
        let (quads, rest) = self.sample.cells(row).as_chunks::<4>();
        let sums = quads.iter().fold([0.0; 4], |sums, quad| std::array::from_fn(|i| sums[i] + term(&quad[i])));
        let shared = sums.iter().sum::<f64>() + rest.iter().map(term).sum::<f64>();
        growth[self.sizes[cluster] - own] - 2.0 * shared / self.sample.draws as f64
    }

    fn empty_cluster(&mut self) -> usize {
        self.sizes.iter().position(|&size| size == 0).unwrap_or_else(|| {
            self.sizes.push(0);
            self.overlaps.push(vec![0; self.sample.clusters]);
            self.sizes.len() - 1
        })
    }

    fn tally(&mut self, row: usize, cluster: usize, change: i32) {
        let overlaps = &mut self.overlaps[cluster];
        for &cell in self.sample.cells(row) {
            overlaps[cell as usize] = overlaps[cell as usize].wrapping_add_signed(change);
        }
        self.sizes[cluster] = self.sizes[cluster].wrapping_add_signed(change as isize);
    }

    fn seat(&mut self, row: usize, cluster: usize, cost: f64) {
        self.tally(row, cluster, 1);
        self.labels[row] = cluster;
        self.loss += cost;
    }

    fn unseat(&mut self, row: usize) {
        self.loss -= self.cost(row, self.labels[row], 1);
        self.tally(row, self.labels[row], -1);
    }

    /// The cheapest cluster for a row, apart from `own`, and its cost.
    fn best(&mut self, row: usize, own: Option<usize>) -> (usize, f64) {
        let alone = (self.empty_cluster(), -self.sample.growth[0]);
        let occupied = (0..self.sizes.len()).filter(|&cluster| self.sizes[cluster] > 0 && Some(cluster) != own);
        let costs = occupied.map(|cluster| (cluster, self.cost(row, cluster, 0)));
        costs.fold(alone, |best, other| if other.1 < best.1 { other } else { best })
    }

    fn seat_greedily(&mut self, rows: &[usize], job: &Job) -> Result<()> {
        for &row in rows {
            job.check()?;
            let (cluster, cost) = self.best(row, None);
            self.seat(row, cluster, cost);
        }
        Ok(())
    }

    /// Moves single rows until none gains.
    fn sweeten(&mut self, rows: &[usize], job: &Job) -> Result<()> {
        let mut settled = 0;
        for &row in rows.iter().cycle() {
            job.check()?;
            let own = self.labels[row];
            let (cluster, cost) = self.best(row, Some(own));
            settled += 1;
            if cost < self.cost(row, own, 1) - 1e-9 {
                self.unseat(row);
                self.seat(row, cluster, cost);
                settled = 1;
            }
            if settled == rows.len() {
                break;
            }
        }
        Ok(())
    }

    /// Empties a cluster and seats its rows anew, and undoes that unless the loss fell.
    fn dissolve(&mut self, cluster: usize, order: &[usize], job: &Job) -> Result<bool> {
        let rows: Vec<usize> = order.iter().copied().filter(|&row| self.labels[row] == cluster).collect();
        let before = self.loss;
        rows.iter().for_each(|&row| self.unseat(row));
        self.seat_greedily(&rows, job)?;
        if self.loss < before - 1e-6 {
            return Ok(true);
        }
        rows.iter().for_each(|&row| self.tally(row, self.labels[row], -1));
        rows.iter().for_each(|&row| self.seat(row, cluster, 0.0));
        self.loss = before;
        Ok(false)
    }
}

/// Searches from a draw, or else from nothing.
fn search<'a>(
    sample: &'a Sample,
    rows: usize,
    start: Option<&[Label]>,
    rng: &mut Rng,
    job: &Job,
) -> Result<Search<'a>> {
    let mut search = Search { sample, labels: vec![0; rows], sizes: Vec::new(), overlaps: Vec::new(), loss: 0.0 };
    let mut order: Vec<usize> = (0..rows).collect();
    order.shuffle(rng);
    if let Some(start) = start {
        let mut clusters = std::collections::HashMap::new();
        for &row in &order {
            job.check()?;
            let cluster = *clusters.entry(start[row]).or_insert_with(|| search.empty_cluster());
            search.seat(row, cluster, search.cost(row, cluster, 0));
        }
    } else {
        search.seat_greedily(&order, job)?;
    }
    loop {
        search.sweeten(&order, job)?;
        order.shuffle(rng);
        let mut improved = false;
        for cluster in 0..search.sizes.len() {
            improved |= search.dissolve(cluster, &order, job)?;
        }
        if !improved {
            return Ok(search);
        }
    }
}

/// `labels` holds a label for each row of each draw. The estimate's clusters are numbered from the largest.
pub fn point_partition(labels: &[Label], rows: usize, loss: Loss, seed: u64, job: &Job) -> Result<Vec<Label>> {
    ensure(!labels.is_empty() && labels.len().is_multiple_of(rows), "every draw must label every row")?;
    ensure(labels.iter().all(|&label| label >= 0), "a label is negative")?;
    let sample = Sample::new(labels, rows, loss);
    ensure(u32::try_from(sample.clusters).is_ok(), "the draws have too many clusters")?;
    let one_cluster = vec![0; rows];
    let searches = (0..RESTARTS).into_par_iter().map(|restart| {
        let mut rng = random::stream(seed, restart);
        let start = match restart {
            0 => Some(&one_cluster[..]),
            _ if restart % 2 == 0 => Some(&labels[rng.random_range(0..sample.draws) * rows..][..rows]),
            _ => None,
        };
        search(&sample, rows, start, &mut rng, job).map(|search| (search.loss, search.labels, search.sizes))
    });
    let searches: Vec<_> = searches.collect::<Result<_>>()?;
    let (_, estimate, sizes) = searches.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let mut ranking: Vec<usize> = (0..sizes.len()).collect();
    ranking.sort_by_cached_key(|&cluster| (rows - sizes[cluster], estimate.iter().position(|&label| label == cluster)));
    let mut numbers = vec![0; sizes.len()];
    ranking.iter().enumerate().for_each(|(number, &cluster)| numbers[cluster] = number as Label);
    Ok(estimate.into_iter().map(|cluster| numbers[cluster]).collect())
}
