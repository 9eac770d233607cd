//! The transform in f64 on the host. A direct sum would take hours on real sizes, so it divides lengths recursively.

use std::f64::consts::PI;

use num_complex::Complex64;

/// Primes above this are not summed directly.
const LARGEST_DIRECT: usize = 40;

/// A dense, row-major complex tensor.
#[derive(Clone)]
pub struct Array {
    shape: Vec<usize>,
    values: Vec<Complex64>,
}

impl Array {
    pub fn new(shape: &[usize], numbers: &[f64], complex: bool) -> Self {
        let number = |parts: &[f64]| Complex64::new(parts[0], parts.get(1).copied().unwrap_or(0.0));
        Self { shape: shape.into(), values: numbers.chunks(1 + usize::from(complex)).map(number).collect() }
    }

    pub fn numbers(&self, complex: bool, scale: f64) -> Vec<f64> {
        self.values
            .iter()
            .flat_map(|z| [z.re * scale, z.im * scale].into_iter().take(1 + usize::from(complex)))
            .collect()
    }

    /// Replaces each line along `axis` by what `change` makes of it, padded with zeros or cut to `length`.
    pub fn map_lines(&self, axis: usize, length: usize, change: impl Fn(Vec<Complex64>) -> Vec<Complex64>) -> Self {
        let (outer, inner): (usize, usize) =
            (self.shape[..axis].iter().product(), self.shape[axis + 1..].iter().product());
        let mut result = Self { shape: self.shape.clone(), values: vec![Complex64::ZERO; outer * length * inner] };
        result.shape[axis] = length;
        for (before, after) in (0..outer).flat_map(|before| (0..inner).map(move |after| (before, after))) {
            let line = (0..self.shape[axis]).map(|k| self.values[(before * self.shape[axis] + k) * inner + after]);
            for (k, value) in change(line.collect()).into_iter().take(length).enumerate() {
                result.values[(before * length + k) * inner + after] = value;
            }
        }
        result
    }

    /// The unscaled transform along `axis`, padded to `length`.
    pub fn transformed(&self, axis: usize, length: usize, inverse: bool) -> Self {
        let dft = Dft::new(length);
        self.map_lines(axis, length, |mut line| {
            line.resize(length, Complex64::ZERO);
            let mut spectrum = dft.of(&line);
            if inverse {
                spectrum[1..].reverse();
            }
            spectrum
        })
    }
}

/// The forward transform of one length.
struct Dft {
    roots: Vec<Complex64>,
    chirped: Option<Box<Chirped>>,
}

/// jk = (j² + k² - (k - j)²) / 2 makes a transform a convolution, which a longer transform can do.
struct Chirped {
    chirp: Vec<Complex64>,
    longer: Dft,
    response: Vec<Complex64>,
}

impl Dft {
    fn new(length: usize) -> Self {
        let half_turns = |count: usize| Complex64::cis(-PI * (count % (2 * length)) as f64 / length as f64);
        let mut rest = length;
        while let Some(factor) = (2..=LARGEST_DIRECT).find(|&factor| rest.is_multiple_of(factor)) {
            rest /= factor;
        }
        let chirped = (rest > 1).then(|| {
            let chirp: Vec<_> = (0..length).map(|k| half_turns(k * k)).collect();
            let size = (2 * length).next_power_of_two();
            let taps: Vec<_> =
                (0..size).map(|k| chirp.get(k.min(size - k)).map_or(Complex64::ZERO, |z| z.conj())).collect();
            let longer = Dft::new(size);
            Box::new(Chirped { chirp, response: longer.of(&taps), longer })
        });
        Self { roots: (0..length).map(|k| half_turns(2 * k)).collect(), chirped }
    }

    fn of(&self, line: &[Complex64]) -> Vec<Complex64> {
        let Some(Chirped { chirp, longer, response }) = self.chirped.as_deref() else {
            let mut spectrum = line.to_vec();
            self.divide(line, 1, &mut spectrum, &mut line.to_vec());
            return spectrum;
        };
        let product = |a: &[Complex64], b: &[Complex64]| a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>();
        let mut padded = product(line, chirp);
        padded.resize(response.len(), Complex64::ZERO);
        let mut convolved = longer.of(&product(&longer.of(&padded), response));
        convolved[1..].reverse();
        product(&convolved, chirp).into_iter().map(|z| z / response.len() as f64).collect()
    }

    /// Transforms every `stride`th point of `line`, from the transforms of its interleaved parts.
    fn divide(&self, line: &[Complex64], stride: usize, spectrum: &mut [Complex64], parts: &mut [Complex64]) {
        let length = spectrum.len();
        let Some(count) = (2..=length).find(|&factor| length.is_multiple_of(factor)) else {
            spectrum[0] = line[0];
            return;
        };
        let each = length / count;
        for (j, (part, spare)) in parts.chunks_mut(each).zip(spectrum.chunks_mut(each)).enumerate() {
            self.divide(&line[j * stride..], stride * count, part, spare);
        }
        for (k, sum) in spectrum.iter_mut().enumerate() {
            *sum = (0..count).map(|j| parts[j * each + k % each] * self.roots[j * k % length * stride]).sum();
        }
    }
}
