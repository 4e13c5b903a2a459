//! The extension module `rpmx._core`. It converts arrays and holds no state of its own.

mod supervise;

use std::borrow::Cow;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::{PyBaseException, PyValueError};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;
use supervise::{run, supervise};

use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::outcome::Question;
use crate::partition::Label;
use crate::posterior::{self, Posterior};
use crate::runtime::Job;
use crate::state::State;
use crate::table::Table;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type TraceName = (&'static str, Option<usize>);
type DrawArrays<'py> = (Array<'py, Label>, Array<'py, f64>, Array<'py, f64>, Array<'py, u8>, Array<'py, u64>);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        PyValueError::new_err(error.to_string())
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn table(values: &PyReadonlyArray2<f64>) -> PyResult<Table> {
    let [rows, width] = [0, 1].map(|axis| values.shape()[axis]);
    Ok(Table::new(values.as_array().iter().copied().collect(), rows, width)?)
}

/// The fields of Python's `Sample`.
#[derive(FromPyObject)]
struct Sample<'py> {
    model: String,
    table: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<'py, Label>,
    traces: PyReadonlyArray1<'py, f64>,
    numbers: PyReadonlyArray1<'py, f64>,
    flags: PyReadonlyArray1<'py, u8>,
    lengths: PyReadonlyArray1<'py, u64>,
    settings: Settings,
}

#[derive(FromPyObject)]
struct Settings {
    seed: u64,
    threads: usize,
}

impl Sample<'_> {
    fn ask<T: Send>(&self, question: impl FnOnce(&Posterior, &Job) -> Result<T> + Send) -> PyResult<T> {
        let (model, table) = (Model::from_json(&self.model)?, table(&self.table)?);
        let draws = Draws {
            labels: Cow::Borrowed(self.labels.as_slice()?),
            traces: Cow::Borrowed(self.traces.as_slice()?),
            numbers: Cow::Borrowed(self.numbers.as_slice()?),
            flags: Cow::Borrowed(self.flags.as_slice()?),
            lengths: Cow::Borrowed(self.lengths.as_slice()?),
        };
        let posterior = Posterior::new(&model, &table, &draws, self.settings.seed)?;
        run(self.table.py(), self.settings.threads, |job| question(&posterior, job))
    }
}

#[pymodule]
mod _core {
    use super::*;

    /// The traces' names and columns, and the least size of a draw in bytes.
    #[pyfunction]
    fn layout(model: &str, values: PyReadonlyArray2<f64>) -> PyResult<(Vec<TraceName>, usize)> {
        let (mut state, mut draw) = (State::new(&Model::from_json(model)?, &table(&values)?)?, Draws::default());
        state.record(&mut draw);
        Ok((state.traces().into_iter().map(|trace| (trace.name, trace.column)).collect(), draw.bytes()))
    }

    #[pyfunction]
    fn sample<'py>(
        model: &str,
        values: PyReadonlyArray2<'py, f64>,
        settings: &str,
        threads: usize,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Vec<DrawArrays<'py>>, Option<Py<PyBaseException>>)> {
        let (py, model, table, settings) = (values.py(), Model::from_json(model)?, table(&values)?, parse(settings)?);
        let (chains, interruption) =
            supervise(py, threads, progress.as_ref(), |job| crate::sampler::sample(&model, &table, &settings, job));
        let arrays = chains?.into_iter().map(|draws| {
            (
                draws.labels.into_owned().into_pyarray(py),
                draws.traces.into_owned().into_pyarray(py),
                draws.numbers.into_owned().into_pyarray(py),
                draws.flags.into_owned().into_pyarray(py),
                draws.lengths.into_owned().into_pyarray(py),
            )
        });
        Ok((arrays.collect(), interruption.map(|error| error.into_value(py))))
    }

    #[pyfunction]
    fn predict<'py>(
        sample: Sample<'py>,
        new: PyReadonlyArray2<'py, f64>,
        coverage: f64,
        times: Option<Vec<f64>>,
    ) -> PyResult<Array<'py, f64>> {
        let rows = table(&new)?;
        Ok(sample
            .ask(|posterior, job| posterior.predict(&rows, &Question { coverage, times }, job))?
            .concat()
            .into_pyarray(new.py()))
    }

    #[pyfunction]
    fn log_predictive<'py>(sample: Sample<'py>, new: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py, f64>> {
        let rows = table(&new)?;
        Ok(sample.ask(|posterior, job| posterior.log_predictive(&rows, job))?.into_pyarray(new.py()))
    }

    #[pyfunction]
    fn describe_at<'py>(sample: Sample<'py>, new: PyReadonlyArray2<'py, f64>) -> PyResult<Array<'py, f64>> {
        let rows = table(&new)?;
        Ok(sample.ask(|posterior, job| posterior.describe_at(&rows, job))?.concat().into_pyarray(new.py()))
    }

    #[pyfunction]
    fn information(sample: Sample, responses: Vec<usize>, covariates: Vec<Vec<usize>>) -> PyResult<Vec<Vec<f64>>> {
        sample.ask(|posterior, job| posterior.information(&responses, &covariates, job))
    }

    #[pyfunction]
    fn describe<'py>(
        sample: Sample<'py>,
        labels: PyReadonlyArray1<'py, Label>,
        draws: usize,
    ) -> PyResult<(Vec<usize>, Array<'py, f64>)> {
        let partition = labels.as_slice()?;
        let descriptions = sample.ask(|posterior, job| posterior.describe(partition, draws, job))?;
        Ok((descriptions.columns, descriptions.values.into_pyarray(labels.py())))
    }

    #[pyfunction]
    fn point_partition<'py>(
        labels: PyReadonlyArray2<'py, Label>,
        loss: &str,
        seed: u64,
        threads: usize,
    ) -> PyResult<Array<'py, Label>> {
        let (draws, rows, loss) = (labels.as_slice()?, labels.shape()[1], parse(loss)?);
        let estimate = run(labels.py(), threads, |job| posterior::point_partition(draws, rows, loss, seed, job))?;
        Ok(estimate.into_pyarray(labels.py()))
    }
}
