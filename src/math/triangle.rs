//! Small lower triangular or symmetric matrices, packed by row.

use super::random::{self, Rng};

#[inline(always)]
pub fn at(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The number of entries of a matrix with this many rows.
#[inline(always)]
pub fn entries(size: usize) -> usize {
    at(size, 0)
}

/// The row and column of each entry, in order.
#[inline(always)]
pub fn positions(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

/// Replaces a covariance `Σ` by its whitening `W`, for which `WᵀW = Σ⁻¹`, and returns `ln det W`.
#[inline]
pub fn whiten(matrix: &mut [f64], size: usize) -> f64 {
    let (mut log_determinant, mut product) = (0.0, 1.0);
    for row in 0..size {
        let (done, rest) = matrix.split_at_mut(at(row, 0));
        let own = &mut rest[..=row];
        // First the row of the Cholesky factor, which is the whitening so far times the covariances.
        let mut variance = own[row];
        for column in (0..row).rev() {
            own[column] = done[at(column, 0)..][..=column].iter().zip(&*own).map(|(a, b)| a * b).sum();
            variance -= own[column] * own[column];
        }
        own[row] = variance.max(own[row] * 1e-14).sqrt().recip();
        for column in 0..row {
            own[column] = -own[row] * (column..row).map(|inner| own[inner] * done[at(inner, column)]).sum::<f64>();
        }
        product *= own[row];
        if !(1e-100..1e100).contains(&product) {
            log_determinant += std::mem::replace(&mut product, 1.0).ln();
        }
    }
    log_determinant + product.ln()
}

pub fn multiply(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    (0..vector.len()).map(|row| matrix[at(row, 0)..][..=row].iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}

/// Replaces `vector` by `matrix⁻¹ vector`.
pub fn solve(matrix: &[f64], vector: &mut [f64]) {
    for row in 0..vector.len() {
        let known: f64 = matrix[at(row, 0)..][..row].iter().zip(&*vector).map(|(a, b)| a * b).sum();
        vector[row] = (vector[row] - known) / matrix[at(row, row)];
    }
}

/// The whitening of a draw from an inverse Wishart whose scale has the whitening `scale`. It is `A × scale`, where
/// `A` has independent entries (Bartlett's decomposition), and those of a `previous` draw are reflected.
pub fn redraw_wishart(rng: &mut Rng, previous: Option<&[f64]>, freedom: f64, scale: &[f64], size: usize) -> Vec<f64> {
    let (mut whitening, mut factors) = (vec![0.0; entries(size)], vec![0.0; size]);
    for row in 0..size {
        for column in (0..=row).rev().filter(|_| previous.is_some()) {
            let known: f64 = (column + 1..=row).map(|inner| factors[inner] * scale[at(inner, column)]).sum();
            factors[column] =
                (previous.map_or(0.0, |previous| previous[at(row, column)]) - known) / scale[at(column, column)];
        }
        let shape = 0.5 * (freedom - (size - 1 - row) as f64);
        factors[row] = random::redraw_gamma(rng, previous.map(|_| factors[row].powi(2)), shape, 0.5).sqrt();
        factors[..row]
            .iter_mut()
            .for_each(|factor| *factor = random::redraw_normal(rng, previous.map(|_| *factor), 0.0, 1.0));
        for column in 0..=row {
            whitening[at(row, column)] = (column..=row).map(|inner| factors[inner] * scale[at(inner, column)]).sum();
        }
    }
    whitening
}
