//! The matrices of F(m x m, 3 x 3), by Cook and Toom's construction: y = Aᵀ [(G w Gᵀ) ⊙ (Bᵀ x B)] A.

pub const TAPS: usize = 3;

#[derive(Clone, Debug)]
pub struct Matrix(Vec<Vec<f64>>);

/// The finite points of evaluation; infinity is the last. For m = 4 these round several times less than ±1 and ±2.
fn points(side: usize) -> &'static [f64] {
    if side == 2 { &[0.0, 1.0, -1.0] } else { &[0.0, 0.625, -0.625, 1.5, -1.5] }
}

/// The coefficients, lowest first and padded to `length`, of the monic polynomial with these roots.
fn polynomial(roots: impl Iterator<Item = f64>, length: usize) -> Vec<f64> {
    let mut coefficients = vec![0.0; length];
    coefficients[0] = 1.0;
    for root in roots {
        for degree in (0..length).rev() {
            coefficients[degree] =
                degree.checked_sub(1).map_or(0.0, |lower| coefficients[lower]) - root * coefficients[degree];
        }
    }
    coefficients
}

fn others(side: usize, point: f64) -> impl Iterator<Item = f64> {
    points(side).iter().copied().filter(move |&other| other != point)
}

/// Evaluates a polynomial of `length` coefficients at each point, and divides by `scale` of the finite ones.
fn evaluation(side: usize, length: usize, scale: impl Fn(f64) -> f64) -> Matrix {
    let powers = |&point: &f64| (0..length).map(|power| point.powi(power as i32) / scale(point)).collect();
    let leading = (0..length).map(|power| f64::from(power + 1 == length)).collect();
    Matrix(points(side).iter().map(powers).chain([leading]).collect())
}

impl Matrix {
    /// Bᵀ
    pub fn input(side: usize) -> Self {
        let length = side + TAPS - 1;
        let rows = points(side).iter().map(|&point| polynomial(others(side, point), length));
        Self(rows.chain([polynomial(points(side).iter().copied(), length)]).collect())
    }

    /// G
    pub fn filter(side: usize) -> Self {
        evaluation(side, TAPS, |point| others(side, point).map(|other| point - other).product())
    }

    /// A
    pub fn output(side: usize) -> Self {
        evaluation(side, side, |_| 1.0)
    }

    pub fn transposed(&self) -> Self {
        Self((0..self.columns()).map(|column| self.0.iter().map(|row| row[column]).collect()).collect())
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    pub fn columns(&self) -> usize {
        self.0[0].len()
    }

    /// As an initialiser in OpenCL C.
    pub fn source(&self) -> String {
        let row = |row: &Vec<f64>| {
            format!("{{{}}}", row.iter().map(|value| format!("{value:?}f")).collect::<Vec<_>>().join(", "))
        };
        format!("{{{}}}", self.0.iter().map(row).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply(matrix: &Matrix, vector: &[f64]) -> Vec<f64> {
        matrix.0.iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
    }

    #[test]
    fn the_matrices_correlate() {
        let (filter, input) = ([2.0, -3.0, 5.0], [7.0, 11.0, -13.0, 17.0, 19.0, -23.0]);
        for side in [2, 4] {
            let (u, v) = (apply(&Matrix::filter(side), &filter), apply(&Matrix::input(side), &input));
            let products: Vec<_> = u.iter().zip(v).map(|(u, v)| u * v).collect();
            let results = apply(&Matrix::output(side).transposed(), &products);
            assert_eq!(results.len(), side);
            for (got, want) in results.iter().zip([-84.0, 146.0, 18.0, -138.0]) {
                assert!((got - want).abs() < 1e-10, "F({side}): {results:?}");
            }
        }
    }
}
