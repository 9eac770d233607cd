//! A convolution's sizes, always on three spatial axes.

use crate::engines::matrix::Strided;

pub const SPATIAL_AXES: usize = 3;

/// The axes of an input or output, once its channels are split into groups. A filter's are
/// [group, output channel, input channel, z, y, x].
pub const IMAGE: usize = 0;
pub const GROUP: usize = 1;
pub const CHANNEL: usize = 2;
pub const Z: usize = 3;
pub const Y: usize = 4;
pub const X: usize = 5;

/// One spatial axis.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: [usize; 2],
}

impl Extent {
    const UNIT: Self = Self { input: 1, output: 1, taps: 1, stride: 1, dilation: 1, padding: [0; 2] };

    /// The length of the dilated filter.
    pub fn reach(&self) -> usize {
        (self.taps - 1) * self.dilation + 1
    }
}

/// For a transposed convolution, this is the convolution whose gradient it is: its x is the output here.
#[derive(Clone, Debug)]
pub struct Geometry {
    pub batch: usize,
    pub groups: usize,
    /// In each group.
    pub input_channels: usize,
    pub output_channels: usize,
    /// The axes that the problem has are the last ones.
    pub extents: [Extent; SPATIAL_AXES],
    pub axes: usize,
}

impl Geometry {
    pub fn new(batch: usize, groups: usize, input_channels: usize, output_channels: usize, given: &[Extent]) -> Self {
        let mut extents = [Extent::UNIT; SPATIAL_AXES];
        extents[SPATIAL_AXES - given.len()..].copy_from_slice(given);
        Self { batch, groups, input_channels, output_channels, extents, axes: given.len() }
    }

    pub fn own_extents(&self) -> &[Extent] {
        &self.extents[SPATIAL_AXES - self.axes..]
    }

    fn shape(&self, leading: [usize; 2], size: fn(&Extent) -> usize) -> Vec<usize> {
        leading.into_iter().chain(self.own_extents().iter().map(size)).collect()
    }

    pub fn input_shape(&self) -> Vec<usize> {
        self.shape([self.batch, self.groups * self.input_channels], |extent| extent.input)
    }

    pub fn output_shape(&self) -> Vec<usize> {
        self.shape([self.batch, self.groups * self.output_channels], |extent| extent.output)
    }

    pub fn filter_shape(&self) -> Vec<usize> {
        self.shape([self.groups * self.output_channels, self.input_channels], |extent| extent.taps)
    }

    /// The floating-point operations of any one pass.
    pub fn flops(&self) -> f64 {
        let channels = self.batch as f64 * (self.groups * self.input_channels * self.output_channels) as f64;
        2.0 * channels * self.extents.iter().map(|extent| extent.output as f64 * extent.taps as f64).product::<f64>()
    }

    /// An input or output on the six axes.
    pub fn image(&self, tensor: impl Into<Strided>) -> Strided {
        self.in_three_dimensions(tensor.into().split(1, self.groups))
    }

    /// A filter on the six axes.
    pub fn filter(&self, tensor: impl Into<Strided>) -> Strided {
        self.in_three_dimensions(tensor.into().split(0, self.groups))
    }

    fn in_three_dimensions(&self, tensor: Strided) -> Strided {
        (self.axes..SPATIAL_AXES).fold(tensor, |tensor, _| tensor.with_axis(Z, 1, 0))
    }
}
