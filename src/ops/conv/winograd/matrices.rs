//! Winograd's matrices for one axis, by Cook and Toom's construction: y = Aᵀ [(G w) ⊙ (Bᵀ x)].

/// F(results, taps) along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Scheme {
    pub results: usize,
    pub taps: usize,
}

#[derive(Clone, Debug)]
pub struct Matrix(Vec<Vec<f64>>);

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

impl Scheme {
    /// The scheme for tiles of `side`, unless it would round too much. An axis with one tap is left as it is.
    pub fn new(side: usize, taps: usize) -> Option<Self> {
        let scheme = Self { results: if taps == 1 { 1 } else { side }, taps };
        [1, 4, 6].contains(&scheme.elements()).then_some(scheme)
    }

    /// The length of a transformed tile.
    pub fn elements(self) -> usize {
        self.results + self.taps - 1
    }

    /// The finite points of evaluation; infinity is the last. The five round several times less than 0, ±1 and ±2.
    fn points(self) -> impl Iterator<Item = f64> {
        let points: &[f64] = if self.elements() == 6 { &[0.0, 0.625, -0.625, 1.5, -1.5] } else { &[0.0, 1.0, -1.0] };
        points.iter().copied().take(self.elements() - 1)
    }

    fn others(self, point: f64) -> impl Iterator<Item = f64> {
        self.points().filter(move |&other| other != point)
    }

    /// Evaluates a polynomial of `length` coefficients at each point, and divides by `scale` of the finite ones.
    fn evaluation(self, length: usize, scale: impl Fn(f64) -> f64) -> Matrix {
        let powers = |point: f64| (0..length).map(|power| point.powi(power as i32) / scale(point)).collect();
        let leading = (0..length).map(|power| f64::from(power + 1 == length)).collect();
        Matrix(self.points().map(powers).chain([leading]).collect())
    }

    /// Bᵀ
    pub fn input(self) -> Matrix {
        let rows = self.points().map(|point| polynomial(self.others(point), self.elements()));
        Matrix(rows.chain([polynomial(self.points(), self.elements())]).collect())
    }

    /// G
    pub fn filter(self) -> Matrix {
        self.evaluation(self.taps, |point| self.others(point).map(|other| point - other).product())
    }

    /// A
    pub fn output(self) -> Matrix {
        self.evaluation(self.results, |_| 1.0)
    }
}

impl Matrix {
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
        let (filter, input) = ([2.0, -3.0, 5.0, 1.0, -1.0], [7.0, 11.0, -13.0, 17.0, 19.0, -23.0]);
        let cases: [(usize, usize, &[f64]); 4] =
            [(2, 3, &[-84.0, 146.0]), (4, 3, &[-84.0, 146.0, 18.0, -138.0]), (2, 5, &[-86.0, 188.0]), (4, 1, &[14.0])];
        for (side, taps, expected) in cases {
            let scheme = Scheme::new(side, taps).unwrap();
            let (u, v) = (apply(&scheme.filter(), &filter), apply(&scheme.input(), &input));
            let products: Vec<_> = u.iter().zip(v).map(|(u, v)| u * v).collect();
            let results = apply(&scheme.output().transposed(), &products);
            assert_eq!(results.len(), expected.len());
            assert!(
                results.iter().zip(expected).all(|(got, want)| (got - want).abs() < 1e-10),
                "{scheme:?}: {results:?}"
            );
        }
    }
}
