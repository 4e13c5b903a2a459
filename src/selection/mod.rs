//! Which covariates shape the clusters. Each kind of selection wraps any similarity.

mod inclusion;
mod per_cluster;
mod weighted;

pub use inclusion::Inclusion;
pub use per_cluster::PerCluster;
use serde::Deserialize;
pub use weighted::Weighted;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "kind", deny_unknown_fields)]
pub enum Selection {
    PerCluster { inclusion: Inclusion },
    Weighted { inclusion: Inclusion },
}
