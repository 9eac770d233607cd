//! Matrix units, for the kernels that multiply on them. `cl_kernels/units/` is the other half.

mod self_test;

pub use self_test::SelfTest;

use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::machine::UnitModel;
use crate::plan::{Kernel, Launch, Precision, cl_source};

/// The name of the algorithms that multiply on a matrix unit.
pub const ON_UNITS: &str = "units";

/// The columns of a block, and its depth in 16-bit numbers.
pub const BLOCK: usize = 16;

/// The bytes of a chunk, in which a stage is laid out.
pub const CHUNK_BYTES: usize = 16;

/// The bytes of one line in a plane of a stage.
pub const PLANE_BYTES: usize = 64;

/// What a kernel includes to use a unit.
pub const UNIT_SOURCES: [&str; 4] = [
    cl_source!("units/layout.cl"),
    cl_source!("units/native.cl"),
    cl_source!("units/emulated.cl"),
    cl_source!("units/blocks.cl"),
];

/// Put before a kernel's source, this makes it emulate the unit, unless the compiler is told another mode.
pub const EMULATING: &str = "#ifndef UNIT_MODE\n#define UNIT_MODE EXACT\n#endif\n";

/// A device's matrix unit, and the type that it is to multiply.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub model: UnitModel,
    pub dtype: DType,
}

impl Unit {
    /// The unit, if the device has one for factors of `dtype`. f32 goes to it only if the caller allows tf32.
    pub fn of(device: &DeviceInfo, dtype: DType, precision: Precision) -> Option<Self> {
        let model = UnitModel::of(device)?;
        let as_tf32 = dtype == DType::F32 && precision == Precision::Tf32 && model.has_tf32;
        (as_tf32 || matches!(dtype, DType::F16 | DType::BF16)).then_some(Self { model, dtype })
    }

    pub fn is_tf32(&self) -> bool {
        self.dtype == DType::F32
    }

    /// What rounding factors to the unit's type may cost, as a share of the largest result. tf32 has as many bits as f16.
    pub fn rounding_error(&self) -> f64 {
        if self.dtype == DType::BF16 { 1.6e-2 } else { 2e-3 }
    }

    /// The multiply-adds that one core starts in a cycle.
    pub fn rate(&self) -> f64 {
        (self.model.multiply_adds * 2 / self.dtype.size()) as f64
    }

    /// What is added to a row of sums in local memory, so that a wave's stores cover every bank. NVIDIA's lanes store
    /// pairs to 4 rows at a time, and the others' store quads to 8.
    pub fn band_padding(&self) -> usize {
        if self.model.has_copies { 8 } else { 4 }
    }

    /// Adds what [`UNIT_SOURCES`] need.
    pub fn describe(&self, kernel: Kernel) -> Kernel {
        let factors = if self.is_tf32() { "TF32".into() } else { self.dtype.name().to_uppercase() };
        kernel
            .text("UNIT", self.model.name)
            .text("UNIT_TYPE", &factors)
            .define("LANES", self.model.lanes)
            .define("BLOCK_ROWS", self.model.rows)
            .define("LEFT_WORDS", self.model.left_words)
            .define("RIGHT_WORDS", self.model.right_words)
    }
}

/// Whether a kernel multiplies on a matrix unit.
pub fn is_on_unit(source: &str) -> bool {
    source.lines().take_while(|line| !line.starts_with("#line")).any(|line| line.starts_with("#define UNIT_TYPE "))
}

impl Launch {
    pub fn is_on_unit(&self) -> bool {
        is_on_unit(&self.source)
    }
}
