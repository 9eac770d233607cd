//! The operands that a caller gave, and the problem that they make with an operation's options.

use super::complex;
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::ops;
use crate::plan::{Declared, Interface, Problem, Role, Settings};
use crate::runtime::Bindings;
use crate::shape::{Layout, TensorSpec};

/// The specs of some operands, by name.
pub type Given<'a> = &'a [(&'a str, &'a TensorSpec)];

/// A typed operation's options. Their hash keys the plan cache, so it must cover every field.
pub trait Describe: 'static {
    /// `Interface::of` the problem's fields.
    fn interface(&self) -> &'static Interface;

    /// The problem for these operands, with natural strides and dtypes. `settings` has the leading dtype and the pass.
    fn problem(&self, specs: Specs<'_>, settings: Settings) -> Result<Problem>;

    /// For an operation on complex numbers, whether `operand` holds them.
    fn is_complex(&self, _operand: &str) -> Option<bool> {
        None
    }

    /// Whether it treats the real and imaginary parts of complex data alike and apart, as moving and adding do.
    fn only_moves(&self) -> bool {
        false
    }

    /// Whether these tensors need a plan that was made to work in place.
    fn runs_in_place(&self, _: &Bindings<'_>) -> bool {
        false
    }
}

/// The operands that a caller gave, seen through the roles that their operation declares.
#[derive(Clone, Copy)]
pub struct Specs<'a> {
    pub given: Given<'a>,
    /// What [`Describe::runs_in_place`] said of the tensors.
    pub in_place: bool,
    interface: &'static Interface,
}

impl<'a> Specs<'a> {
    /// The operand `name` or, failing that, its gradient, which has the same shape.
    pub fn optional(self, name: &str) -> Option<&'a TensorSpec> {
        let gradient = || self.given.iter().find(|(given, _)| self.interface.source_of(given) == Some(name));
        self.given.iter().find(|(given, _)| *given == name).or_else(gradient).map(|&(_, spec)| spec)
    }

    pub fn get(self, name: &str) -> Result<&'a TensorSpec> {
        self.optional(name).ok_or_else(|| invalid!("missing operand {name}"))
    }

    pub fn has(self, name: &str) -> bool {
        self.optional(name).is_some()
    }

    pub fn shape(self, name: &str) -> Result<Vec<usize>> {
        Ok(self.get(name)?.shape().into())
    }

    /// The layout nearest to that of `name`, which results then share.
    pub fn layout(self, name: &str) -> Result<Layout> {
        self.get(name).map(nearest_layout)
    }

    /// Each of the forward pass's inputs, or its gradient, in the caller's order.
    pub fn inputs(self) -> impl Iterator<Item = (&'a str, &'a TensorSpec)> {
        let is_read = |declared: &Declared| {
            declared.role == Role::Input || (declared.role == Role::Updated && declared.has_gradient)
        };
        let is_input = move |name| self.interface.behind(name).is_some_and(is_read);
        self.given.iter().copied().filter(move |&(name, _)| is_input(name))
    }

    /// The inputs whose gradients there are tensors for.
    pub fn differentiated(self) -> impl Iterator<Item = &'a str> {
        self.inputs().filter_map(move |(name, _)| self.interface.source_of(name))
    }

    /// The dtype of the first operand, in the order of declaration, that the operation leaves to the caller.
    fn leading_dtype(self) -> DType {
        let mut free = self.interface.operands.iter().filter(|declared| !declared.has_fixed_dtype);
        let leader = free.find_map(|declared| match declared.is_numbered {
            true => self.optional(&format!("{}0", declared.name)),
            false => self.optional(declared.name),
        });
        leader.map(TensorSpec::dtype).unwrap_or_default()
    }
}

pub fn nearest_layout(spec: &TensorSpec) -> Layout {
    let channels_inmost = spec.shape().len() > 2 && spec.strides()[1] == 1 && !spec.is_dense(Layout::ChannelsFirst);
    if channels_inmost { Layout::ChannelsLast } else { Layout::ChannelsFirst }
}

/// The problem for operands that have exactly the dtypes, shapes and strides `given`.
pub fn problem(options: &dyn Describe, given: Given<'_>, in_place: bool) -> Result<Problem> {
    let stored = given.iter().map(|(name, spec)| complex::stored(name, spec, options.is_complex(name)));
    let stored = stored.collect::<Result<Vec<_>>>()?;
    let given: Vec<_> = given.iter().map(|&(name, _)| name).zip(&stored).collect();
    let interface = options.interface();
    let specs = Specs { given: &given, in_place, interface };

    let mut natural = options.problem(specs, Settings { dtype: specs.leading_dtype(), ..Settings::default() })?;
    let mut settings = natural.settings().clone();
    for &(name, spec) in &given {
        let is_kept = interface.operand(name).is_some_and(|declared| declared.role == Role::Kept);
        settings.keep |= is_kept && !settings.is_backward();
        settings.dtypes.insert(name.into(), spec.dtype());
        if let Some(source) = interface.source_of(name).filter(|_| interface.mixes_dtypes) {
            settings.dtypes.entry(source.into()).or_insert(spec.dtype());
        }
    }
    if settings.keep {
        natural = ops::with_settings(&natural, Settings { keep: true, ..natural.settings().clone() })?;
    }
    placed(&natural, settings, &given)
}

/// `problem` under `settings`, for operands that lie as `given` says.
pub fn placed(problem: &Problem, mut settings: Settings, given: Given<'_>) -> Result<Problem> {
    for &(name, spec) in given {
        let needed = &problem.operand(name).ok_or_else(|| invalid!("these options take no operand {name}"))?.spec;
        ensure!(spec.shape() == needed.shape(), "{name} must have shape {:?}, not {:?}", needed.shape(), spec.shape());
        settings = settings.placing(name, spec);
    }
    ops::with_settings(problem, settings)
}
