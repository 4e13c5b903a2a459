//! Markov chains on partitions: a file for each move, one chain, and many chains at once.

mod chain;
mod chains;
mod gibbs;
mod split_merge;

pub use chain::{Chain, Moves};
pub use chains::{Settings, sample};
pub use gibbs::Gibbs;
pub use split_merge::{Proposal, SplitMerge};
