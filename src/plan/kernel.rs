//! Assembles a kernel's source (defines, prelude, sizes, parts) and its arguments.

use std::fmt::Write;

use super::{Arg, Buffer, Launch, Scalar};
use crate::dtype::DType;

/// The text of a file under `cl_kernels/`. The directive makes a compiler's messages name that file.
macro_rules! cl_source {
    ($path:literal) => {
        concat!("#line 1 \"", $path, "\"\n", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cl_kernels/", $path)))
    };
}
pub(crate) use cl_source;

pub const PRELUDE: &str = cl_source!("prelude.cl");

/// A field of the generated struct `Sizes`.
#[derive(Clone, Debug)]
struct Size {
    name: &'static str,
    values: Vec<i64>,
    is_array: bool,
    is_divisor: bool,
    is_fixed: bool,
}

/// A kernel being specialised. Arguments are added in the order of its parameters; `Sizes` always comes last.
#[derive(Clone, Debug)]
#[must_use]
pub struct Kernel {
    entry: &'static str,
    parts: Vec<&'static str>,
    defines: String,
    args: Vec<Arg>,
    sizes: Vec<Size>,
    pub(super) real: DType,
    pub(super) local_bytes: usize,
    pub(super) private_bytes: usize,
    pub(super) flops: f64,
    reach: usize,
}

/// A whole number that can be a size.
pub trait Whole: Copy {
    fn whole(self) -> i64;
}

macro_rules! whole {
    ($($number:ty),+) => {$(
        impl Whole for $number {
            fn whole(self) -> i64 {
                self as i64
            }
        }
    )+};
}
whole!(usize, isize, u32, i32, i64, bool);

impl Kernel {
    /// `dtype` is the storage type `DATA`, and decides whether `real` is `float` or `double`.
    pub fn new(entry: &'static str, dtype: DType, parts: &[&'static str]) -> Self {
        let kernel = Self {
            entry,
            parts: parts.into(),
            defines: String::new(),
            args: Vec::new(),
            sizes: Vec::new(),
            real: dtype.accumulator(),
            local_bytes: 0,
            private_bytes: 0,
            flops: 0.0,
            reach: 0,
        };
        kernel.define("REAL_IS_DOUBLE", dtype.accumulator() == DType::F64).dtype("DATA", dtype)
    }

    /// Defines `name` as a whole number; a `bool` is 0 or 1.
    pub fn define(self, name: &str, value: impl Whole) -> Self {
        self.text(name, &value.whole().to_string())
    }

    /// Defines `name` as a storage type, for declarations and for `LOAD` and `STORE`.
    pub fn dtype(self, name: &str, dtype: DType) -> Self {
        self.text(name, if dtype == DType::Bool { "u8" } else { dtype.name() })
    }

    /// Defines `name` as source text, such as a small table. Never pass text from a profile or a problem's name.
    pub fn text(mut self, name: &str, text: &str) -> Self {
        let _ = writeln!(self.defines, "#define {name} {}", text.replace('\n', " \\\n"));
        self
    }

    /// A pointer that the kernel declares with `INPUT` or `OUTPUT`.
    pub fn buffer(self, buffer: Buffer) -> Self {
        self.arg(Arg::Buffer(buffer))
    }

    /// A `real` that is known when planning.
    pub fn real(self, value: f64) -> Self {
        let wide = self.real == DType::F64;
        self.arg(Arg::constant(Scalar::Real(value), wide))
    }

    pub fn arg(mut self, arg: Arg) -> Self {
        if let Arg::Local(bytes) = arg {
            self.local_bytes = self.local_bytes.saturating_add(bytes);
        }
        self.args.push(arg);
        self
    }

    /// States the local memory that the source declares, so that the plan can check it.
    pub fn declares_local(mut self, bytes: usize) -> Self {
        self.local_bytes = self.local_bytes.saturating_add(bytes);
        self
    }

    /// States one work-item's private arrays, in `real`s. A kernel must, if parameters decide their size.
    pub fn declares_private(mut self, reals: usize) -> Self {
        self.private_bytes = self.private_bytes.saturating_add(reals.saturating_mul(self.real.size()));
        self
    }

    pub fn has_private_arrays(&self) -> bool {
        self.private_bytes > 0
    }

    /// States the whole launch's work, so that one too long for a display watchdog is split.
    pub fn flops(self, flops: f64) -> Self {
        Self { flops, ..self }
    }

    /// States an offset that the kernel may form although no tensor is that large, so that its indices can hold it.
    pub fn reaches(self, offset: usize) -> Self {
        Self { reach: self.reach.max(offset), ..self }
    }

    /// Adds `index_t name` to `Sizes`.
    pub fn size(self, name: &'static str, value: impl Whole) -> Self {
        self.field(name, vec![value.whole()], false, false)
    }

    /// Adds `index_t name[]` to `Sizes`. Index it only by constants, or it will not stay in registers.
    pub fn sizes<T: Whole>(self, name: &'static str, values: &[T]) -> Self {
        self.field(name, values.iter().map(|value| value.whole()).collect(), true, false)
    }

    /// Adds `Divisor name` to `Sizes`, for division without a divide instruction.
    pub fn divisor(self, name: &'static str, value: usize) -> Self {
        self.field(name, vec![value.whole()], false, true)
    }

    /// Adds `Divisor name[]` to `Sizes`.
    pub fn divisors(self, name: &'static str, values: &[usize]) -> Self {
        self.field(name, values.iter().map(|value| value.whole()).collect(), true, true)
    }

    /// Makes these sizes compile-time constants, so each new value costs a compile.
    pub fn fix(mut self, names: &[&str]) -> Self {
        for size in self.sizes.iter_mut().filter(|size| names.contains(&size.name)) {
            size.is_fixed = true;
        }
        self
    }

    fn field(mut self, name: &'static str, mut values: Vec<i64>, is_array: bool, is_divisor: bool) -> Self {
        // C has no empty arrays.
        if values.is_empty() {
            values.push(0);
        }
        self.sizes.push(Size { name, values, is_array, is_divisor, is_fixed: false });
        self
    }

    /// One work-group of this kernel, for code that launches it outside any plan.
    pub fn alone(self, group_size: usize) -> Launch {
        Launch { groups: 0..1, ..self.assemble(group_size, false, false) }
    }

    pub(super) fn largest_size(&self) -> usize {
        self.sizes
            .iter()
            .flat_map(|size| &size.values)
            .map(|value| value.unsigned_abs() as usize)
            .fold(self.reach, usize::max)
    }

    pub(super) fn assemble(self, group_size: usize, wide_indices: bool, for_cpu: bool) -> Launch {
        let mut kernel =
            self.define("GROUP_SIZE", group_size).define("WIDE_INDICES", wide_indices).define("FOR_CPU", for_cpu);
        let mut source = format!("{}{PRELUDE}", kernel.defines);
        if !kernel.sizes.is_empty() {
            source += &declare(&kernel.sizes, wide_indices);
            let words = kernel
                .sizes
                .iter()
                .flat_map(|size| size.values.iter().flat_map(|&value| size.words(value, wide_indices)));
            kernel.args.push(Arg::Bytes(match wide_indices {
                true => words.flat_map(i64::to_ne_bytes).collect(),
                false => words.flat_map(|word| (word as i32).to_ne_bytes()).collect(),
            }));
        }
        if group_size == 1 {
            source += cl_source!("lone_item.cl");
        }
        source.extend(kernel.parts);
        if group_size == 1
            && let Some(body) = body_start(&source, kernel.entry)
        {
            source.insert_str(body, " LONE_ITEM");
        }
        let Kernel { entry, local_bytes, args, .. } = kernel;
        Launch { entry, source: source.into(), groups: 0..0, group_size, local_bytes, args }
    }
}

impl Size {
    /// One value as it lies in the struct.
    fn words(&self, value: i64, wide_indices: bool) -> Vec<i64> {
        if !self.is_divisor {
            return vec![value];
        }
        // Wide indices divide plainly, which keeps their sizes within the device's limit on arguments.
        if wide_indices {
            return vec![value.max(1)];
        }
        let divisor = value.max(1) as u128;
        let shift = divisor.next_power_of_two().trailing_zeros();
        let magic = (((1 << shift) - divisor) << 32) / divisor + 1;
        vec![divisor as i64, i64::from(magic as i32), shift.into()]
    }
}

/// The place just inside the opening brace of the kernel `entry`.
fn body_start(source: &str, entry: &str) -> Option<usize> {
    let head = source.find(&format!("KERNEL {entry}("))?;
    Some(head + source[head..].find('{')? + 1)
}

/// The struct `Sizes`, and `known`, which overwrites its fixed fields with constants.
fn declare(sizes: &[Size], wide_indices: bool) -> String {
    let (mut fields, mut fixed) = (String::new(), String::new());
    for size in sizes {
        let subscript = |index: usize| if size.is_array { format!("[{index}]") } else { String::new() };
        let (kind, members): (_, &[_]) =
            if size.is_divisor { ("Divisor", &[".value", ".magic", ".shift"]) } else { ("index_t", &[""]) };
        let _ = writeln!(fields, "    {kind} {}{};", size.name, subscript(size.values.len()));
        for (index, &value) in size.values.iter().enumerate().filter(|_| size.is_fixed) {
            for (member, word) in members.iter().zip(size.words(value, wide_indices)) {
                let _ = writeln!(fixed, "    s.{}{}{member} = {word};", size.name, subscript(index));
            }
        }
    }
    format!("typedef struct {{\n{fields}}} Sizes;\nFUNCTION Sizes known(Sizes s) {{\n{fixed}    return s;\n}}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_divisor_divides_every_narrow_index() {
        let size = Size { name: "", values: Vec::new(), is_array: false, is_divisor: true, is_fixed: false };
        for divisor in [1, 2, 3, 7, 56, 641, 65_537, (1 << 30) - 1, 1 << 30] {
            let words = size.words(divisor, false);
            for number in [0, 1, divisor - 1, divisor, 123_456_789, i64::from(i32::MAX)] {
                let high = (number as u64 * u64::from(words[1] as u32)) >> 32;
                assert_eq!(i64::from((high as u32 + number as u32) >> words[2]), number / divisor);
            }
        }
    }

    #[test]
    fn only_a_fixed_size_changes_the_source() {
        let source = |rows: usize, fixed| {
            Kernel::new("k", DType::F32, &[]).size("rows", rows).fix(fixed).assemble(1, false, false).source
        };
        assert_eq!(source(3, &[]), source(4, &[]));
        assert_ne!(source(3, &["rows"]), source(4, &["rows"]));
    }
}
