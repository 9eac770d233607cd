//! Copies, conversions and fills, as methods of `Tensor`.

use crate::api::family;
use crate::api::specs::{Describe, Specs, nearest_layout};
use crate::dtype::{DType, Element};
use crate::error::{Result, ensure, invalid};
use crate::ops::{self, elementwise};
use crate::plan::{Interface, Problem, Settings};
use crate::runtime::{Bindings, Device, Tensor};
use crate::shape::{Layout, TensorSpec};

#[derive(Hash)]
struct Convert;

impl Describe for Convert {
    fn interface(&self) -> &'static Interface {
        Interface::of::<elementwise::CopyFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        let fields = elementwise::CopyFields { x: specs.shape("y")?, from: Some(specs.get("x")?.dtype()) };
        ops::problem(fields, Settings { dtype: specs.get("y")?.dtype(), ..settings })
    }
}

#[derive(Hash)]
struct Fill;

impl Describe for Fill {
    fn interface(&self) -> &'static Interface {
        Interface::of::<elementwise::FillFields>()
    }

    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem> {
        ops::problem(elementwise::FillFields { x: specs.shape("y")?, bits: 0 }, settings)
    }
}

/// Copies and fills. They run on the device, and do not wait.
///
/// ```
/// # use clprim::{DType, Device, Layout, Tensor};
/// # let device = Device::best()?;
/// let x = Tensor::full(&device, &[1, 3, 8, 8], 2.75f32)?;
/// let y = x.to_layout(Layout::ChannelsLast)?.to_dtype(DType::I32)?;
/// assert_eq!(y.to_vec::<i32>()?, [2; 192]);
/// # Ok::<(), clprim::Error>(())
/// ```
impl Tensor {
    /// A tensor of zeros.
    pub fn zeros(device: &Device, spec: &TensorSpec) -> Result<Self> {
        let tensor = Self::empty(device, spec)?;
        let whole = TensorSpec::new(spec.dtype(), &[spec.span()])?;
        tensor.reinterpret(&whole, 0)?.as_bits()?.fill_bits(0)?;
        Ok(tensor)
    }

    /// A dense, row-major tensor that is `value` everywhere.
    pub fn full<T: Element>(device: &Device, shape: &[usize], value: T) -> Result<Self> {
        let tensor = Self::empty(device, &TensorSpec::new(T::DTYPE, shape)?)?;
        tensor.fill(value)?;
        Ok(tensor)
    }

    /// Sets every element to `value`, which must have this tensor's dtype.
    pub fn fill<T: Element>(&self, value: T) -> Result<()> {
        ensure!(T::DTYPE == self.dtype(), "a tensor of {} cannot be filled with {}", self.dtype(), T::DTYPE);
        let bits = |bytes: &[u8]| match *bytes {
            [byte] => u64::from(byte),
            [_, _] => bytemuck::pod_read_unaligned::<u16>(bytes).into(),
            [_, _, _, _] => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
            _ => bytemuck::pod_read_unaligned(bytes),
        };
        let bytes = bytemuck::bytes_of(&value);
        if self.dtype() != DType::ComplexF64 {
            return self.as_bits()?.fill_bits(bits(bytes));
        }
        (0..2).try_for_each(|half| self.component(half)?.as_bits()?.fill_bits(bits(&bytes[8 * half..][..8])))
    }

    /// Overwrites this tensor with `source`, which broadcasts to its shape and is converted to its dtype.
    ///
    /// Floats round to nearest even. A conversion to integers drops the fraction and saturates, and NaN gives 0.
    /// Complex numbers convert only to complex numbers. Within one dtype every bit is kept.
    pub fn copy_from(&self, source: &Tensor) -> Result<()> {
        let source = source.reinterpret(&source.spec().broadcast_to(self.shape())?, 0)?;
        let (x, y) = match (source.dtype().is_complex(), self.dtype().is_complex()) {
            _ if source.dtype() == self.dtype() => (source.as_bits()?, self.as_bits()?),
            (true, true) => (source.view_as_real()?, self.view_as_real()?),
            (false, true) => {
                self.component(0)?.copy_from(&source)?;
                return self.component(1)?.as_bits()?.fill_bits(0);
            }
            (true, false) => {
                let (from, to) = (source.dtype(), self.dtype());
                return Err(invalid!("converting {from} to {to} would lose the imaginary part"));
            }
            (false, false) => (source, self.clone()),
        };
        family::run(&Convert, &Bindings::default().tensor("x", &x).tensor("y", &y))
    }

    /// This tensor if it is dense and row-major, or else a copy that is.
    pub fn contiguous(&self) -> Result<Self> {
        self.to_layout(Layout::ChannelsFirst)
    }

    /// This tensor if it is dense in `layout`, or else a copy that is.
    pub fn to_layout(&self, layout: Layout) -> Result<Self> {
        if self.spec().is_dense(layout) { Ok(self.clone()) } else { self.copied(self.dtype(), layout) }
    }

    /// This tensor if it has `dtype`, or else a copy in the same layout, converted as by [`Tensor::copy_from`].
    pub fn to_dtype(&self, dtype: DType) -> Result<Self> {
        let layout = nearest_layout(self.spec());
        if self.dtype() == dtype { Ok(self.clone()) } else { self.copied(dtype, layout) }
    }

    fn copied(&self, dtype: DType, layout: Layout) -> Result<Self> {
        let copy = Self::empty(self.device(), &TensorSpec::new(dtype, self.shape())?.with_layout(layout))?;
        copy.copy_from(self)?;
        Ok(copy)
    }

    fn fill_bits(&self, bits: u64) -> Result<()> {
        family::run(&Fill, &Bindings::default().tensor("y", self).scalar("bits", bits.into()))
    }

    /// The same memory in the one dtype that stands for its size of element, which needs no f64 on the device.
    fn as_bits(&self) -> Result<Self> {
        let dtype = match self.dtype().size() {
            1 => DType::U8,
            2 => DType::F16,
            4 => DType::I32,
            8 => DType::I64,
            _ => return self.view_as_real()?.as_bits(),
        };
        self.view_dtype(dtype)
    }
}
