//! The macros that make every family read alike.

/// Declares a builder of one run's operands. Each name is that of the operand or scalar in the problem's signature.
///
/// `new` takes what is in parentheses: tensors, and after a semicolon a scalar that must not be left out.
macro_rules! args {
    (@with_counter ($($required:ident),*)) => {};
    (@with_counter ($($required:ident),*) $needed:ident) => {
        /// As `new`, but the last argument is read on the device, from an i32 or i64 tensor of one element.
        ///
        /// [`Tensor::increment`](crate::Tensor::increment) advances it, in a recorded sequence too.
        pub fn with_counter($($required: &'a $crate::runtime::Tensor,)* $needed: &'a $crate::runtime::Tensor) -> Self {
            let tensors = $crate::runtime::Bindings::default()$(.tensor(stringify!($required), $required))*;
            Self(tensors.scalar_from(stringify!($needed), $needed))
        }
    };
    (
        $(#[$doc:meta])*
        $name:ident($($required:ident),* $(; $(#[$needed_doc:meta])* $needed:ident: $needed_kind:ty)?)
        $(optional { $($(#[$optional_doc:meta])* $optional:ident),+ $(,)? })?
        $(scalars { $($(#[$scalar_doc:meta])* $scalar:ident: $kind:ty),+ $(,)? })?
    ) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name<'a>($crate::runtime::Bindings<'a>);

        impl<'a> $name<'a> {
            /// The operands that every run takes.
            $($(#[$needed_doc])*)?
            pub fn new($($required: &'a $crate::runtime::Tensor),* $(, $needed: $needed_kind)?) -> Self {
                let tensors = $crate::runtime::Bindings::default()$(.tensor(stringify!($required), $required))*;
                Self(tensors$(.scalar(stringify!($needed), $needed.into()))?)
            }

            $crate::api::macros::args!(@with_counter ($($required),*) $($needed)?);

            /// Reads the run-time scalar `name` from a tensor of one element, when the device gets to this run.
            ///
            /// So a recorded sequence sees each new value. A plan's first such run compiles, unless `plan_for` had it.
            pub fn scalar_from(self, name: &'a str, tensor: &'a $crate::runtime::Tensor) -> Self {
                Self(self.0.scalar_from(name, tensor))
            }

            $($(
                $(#[$optional_doc])*
                pub fn $optional(self, $optional: &'a $crate::runtime::Tensor) -> Self {
                    Self(self.0.tensor(stringify!($optional), $optional))
                }
            )+)?

            $($(
                $(#[$scalar_doc])*
                pub fn $scalar(self, $scalar: $kind) -> Self {
                    Self(self.0.scalar(stringify!($scalar), $scalar.into()))
                }
            )+)?
        }

        #[doc(hidden)]
        impl<'a> From<$name<'a>> for $crate::runtime::Bindings<'a> {
            fn from(args: $name<'a>) -> Self {
                args.0
            }
        }
    };
}

/// Gives an options type its `run` and `plan_for`, and `backward` if it has backward arguments.
///
/// With `inputs`, it also gets `apply`, `plan` and `output_spec`, which take those operands.
macro_rules! family {
    ($options:ident, $args:ident $(, backward $backward_args:ident)? $(, inputs($($input:ident),+))?) => {
        impl $crate::api::Family for $options {
            type Args<'a> = $args<'a>;
        }

        impl $options {
            $(
                /// Runs once with a cached plan, and returns a new tensor. It does not wait.
                pub fn apply(&self, $($input: &$crate::runtime::Tensor),+) -> $crate::Result<$crate::runtime::Tensor> {
                    let inputs = $crate::runtime::Bindings::default()$(.tensor(stringify!($input), $input))+;
                    $crate::api::family::apply(self, inputs)
                }

                /// Plans for these inputs. Other operands are dense; for other strides, use `plan_for`.
                pub fn plan(
                    &self,
                    device: &$crate::runtime::Device,
                    $($input: &$crate::shape::TensorSpec),+
                ) -> $crate::Result<$crate::api::Plan<Self>> {
                    $crate::api::family::plan(self, device, &[$((stringify!($input), $input)),+])
                }

                /// The spec of the result for these inputs.
                pub fn output_spec(&self, $($input: &$crate::shape::TensorSpec),+) -> $crate::Result<$crate::shape::TensorSpec> {
                    $crate::api::family::output_spec(self, &[$((stringify!($input), $input)),+])
                }
            )?

            /// Runs once with a cached plan, into the caller's tensors. It does not wait.
            pub fn run(&self, args: $args<'_>) -> $crate::Result<()> {
                $crate::api::family::run(self, &args.into())
            }

            /// Makes a plan for these tensors' shapes, strides and alignment.
            pub fn plan_for(&self, args: $args<'_>) -> $crate::Result<$crate::api::Plan<Self>> {
                $crate::api::family::plan_for(self, &args.into())
            }
        }

        $(
            impl $crate::api::Differentiable for $options {
                type BackwardArgs<'a> = $backward_args<'a>;
            }

            impl $options {
                /// The backward pass with the same options.
                pub fn backward(&self) -> $crate::api::Backward<Self> {
                    $crate::api::Backward { forward: self.clone(), accumulate: false }
                }
            }
        )?
    };
}

/// Declares builder methods that each set the field of their own name.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident: $kind:ty => $wrap:expr;)+) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $kind) -> Self {
            self.$field = $wrap($field);
            self
        }
    )+};
}

/// Declares the builder methods that set the field `activation`.
macro_rules! activation_setters {
    () => {
        /// Applies `activation` to the result, in place of any chosen before.
        pub fn activation(mut self, activation: $crate::Activation) -> Self {
            self.activation = $crate::engines::fused_activation::FusedActivation::Plain(activation);
            self
        }

        /// As the activation, multiplies negative results by `slope`. Each new slope compiles a kernel.
        pub fn leaky_relu(mut self, slope: f64) -> Self {
            self.activation = $crate::engines::fused_activation::FusedActivation::leaky_relu(slope);
            self
        }

        /// As the activation, limits results to between `low` and `high`, which may be infinite. Each new pair
        /// compiles a kernel.
        pub fn clamp(mut self, low: f64, high: f64) -> Self {
            self.activation = $crate::engines::fused_activation::FusedActivation::clamp(low, high);
            self
        }
    };
}

pub(super) use {activation_setters, args, family, setters};
