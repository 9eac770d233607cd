//! Decides which of an implicit GEMM's factors a GPU first copies, so that their channels are innermost.

use super::geometry::Geometry;
use super::job::{Filtering, Job};
use crate::device_info::DeviceInfo;
use crate::error::Result;
use crate::plan::{Settings, View};
use crate::shape::{Layout, TensorSpec};

/// From this many FLOP, the time that turning saves is more than its launch takes.
const FLOPS_WORTH_TURNING: f64 = 1e8;

/// The channels in a matrix unit's widest load. Fewer would not fill a sector either.
const VECTOR_CHANNELS: usize = 8;

/// With fewer channels than this on either side, a copy costs about as much as the product.
const FEWEST_CHANNELS_FOR_A_UNIT: usize = 16;

/// One factor to be copied.
pub struct Copying<'a> {
    pub from: &'a View,
    pub to: TensorSpec,
    pub is_filter: bool,
}

pub struct Turning<'a> {
    pub geometry: &'a Geometry,
    pub settings: &'a Settings,
    pub device: &'a DeviceInfo,
    /// Whether the product is to run on a matrix unit.
    pub on_unit: bool,
}

impl Turning<'_> {
    /// The same work on the views that `copy` gives for the factors that are worth it.
    pub fn apply(&self, job: &Job, copy: &mut dyn FnMut(Copying<'_>) -> Result<View>) -> Result<Job> {
        let mut job = job.clone();
        let mut turn = |view: &mut View, is_filter| -> Result<()> {
            if view.spec.strides()[1] > 1 {
                let dense = TensorSpec::new(view.spec.dtype(), view.spec.shape())?;
                let to = dense.with_strides(&Layout::ChannelsLast.strides(view.spec.shape()))?;
                *view = copy(Copying { from: view, to, is_filter })?;
            }
            Ok(())
        };
        match &mut job {
            Job::Filtering(filtering) if self.feeds_a_unit([&filtering.source, &filtering.filter]) => {
                turn(&mut filtering.source, false)?;
                turn(&mut filtering.filter, true)?;
            }
            Job::Filtering(filtering) if self.spreads_across_taps(filtering) => turn(&mut filtering.filter, true)?,
            Job::FilterGradient(gradient) if self.feeds_a_unit(gradient.images.each_ref()) => {
                gradient.images.iter_mut().try_for_each(|image| turn(image, false))?;
                [gradient.input, gradient.output_gradient] =
                    gradient.images.clone().map(|image| self.geometry.image(image));
            }
            Job::Filtering(_) | Job::FilterGradient(_) => {}
        }
        Ok(job)
    }

    /// Taps shift the rows of a channels-first image off every alignment, so it would be loaded one number at a time. A
    /// matrix unit multiplies several times as fast as that can feed it.
    fn feeds_a_unit(&self, factors: [&View; 2]) -> bool {
        let Geometry { input_channels, output_channels, extents, .. } = self.geometry;
        let suits =
            |channels: &usize| channels.is_multiple_of(VECTOR_CHANNELS) && *channels >= FEWEST_CHANNELS_FOR_A_UNIT;
        self.on_unit
            && [input_channels, output_channels].into_iter().all(suits)
            && extents.iter().any(|extent| extent.taps > 1)
            && self.geometry.flops() >= FLOPS_WORTH_TURNING
            && self.has_room_for(&factors)
    }

    /// Spreading reads the filter along its second axis, so a channels-first one gives one tap's worth of each sector.
    fn spreads_across_taps(&self, job: &Filtering) -> bool {
        let is_strided = self.geometry.extents.iter().any(|extent| extent.stride > 1);
        job.spreads
            && !self.device.is_cpu()
            && self.geometry.input_channels >= VECTOR_CHANNELS
            && (is_strided && job.launches(self.geometry, true) > 1 || self.geometry.flops() >= FLOPS_WORTH_TURNING)
            && self.has_room_for(&[&job.filter])
    }

    fn has_room_for(&self, views: &[&View]) -> bool {
        let bytes = views.iter().map(|view| view.spec.len().saturating_mul(view.spec.dtype().size()));
        self.settings.scratch_limit.is_none()
            && bytes.fold(0, usize::saturating_add) <= self.device.default_scratch_limit() / 2
    }
}
