//! Writes the butterflies: forward transforms of a few points, unrolled, on an array of `Complex`.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::fmt::Write;

use crate::dtype::DType;
use crate::plan::Kernel;

/// Defines `BUTTERFLIES` as `butterfly_R` for each radix and `butterfly`, which picks one; and `RADICES` as their list.
pub fn define(kernel: Kernel, radices: &[usize], real: DType) -> Kernel {
    let mut radices = radices.to_vec();
    radices.sort_unstable();
    radices.dedup();
    let (mut functions, mut choices, mut list) = (String::new(), String::new(), String::new());
    for radix in radices {
        let mut body = Body { text: String::new(), values: 0, real };
        let inputs: Vec<_> = (0..radix).map(|j| body.value(format!("v[{j}].re"), format!("v[{j}].im"))).collect();
        for (k, z) in body.transform(&inputs).into_iter().enumerate() {
            let _ = writeln!(body.text, "    v[{k}].re = r{z}, v[{k}].im = i{z};");
        }
        let _ = writeln!(functions, "FUNCTION void butterfly_{radix}(Complex* v) {{\n{}}}", body.text);
        let _ = writeln!(choices, "    if (radix == {radix}) butterfly_{radix}(v);");
        let _ = write!(list, "EACH({radix}) ");
    }
    let _ = write!(functions, "FUNCTION void butterfly(int radix, Complex* v) {{\n{choices}}}");
    kernel.text("BUTTERFLIES", &functions).text("RADICES(EACH)", &list)
}

/// Statements so far. Value number `z` is the variables `rz` and `iz`.
struct Body {
    text: String,
    values: usize,
    real: DType,
}

impl Body {
    fn value(&mut self, re: String, im: String) -> usize {
        self.values += 1;
        let _ = writeln!(self.text, "    const realv r{0} = {re}, i{0} = {im};", self.values);
        self.values
    }

    /// A value whose parts are the same expression, in which `@` stands for `r` and then `i`.
    fn each_part(&mut self, expression: &str) -> usize {
        self.value(expression.replace('@', "r"), expression.replace('@', "i"))
    }

    fn constant(&self, value: f64) -> String {
        if self.real == DType::F64 { format!("{value:e}") } else { format!("{:e}f", value as f32) }
    }

    fn sum_and_difference(&mut self, a: usize, b: usize) -> [usize; 2] {
        [self.each_part(&format!("@{a} + @{b}")), self.each_part(&format!("@{a} - @{b}"))]
    }

    /// `z` times root `k` of `length`.
    fn twiddled(&mut self, z: usize, k: usize, length: usize) -> usize {
        if k == 0 {
            z
        } else if 4 * k >= length && (8 * k).is_multiple_of(length) {
            let rest = self.twiddled(z, 4 * k - length, 4 * length);
            self.value(format!("i{rest}"), format!("-r{rest}"))
        } else if 8 * k == length {
            let half = self.constant(FRAC_1_SQRT_2);
            self.value(format!("(r{z} + i{z}) * {half}"), format!("(i{z} - r{z}) * {half}"))
        } else {
            let (sin, cos) = (TAU * k as f64 / length as f64).sin_cos();
            let (sin, cos) = (self.constant(sin), self.constant(cos));
            self.value(format!("r{z} * {cos} + i{z} * {sin}"), format!("i{z} * {cos} - r{z} * {sin}"))
        }
    }

    fn transform(&mut self, inputs: &[usize]) -> Vec<usize> {
        let length = inputs.len();
        match [4, 2, 3].into_iter().find(|&factor| factor < length && length.is_multiple_of(factor)) {
            Some(factor) => self.composite(inputs, factor, length / factor),
            None if length == 2 => self.sum_and_difference(inputs[0], inputs[1]).into(),
            None => self.odd(inputs),
        }
    }

    /// Transforms of `a` points, then of `b`. Coprime lengths need no twiddles between them (Good and Thomas).
    fn composite(&mut self, inputs: &[usize], a: usize, b: usize) -> Vec<usize> {
        let length = a * b;
        let coprime = (2..=a).all(|factor| !a.is_multiple_of(factor) || !b.is_multiple_of(factor));
        let column = |j| (0..a).map(|i| inputs[(b * i + if coprime { a * j } else { j }) % length]).collect::<Vec<_>>();
        let columns: Vec<_> = (0..b).map(|j| self.transform(&column(j))).collect();
        let mut rows = Vec::new();
        for k in 0..a {
            let twiddled =
                |(j, column): (usize, &Vec<_>)| self.twiddled(column[k], if coprime { 0 } else { j * k }, length);
            let row: Vec<_> = columns.iter().enumerate().map(twiddled).collect();
            rows.push(self.transform(&row));
        }
        (0..length).map(|k| rows[k % a][if coprime { k % b } else { k / a }]).collect()
    }

    /// Points j and length - j share their cosines and sines, as do results k and length - k.
    fn odd(&mut self, inputs: &[usize]) -> Vec<usize> {
        let (length, first) = (inputs.len(), inputs[0]);
        let pairs: Vec<_> = (1..=length / 2).map(|j| self.sum_and_difference(inputs[j], inputs[length - j])).collect();
        let total: String = pairs.iter().map(|[sum, _]| format!(" + @{sum}")).collect();
        let mut outputs = vec![self.each_part(&format!("@{first}{total}")); length];
        for k in 1..=length / 2 {
            let (mut cosines, mut sines) = (vec![format!("@{first}")], Vec::new());
            for (j, [sum, difference]) in (1..).zip(&pairs) {
                let (sin, cos) = (TAU * (j * k % length) as f64 / length as f64).sin_cos();
                cosines.push(format!("@{sum} * {}", self.constant(cos)));
                sines.push(format!("@{difference} * {}", self.constant(sin)));
            }
            let (even, odd) = (self.each_part(&cosines.join(" + ")), self.each_part(&sines.join(" + ")));
            let odd = self.twiddled(odd, 1, 4);
            [outputs[k], outputs[length - k]] = self.sum_and_difference(even, odd);
        }
        outputs
    }
}
