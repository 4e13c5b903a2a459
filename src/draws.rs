//! What a chain leaves behind: enough of each state to rebuild it from the table.

use std::borrow::Cow;

use crate::partition::Label;

/// Names a number that every draw has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    pub name: &'static str,
    /// The table column that it belongs to, if any.
    pub column: Option<usize>,
}

impl Trace {
    pub const fn new(name: &'static str) -> Self {
        Self { name, column: None }
    }

    pub const fn of(name: &'static str, column: usize) -> Self {
        Self { name, column: Some(column) }
    }
}

/// A sequence of states. Cluster statistics are not stored, as the labels and the table give them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draws<'a> {
    /// A label for each row of each draw.
    pub labels: Cow<'a, [Label]>,
    /// The same number of named values for each draw.
    pub traces: Cow<'a, [f64]>,
    /// Parameters kept for each cluster, and latent values. Their number varies from draw to draw.
    pub numbers: Cow<'a, [f64]>,
    /// Indicators, eight to a byte; each draw starts a new byte.
    pub flags: Cow<'a, [u8]>,
    /// For each draw, how many `numbers` and how many bytes of `flags` it has.
    pub lengths: Cow<'a, [u64]>,
}

impl Draws<'_> {
    pub fn len(&self) -> usize {
        self.lengths.len() / 2
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let Self { labels, traces, numbers, flags, lengths } = self;
        size_of_val(&**labels) + 8 * (traces.len() + numbers.len() + lengths.len()) + flags.len()
    }

    /// Appends a draw whose labels have been appended, with whatever `write` puts on the tape.
    pub fn push(&mut self, write: impl FnOnce(&mut Tape)) {
        let before = [self.numbers.len(), self.flags.len()];
        let (traces, numbers, flags) = (self.traces.to_mut(), self.numbers.to_mut(), self.flags.to_mut());
        write(&mut Tape::Write { traces, numbers, flags, bit: 0 });
        let added = [self.numbers.len() - before[0], self.flags.len() - before[1]];
        self.lengths.to_mut().extend(added.map(|length| length as u64));
    }

    /// The draws one by one, or `None` if the arrays do not fit together.
    pub fn split(&self) -> Option<Vec<Draw<'_>>> {
        let rows = self.labels.len().checked_div(self.len())?;
        let width = self.traces.len() / self.len();
        let (mut labels, mut traces) = (&*self.labels, &*self.traces);
        let (mut numbers, mut flags) = (&*self.numbers, &*self.flags);
        let draws = self.lengths.chunks_exact(2).map(|lengths| {
            Some(Draw {
                labels: labels.split_off(..rows)?,
                traces: traces.split_off(..width)?,
                numbers: numbers.split_off(..usize::try_from(lengths[0]).ok()?)?,
                flags: flags.split_off(..usize::try_from(lengths[1]).ok()?)?,
            })
        });
        draws.collect()
    }
}

/// One stored state.
#[derive(Clone, Copy)]
pub struct Draw<'a> {
    pub labels: &'a [Label],
    pub traces: &'a [f64],
    numbers: &'a [f64],
    flags: &'a [u8],
}

impl<'a> Draw<'a> {
    pub fn tape(self) -> Tape<'a> {
        Tape::Read { draw: self, bit: 0, overrun: false }
    }
}

/// Carries a state to or from a draw. A part lists its values once, and the tape's direction
/// decides whether that names, records or restores them.
pub enum Tape<'a> {
    Name(&'a mut Vec<Trace>),
    Write { traces: &'a mut Vec<f64>, numbers: &'a mut Vec<f64>, flags: &'a mut Vec<u8>, bit: usize },
    Read { draw: Draw<'a>, bit: usize, overrun: bool },
}

impl Tape<'_> {
    pub fn is_restoring(&self) -> bool {
        matches!(self, Self::Read { .. })
    }

    /// Changes whenever a value is restored.
    pub fn position(&self) -> usize {
        match self {
            Self::Read { draw, .. } => draw.traces.len() + draw.numbers.len(),
            _ => 0,
        }
    }

    /// Whether a restored draw held exactly what was asked of it.
    pub fn matched(&self) -> bool {
        matches!(self, Self::Read { draw, bit, overrun: false }
            if draw.traces.is_empty() && draw.numbers.is_empty() && draw.flags.len() == bit.div_ceil(8))
    }

    pub fn trace(&mut self, trace: Trace, value: &mut f64) {
        match self {
            Self::Name(names) => names.push(trace),
            Self::Write { traces, .. } => traces.push(*value),
            Self::Read { draw, overrun, .. } => *overrun |= !take(&mut draw.traces, value),
        }
    }

    /// A trace that follows from the rest of the state.
    pub fn derived(&mut self, trace: Trace, value: impl FnOnce() -> f64) {
        let mut value = if matches!(self, Self::Write { .. }) { value() } else { 0.0 };
        self.trace(trace, &mut value);
    }

    pub fn number(&mut self, value: &mut f64) {
        match self {
            Self::Name(_) => {}
            Self::Write { numbers, .. } => numbers.push(*value),
            Self::Read { draw, overrun, .. } => *overrun |= !take(&mut draw.numbers, value),
        }
    }

    pub fn flag(&mut self, value: &mut bool) {
        match self {
            Self::Name(_) => {}
            Self::Write { flags, bit, .. } => {
                let byte = if *bit % 8 == 0 { 0 } else { flags.pop().unwrap_or(0) };
                flags.push(byte | u8::from(*value) << (*bit % 8));
                *bit += 1;
            }
            Self::Read { draw, bit, .. } => {
                *value = draw.flags.get(*bit / 8).is_some_and(|byte| byte >> (*bit % 8) & 1 == 1);
                *bit += 1;
            }
        }
    }
}

fn take(source: &mut &[f64], value: &mut f64) -> bool {
    source.split_off_first().map(|first| *value = *first).is_some()
}
