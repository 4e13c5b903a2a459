//! An exchangeable prior as the moves use it: the weights with which a row joins or opens a cluster.

use super::{Exchangeable, MAX_CLUSTERS, Partition};
use crate::draws::Tape;
use crate::math::random::Rng;
use crate::math::special::Memo;

pub struct Seating {
    pub form: Exchangeable,
    rows: usize,
    /// [`Exchangeable::log_open`] by number of clusters, NaN until needed. Some priors sum a series for it.
    opening: Vec<f64>,
    joining: Memo,
}

impl Seating {
    pub fn new(form: Exchangeable, rows: usize) -> Self {
        // Only the Dirichlet process keeps its cohesion when a hyperparameter changes.
        let lasting = matches!(form, Exchangeable::DirichletProcess { .. });
        let joining = Memo::new(if lasting { (rows + 1).min(1 << 16) } else { 0 }, |size| form.log_join(size as usize));
        Self { form, rows, opening: Vec::new(), joining }
    }

    /// The log weight with which a row joins a cluster of `size` others.
    #[inline]
    pub fn log_join(&self, size: usize) -> f64 {
        self.joining.get(size as f64, |_| self.form.log_join(size))
    }

    /// The log weight with which a row opens a cluster beside `clusters` others.
    pub fn log_open(&mut self, clusters: usize) -> f64 {
        if clusters >= MAX_CLUSTERS {
            return f64::NEG_INFINITY;
        }
        if clusters >= self.opening.len() {
            self.opening.resize(clusters + 1, f64::NAN);
        }
        if self.opening[clusters].is_nan() {
            self.opening[clusters] = self.form.log_open(self.rows, clusters);
        }
        self.opening[clusters]
    }

    /// The log ratio of prior masses when one of `clusters` clusters splits into these sizes.
    pub fn log_split(&mut self, clusters: usize, [a, b]: [usize; 2]) -> f64 {
        let cohesion = |size| self.form.log_cohesion(size);
        cohesion(a) + cohesion(b) - cohesion(a + b) - cohesion(1) + self.log_open(clusters)
    }

    pub fn update(&mut self, partition: &Partition, rng: &mut Rng) {
        if self.form.update(partition, rng) {
            self.opening.clear();
        }
    }

    pub fn exchange(&mut self, tape: &mut Tape) {
        let before = tape.position();
        self.form.exchange(tape);
        if tape.position() != before {
            self.opening.clear();
        }
    }
}
