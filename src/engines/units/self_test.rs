//! An exact test of everything that kernels ask of a matrix unit. The runtime runs it; this only plans and judges.

use half::{bf16, f16};

use super::{BLOCK, CHUNK_BYTES, PLANE_BYTES, UNIT_SOURCES, Unit};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::plan::{Kernel, Launch, Precision, Random, cl_source};

/// As in `cl_kernels/units/self_test.cl`: the lines of each factor, and what is worked out.
const LINES: usize = 32;
const RESULTS: [&str; 4] = ["a product", "a product of transposes", "a product of sums", "a row's sum"];

pub struct SelfTest {
    unit: Unit,
    /// Both factors, line by line. Products of these, and the products of those, are exact in every type.
    numbers: Vec<f32>,
}

impl SelfTest {
    /// A test for each type that the device's unit multiplies.
    pub fn all(device: &DeviceInfo) -> impl Iterator<Item = Self> {
        let units = [DType::F16, DType::BF16, DType::F32].map(|dtype| Unit::of(device, dtype, Precision::Tf32));
        units.into_iter().flatten().map(|unit| {
            let mut random = Random::with_seed(1);
            let count = 2 * LINES * PLANE_BYTES / unit.dtype.size();
            Self { unit, numbers: (0..count).map(|_| random.i8(-2..=2).into()).collect() }
        })
    }

    /// One work-group, whose arguments are the [`input`](Self::input) and the results.
    pub fn launch(&self) -> Launch {
        let parts = [&UNIT_SOURCES[..], &[cl_source!("units/self_test.cl")]].concat();
        let kernel = self.unit.describe(Kernel::new("unit_self_test", self.unit.dtype, &parts));
        let kernel = kernel.text("RIGHT_ORDER", if self.unit.model.has_row_loads { "PLAIN" } else { "SPREAD" });
        let local_bytes = 3 * LINES * 4 * CHUNK_BYTES + 4 * LINES * LINES;
        kernel.declares_local(local_bytes).alone(LINES * LINES / self.unit.model.lane_sums())
    }

    pub fn input(&self) -> Vec<u8> {
        let bytes = |&number: &f32| match self.unit.dtype {
            DType::F16 => f16::from_f32(number).to_ne_bytes().to_vec(),
            DType::BF16 => bf16::from_f32(number).to_ne_bytes().to_vec(),
            _ => number.to_ne_bytes().to_vec(),
        };
        self.numbers.iter().flat_map(bytes).collect()
    }

    /// How many numbers the kernel writes.
    pub fn result_count(&self) -> usize {
        LINES * LINES * if self.unit.is_tf32() { 1 } else { RESULTS.len() }
    }

    /// Says which result is wrong, if any is.
    pub fn fault(&self, results: &[f32]) -> Option<String> {
        let width = PLANE_BYTES / self.unit.dtype.size();
        let (left, right) = self.numbers.split_at(LINES * width);
        let product = |row: usize, column: usize| -> f32 {
            (0..width).map(|depth| left[row * width + depth] * right[column * width + depth]).sum()
        };
        (0..self.result_count()).find_map(|index| {
            let (result, row, column) = (index / (LINES * LINES), index / LINES % LINES, index % LINES);
            let block = column / BLOCK * BLOCK..(column / BLOCK + 1) * BLOCK;
            let expected: f32 = match result {
                0 => product(row, column),
                1 => (0..LINES).map(|depth| left[depth * width + row] * right[depth * width + column]).sum(),
                2 => block.map(|depth| product(row, depth) * right[depth * width + column]).sum(),
                _ => block.map(|column| product(row, column)).sum(),
            };
            let (got, what, dtype) = (results[index], RESULTS[result], self.unit.dtype);
            (got != expected).then(|| format!("{what} in {dtype} gave {got} at [{row}, {column}], not {expected}"))
        })
    }
}
