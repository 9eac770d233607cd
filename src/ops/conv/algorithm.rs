//! The ways to compute a convolution.

use crate::plan::Settings;

/// A way to compute a convolution. Without one, the profile or a model of the device chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ConvAlgorithm {
    /// A matrix product that reads the input where it lies. It applies to every convolution.
    ImplicitGemm,
    /// A plain matrix product, for 1×1 filters without padding.
    Pointwise,
    /// Winograd's tiles of 2×2, for 1D and 2D filters with sides of 1, 3 or 5, stride 1 and dilation 1.
    Winograd2x2,
    /// Winograd's tiles of 4×4, for such filters with sides of 1 or 3. It multiplies less, and rounds more.
    Winograd4x4,
    /// Plain sums, which suit depthwise convolutions and small groups.
    Direct,
    /// Products of spectra, for the forward pass of large filters with stride 1 and dilation 1.
    Fft,
}

impl ConvAlgorithm {
    /// A transposed convolution has all but the last.
    pub(super) const ALL: [Self; 6] =
        [Self::ImplicitGemm, Self::Pointwise, Self::Winograd2x2, Self::Winograd4x4, Self::Direct, Self::Fft];

    pub(super) const NAMES: [&str; Self::ALL.len()] = {
        let (mut names, mut index) = ([""; Self::ALL.len()], 0);
        while index < names.len() {
            names[index] = Self::ALL[index].name();
            index += 1;
        }
        names
    };

    /// The algorithm that `settings` insist on, if any.
    pub(super) fn forced_by(settings: &Settings) -> Option<Self> {
        Self::ALL.into_iter().find(|algorithm| settings.algorithm.as_deref() == Some(algorithm.name()))
    }

    /// The name in problems and profiles.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::ImplicitGemm => "implicit_gemm",
            Self::Pointwise => "pointwise",
            Self::Winograd2x2 => "winograd_2x2",
            Self::Winograd4x4 => "winograd_4x4",
            Self::Direct => "direct",
            Self::Fft => "fft",
        }
    }
}
