//! Numerical building blocks that know nothing of partitions.

pub mod random;
pub mod slice;
pub mod special;
pub mod vector;
