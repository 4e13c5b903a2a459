//! Numerical building blocks that know nothing of partitions.

pub mod ldl;
pub mod random;
pub mod slice;
pub mod special;
pub mod triangle;
pub mod vector;
