//! Partitions of the rows, and priors on them.

mod exchangeable;
mod labels;
mod seating;

pub use exchangeable::{Components, Exchangeable};
pub use labels::{Label, MAX_CLUSTERS, Partition};
pub use seating::Seating;
