//! What can go wrong.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The model, the table and the draws do not fit together.
    #[error("{0}")]
    Invalid(String),
    #[error("the job was cancelled")]
    Cancelled,
    #[error("could not start worker threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Fails with `message` unless `condition` holds.
pub fn ensure(condition: bool, message: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message.to_owned())) }
}
