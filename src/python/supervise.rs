//! Runs a job on worker threads while the calling thread alone talks to Python.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;

use crate::error::{Error, Result};
use crate::runtime::{Job, pool};

const POLL: Duration = Duration::from_millis(50);

/// Releases the GIL, and takes it back every [`POLL`] to report progress and look for signals. An
/// exception from either cancels the job, and is returned beside whatever the job then returns.
pub fn supervise<T: Send>(
    py: Python,
    threads: usize,
    progress: Option<&Py<PyAny>>,
    work: impl FnOnce(&Job) -> Result<T> + Send,
) -> (Result<T>, Option<PyErr>) {
    let (job, mut interruption) = (Job::default(), None);
    let poll = |py: Python| {
        py.check_signals()?;
        progress.map(|progress| progress.call1(py, (job.steps(),))).transpose().map(drop)
    };
    let result = py.detach(|| {
        let (sender, receiver) = channel();
        pool(threads)?.in_place_scope(|scope| {
            let job = &job;
            scope.spawn(move |_| drop(sender.send(work(job))));
            loop {
                match receiver.recv_timeout(POLL) {
                    Ok(result) => return result,
                    Err(RecvTimeoutError::Disconnected) => return Err(Error::Cancelled),
                    Err(RecvTimeoutError::Timeout) if interruption.is_none() => {
                        interruption = Python::attach(poll).err().inspect(|_| job.cancel());
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                }
            }
        })
    });
    (result, interruption)
}

/// For jobs that leave nothing of use when interrupted.
pub fn run<T: Send>(py: Python, threads: usize, work: impl FnOnce(&Job) -> Result<T> + Send) -> PyResult<T> {
    match supervise(py, threads, None, work) {
        (_, Some(interruption)) => Err(interruption),
        (result, None) => Ok(result?),
    }
}
