//! Every public item of release 2443ad8, as its rustdoc lists them: a function calls each with the released signature.

use std::ffi::c_void;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::num::NonZeroU64;
use std::ops::RangeBounds;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::collections::BTreeMap;
use std::time::Duration;

use bytemuck::{NoUninit, Pod};
use clprim::half::{bf16, f16};
use clprim::ndarray::{Array, ArrayBase, Data, Dimension};
use clprim::num_complex::Complex;
use clprim::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

fn element<T: Element>() -> DType { T::DTYPE }
fn element_bounds<T: Element>() { fn has<T: NoUninit + Send + Sync>() {} has::<T>() }
fn elements() where bool: Element, u8: Element, i32: Element, i64: Element, f16: Element, bf16: Element, f32: Element, f64: Element, Complex<f32>: Element, Complex<f64>: Element {}
fn result<T>(result: Result<T>) -> std::result::Result<T, Error> { result }
const _: () = {
    const ALL: &[Activation] = Activation::ALL;
    fn variants() -> Vec<Activation> { vec![Activation::None, Activation::Relu, Activation::Relu6, Activation::Sigmoid, Activation::Tanh, Activation::Gelu, Activation::GeluTanh, Activation::Silu, Activation::Hardswish] }
    fn traits() where Activation: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(learning_rate: f64) -> Adam { Adam::new(learning_rate) }
    fn beta1(this: Adam, beta1: f64) -> Adam { Adam::beta1(this, beta1) }
    fn beta2(this: Adam, beta2: f64) -> Adam { Adam::beta2(this, beta2) }
    fn eps(this: Adam, eps: f64) -> Adam { Adam::eps(this, eps) }
    fn weight_decay(this: Adam, weight_decay: f64) -> Adam { Adam::weight_decay(this, weight_decay) }
    fn decoupled(this: Adam, decoupled: bool) -> Adam { Adam::decoupled(this, decoupled) }
    fn run(this: &Adam, args: AdamArgs<'_>) -> Result<()> { Adam::run(this, args) }
    fn plan_for(this: &Adam, args: AdamArgs<'_>) -> Result<Plan<Adam>> { Adam::plan_for(this, args) }
    fn args(args: AdamArgs<'static>) -> <Adam as Family>::Args<'static> { args }
    fn traits() where Adam: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(w: &'a Tensor, gradient: &'a Tensor, first_moment: &'a Tensor, second_moment: &'a Tensor, step: NonZeroU64) -> AdamArgs<'a> { <AdamArgs<'a>>::new(w, gradient, first_moment, second_moment, step) }
    fn master<'a>(this: AdamArgs<'a>, master: &'a Tensor) -> AdamArgs<'a> { <AdamArgs<'a>>::master(this, master) }
    fn learning_rate<'a>(this: AdamArgs<'a>, learning_rate: f64) -> AdamArgs<'a> { <AdamArgs<'a>>::learning_rate(this, learning_rate) }
    fn weight_decay<'a>(this: AdamArgs<'a>, weight_decay: f64) -> AdamArgs<'a> { <AdamArgs<'a>>::weight_decay(this, weight_decay) }
    fn traits() where AdamArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new(size: impl Into<PerAxis>) -> AdaptiveAvgPool { AdaptiveAvgPool::new(size) }
    fn apply(this: &AdaptiveAvgPool, x: &Tensor) -> Result<Tensor> { AdaptiveAvgPool::apply(this, x) }
    fn plan(this: &AdaptiveAvgPool, device: &Device, x: &TensorSpec) -> Result<Plan<AdaptiveAvgPool>> { AdaptiveAvgPool::plan(this, device, x) }
    fn output_spec(this: &AdaptiveAvgPool, x: &TensorSpec) -> Result<TensorSpec> { AdaptiveAvgPool::output_spec(this, x) }
    fn run(this: &AdaptiveAvgPool, args: AvgPoolArgs<'_>) -> Result<()> { AdaptiveAvgPool::run(this, args) }
    fn plan_for(this: &AdaptiveAvgPool, args: AvgPoolArgs<'_>) -> Result<Plan<AdaptiveAvgPool>> { AdaptiveAvgPool::plan_for(this, args) }
    fn backward(this: &AdaptiveAvgPool) -> Backward<AdaptiveAvgPool> { AdaptiveAvgPool::backward(this) }
    fn backward_args(args: AvgPoolBackwardArgs<'static>) -> <AdaptiveAvgPool as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: AvgPoolArgs<'static>) -> <AdaptiveAvgPool as Family>::Args<'static> { args }
    fn traits() where AdaptiveAvgPool: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new() -> Attention { Attention::new() }
    fn scale(this: Attention, scale: f64) -> Attention { Attention::scale(this, scale) }
    fn causal(this: Attention, causal: bool) -> Attention { Attention::causal(this, causal) }
    fn causal_offset(this: Attention, causal_offset: isize) -> Attention { Attention::causal_offset(this, causal_offset) }
    fn apply(this: &Attention, q: &Tensor, k: &Tensor, v: &Tensor) -> Result<Tensor> { Attention::apply(this, q, k, v) }
    fn plan(this: &Attention, device: &Device, q: &TensorSpec, k: &TensorSpec, v: &TensorSpec) -> Result<Plan<Attention>> { Attention::plan(this, device, q, k, v) }
    fn output_spec(this: &Attention, q: &TensorSpec, k: &TensorSpec, v: &TensorSpec) -> Result<TensorSpec> { Attention::output_spec(this, q, k, v) }
    fn run(this: &Attention, args: AttentionArgs<'_>) -> Result<()> { Attention::run(this, args) }
    fn plan_for(this: &Attention, args: AttentionArgs<'_>) -> Result<Plan<Attention>> { Attention::plan_for(this, args) }
    fn backward(this: &Attention) -> Backward<Attention> { Attention::backward(this) }
    fn backward_args(args: AttentionBackwardArgs<'static>) -> <Attention as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: AttentionArgs<'static>) -> <Attention as Family>::Args<'static> { args }
    fn traits() where Attention: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(q: &'a Tensor, k: &'a Tensor, v: &'a Tensor, y: &'a Tensor) -> AttentionArgs<'a> { <AttentionArgs<'a>>::new(q, k, v, y) }
    fn mask<'a>(this: AttentionArgs<'a>, mask: &'a Tensor) -> AttentionArgs<'a> { <AttentionArgs<'a>>::mask(this, mask) }
    fn statistics<'a>(this: AttentionArgs<'a>, statistics: &'a Tensor) -> AttentionArgs<'a> { <AttentionArgs<'a>>::statistics(this, statistics) }
    fn traits() where AttentionArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(q: &'a Tensor, k: &'a Tensor, v: &'a Tensor, y: &'a Tensor, statistics: &'a Tensor, dy: &'a Tensor) -> AttentionBackwardArgs<'a> { <AttentionBackwardArgs<'a>>::new(q, k, v, y, statistics, dy) }
    fn mask<'a>(this: AttentionBackwardArgs<'a>, mask: &'a Tensor) -> AttentionBackwardArgs<'a> { <AttentionBackwardArgs<'a>>::mask(this, mask) }
    fn dq<'a>(this: AttentionBackwardArgs<'a>, dq: &'a Tensor) -> AttentionBackwardArgs<'a> { <AttentionBackwardArgs<'a>>::dq(this, dq) }
    fn dk<'a>(this: AttentionBackwardArgs<'a>, dk: &'a Tensor) -> AttentionBackwardArgs<'a> { <AttentionBackwardArgs<'a>>::dk(this, dk) }
    fn dv<'a>(this: AttentionBackwardArgs<'a>, dv: &'a Tensor) -> AttentionBackwardArgs<'a> { <AttentionBackwardArgs<'a>>::dv(this, dv) }
    fn traits() where AttentionBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new(kernel: impl Into<PerAxis>) -> AvgPool { AvgPool::new(kernel) }
    fn stride(this: AvgPool, stride: impl Into<PerAxis>) -> AvgPool { AvgPool::stride(this, stride) }
    fn padding(this: AvgPool, padding: impl Into<PerAxis>) -> AvgPool { AvgPool::padding(this, padding) }
    fn ceil_mode(this: AvgPool, ceil_mode: bool) -> AvgPool { AvgPool::ceil_mode(this, ceil_mode) }
    fn count_include_pad(this: AvgPool, count_include_pad: bool) -> AvgPool { AvgPool::count_include_pad(this, count_include_pad) }
    fn apply(this: &AvgPool, x: &Tensor) -> Result<Tensor> { AvgPool::apply(this, x) }
    fn plan(this: &AvgPool, device: &Device, x: &TensorSpec) -> Result<Plan<AvgPool>> { AvgPool::plan(this, device, x) }
    fn output_spec(this: &AvgPool, x: &TensorSpec) -> Result<TensorSpec> { AvgPool::output_spec(this, x) }
    fn run(this: &AvgPool, args: AvgPoolArgs<'_>) -> Result<()> { AvgPool::run(this, args) }
    fn plan_for(this: &AvgPool, args: AvgPoolArgs<'_>) -> Result<Plan<AvgPool>> { AvgPool::plan_for(this, args) }
    fn backward(this: &AvgPool) -> Backward<AvgPool> { AvgPool::backward(this) }
    fn backward_args(args: AvgPoolBackwardArgs<'static>) -> <AvgPool as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: AvgPoolArgs<'static>) -> <AvgPool as Family>::Args<'static> { args }
    fn traits() where AvgPool: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> AvgPoolArgs<'a> { <AvgPoolArgs<'a>>::new(x, y) }
    fn traits() where AvgPoolArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, dx: &'a Tensor) -> AvgPoolBackwardArgs<'a> { <AvgPoolBackwardArgs<'a>>::new(dy, dx) }
    fn traits() where AvgPoolBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn accumulate<F: Differentiable>(this: Backward<F>, accumulate: bool) -> Backward<F> { <Backward<F>>::accumulate(this, accumulate) }
    fn run<F: Differentiable>(this: &Backward<F>, args: F::BackwardArgs<'_>) -> Result<()> { <Backward<F>>::run(this, args) }
    fn plan_for<F: Differentiable>(this: &Backward<F>, args: F::BackwardArgs<'_>) -> Result<Plan<Backward<F>>> { <Backward<F>>::plan_for(this, args) }
    fn traits() where Backward<Conv>: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn eps(this: BatchNorm, eps: f64) -> BatchNorm { BatchNorm::eps(this, eps) }
    fn new() -> BatchNorm { BatchNorm::new() }
    fn training(this: BatchNorm, training: bool) -> BatchNorm { BatchNorm::training(this, training) }
    fn momentum(this: BatchNorm, momentum: f64) -> BatchNorm { BatchNorm::momentum(this, momentum) }
    fn apply(this: &BatchNorm, x: &Tensor, weight: &Tensor, bias: &Tensor, mean: &Tensor, var: &Tensor) -> Result<Tensor> { BatchNorm::apply(this, x, weight, bias, mean, var) }
    fn plan(this: &BatchNorm, device: &Device, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec, mean: &TensorSpec, var: &TensorSpec) -> Result<Plan<BatchNorm>> { BatchNorm::plan(this, device, x, weight, bias, mean, var) }
    fn output_spec(this: &BatchNorm, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec, mean: &TensorSpec, var: &TensorSpec) -> Result<TensorSpec> { BatchNorm::output_spec(this, x, weight, bias, mean, var) }
    fn run(this: &BatchNorm, args: BatchNormArgs<'_>) -> Result<()> { BatchNorm::run(this, args) }
    fn plan_for(this: &BatchNorm, args: BatchNormArgs<'_>) -> Result<Plan<BatchNorm>> { BatchNorm::plan_for(this, args) }
    fn backward(this: &BatchNorm) -> Backward<BatchNorm> { BatchNorm::backward(this) }
    fn backward_args(args: BatchNormBackwardArgs<'static>) -> <BatchNorm as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: BatchNormArgs<'static>) -> <BatchNorm as Family>::Args<'static> { args }
    fn traits() where BatchNorm: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::new(x, y) }
    fn weight<'a>(this: BatchNormArgs<'a>, weight: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::weight(this, weight) }
    fn bias<'a>(this: BatchNormArgs<'a>, bias: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::bias(this, bias) }
    fn mean<'a>(this: BatchNormArgs<'a>, mean: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::mean(this, mean) }
    fn var<'a>(this: BatchNormArgs<'a>, var: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::var(this, var) }
    fn statistics<'a>(this: BatchNormArgs<'a>, statistics: &'a Tensor) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::statistics(this, statistics) }
    fn momentum<'a>(this: BatchNormArgs<'a>, momentum: f64) -> BatchNormArgs<'a> { <BatchNormArgs<'a>>::momentum(this, momentum) }
    fn traits() where BatchNormArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, dy: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::new(x, dy) }
    fn weight<'a>(this: BatchNormBackwardArgs<'a>, weight: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::weight(this, weight) }
    fn statistics<'a>(this: BatchNormBackwardArgs<'a>, statistics: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::statistics(this, statistics) }
    fn mean<'a>(this: BatchNormBackwardArgs<'a>, mean: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::mean(this, mean) }
    fn var<'a>(this: BatchNormBackwardArgs<'a>, var: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::var(this, var) }
    fn dx<'a>(this: BatchNormBackwardArgs<'a>, dx: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::dx(this, dx) }
    fn dweight<'a>(this: BatchNormBackwardArgs<'a>, dweight: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::dweight(this, dweight) }
    fn dbias<'a>(this: BatchNormBackwardArgs<'a>, dbias: &'a Tensor) -> BatchNormBackwardArgs<'a> { <BatchNormBackwardArgs<'a>>::dbias(this, dbias) }
    fn traits() where BatchNormBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn add() -> Binary { Binary::add() }
    fn sub() -> Binary { Binary::sub() }
    fn mul() -> Binary { Binary::mul() }
    fn div() -> Binary { Binary::div() }
    fn max() -> Binary { Binary::max() }
    fn min() -> Binary { Binary::min() }
    fn equal() -> Binary { Binary::equal() }
    fn not_equal() -> Binary { Binary::not_equal() }
    fn less() -> Binary { Binary::less() }
    fn less_equal() -> Binary { Binary::less_equal() }
    fn greater() -> Binary { Binary::greater() }
    fn greater_equal() -> Binary { Binary::greater_equal() }
    fn weighted_sum(alpha: f64, beta: f64) -> Binary { Binary::weighted_sum(alpha, beta) }
    fn apply(this: &Binary, a: &Tensor, b: &Tensor) -> Result<Tensor> { Binary::apply(this, a, b) }
    fn plan(this: &Binary, device: &Device, a: &TensorSpec, b: &TensorSpec) -> Result<Plan<Binary>> { Binary::plan(this, device, a, b) }
    fn output_spec(this: &Binary, a: &TensorSpec, b: &TensorSpec) -> Result<TensorSpec> { Binary::output_spec(this, a, b) }
    fn run(this: &Binary, args: BinaryArgs<'_>) -> Result<()> { Binary::run(this, args) }
    fn plan_for(this: &Binary, args: BinaryArgs<'_>) -> Result<Plan<Binary>> { Binary::plan_for(this, args) }
    fn backward(this: &Binary) -> Backward<Binary> { Binary::backward(this) }
    fn backward_args(args: BinaryBackwardArgs<'static>) -> <Binary as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: BinaryArgs<'static>) -> <Binary as Family>::Args<'static> { args }
    fn traits() where Binary: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(a: &'a Tensor, b: &'a Tensor, y: &'a Tensor) -> BinaryArgs<'a> { <BinaryArgs<'a>>::new(a, b, y) }
    fn alpha<'a>(this: BinaryArgs<'a>, alpha: f64) -> BinaryArgs<'a> { <BinaryArgs<'a>>::alpha(this, alpha) }
    fn beta<'a>(this: BinaryArgs<'a>, beta: f64) -> BinaryArgs<'a> { <BinaryArgs<'a>>::beta(this, beta) }
    fn traits() where BinaryArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(a: &'a Tensor, b: &'a Tensor, dy: &'a Tensor) -> BinaryBackwardArgs<'a> { <BinaryBackwardArgs<'a>>::new(a, b, dy) }
    fn da<'a>(this: BinaryBackwardArgs<'a>, da: &'a Tensor) -> BinaryBackwardArgs<'a> { <BinaryBackwardArgs<'a>>::da(this, da) }
    fn db<'a>(this: BinaryBackwardArgs<'a>, db: &'a Tensor) -> BinaryBackwardArgs<'a> { <BinaryBackwardArgs<'a>>::db(this, db) }
    fn alpha<'a>(this: BinaryBackwardArgs<'a>, alpha: f64) -> BinaryBackwardArgs<'a> { <BinaryBackwardArgs<'a>>::alpha(this, alpha) }
    fn beta<'a>(this: BinaryBackwardArgs<'a>, beta: f64) -> BinaryBackwardArgs<'a> { <BinaryBackwardArgs<'a>>::beta(this, beta) }
    fn traits() where BinaryBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn mul() -> ComplexBinary { ComplexBinary::mul() }
    fn mul_conjugate() -> ComplexBinary { ComplexBinary::mul_conjugate() }
    fn apply(this: &ComplexBinary, a: &Tensor, b: &Tensor) -> Result<Tensor> { ComplexBinary::apply(this, a, b) }
    fn plan(this: &ComplexBinary, device: &Device, a: &TensorSpec, b: &TensorSpec) -> Result<Plan<ComplexBinary>> { ComplexBinary::plan(this, device, a, b) }
    fn output_spec(this: &ComplexBinary, a: &TensorSpec, b: &TensorSpec) -> Result<TensorSpec> { ComplexBinary::output_spec(this, a, b) }
    fn run(this: &ComplexBinary, args: ComplexBinaryArgs<'_>) -> Result<()> { ComplexBinary::run(this, args) }
    fn plan_for(this: &ComplexBinary, args: ComplexBinaryArgs<'_>) -> Result<Plan<ComplexBinary>> { ComplexBinary::plan_for(this, args) }
    fn args(args: ComplexBinaryArgs<'static>) -> <ComplexBinary as Family>::Args<'static> { args }
    fn traits() where ComplexBinary: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(a: &'a Tensor, b: &'a Tensor, y: &'a Tensor) -> ComplexBinaryArgs<'a> { <ComplexBinaryArgs<'a>>::new(a, b, y) }
    fn traits() where ComplexBinaryArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn magnitude() -> ComplexUnary { ComplexUnary::magnitude() }
    fn normalize() -> ComplexUnary { ComplexUnary::normalize() }
    fn apply(this: &ComplexUnary, a: &Tensor) -> Result<Tensor> { ComplexUnary::apply(this, a) }
    fn plan(this: &ComplexUnary, device: &Device, a: &TensorSpec) -> Result<Plan<ComplexUnary>> { ComplexUnary::plan(this, device, a) }
    fn output_spec(this: &ComplexUnary, a: &TensorSpec) -> Result<TensorSpec> { ComplexUnary::output_spec(this, a) }
    fn run(this: &ComplexUnary, args: ComplexUnaryArgs<'_>) -> Result<()> { ComplexUnary::run(this, args) }
    fn plan_for(this: &ComplexUnary, args: ComplexUnaryArgs<'_>) -> Result<Plan<ComplexUnary>> { ComplexUnary::plan_for(this, args) }
    fn args(args: ComplexUnaryArgs<'static>) -> <ComplexUnary as Family>::Args<'static> { args }
    fn traits() where ComplexUnary: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(a: &'a Tensor, y: &'a Tensor) -> ComplexUnaryArgs<'a> { <ComplexUnaryArgs<'a>>::new(a, y) }
    fn traits() where ComplexUnaryArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Concatenate { Concatenate::new() }
    fn axis(this: Concatenate, axis: isize) -> Concatenate { Concatenate::axis(this, axis) }
    fn apply(this: &Concatenate, inputs: &[&Tensor]) -> Result<Tensor> { Concatenate::apply(this, inputs) }
    fn plan(this: &Concatenate, device: &Device, inputs: &[&TensorSpec]) -> Result<Plan<Concatenate>> { Concatenate::plan(this, device, inputs) }
    fn output_spec(this: &Concatenate, inputs: &[&TensorSpec]) -> Result<TensorSpec> { Concatenate::output_spec(this, inputs) }
    fn run(this: &Concatenate, args: ConcatenateArgs<'_>) -> Result<()> { Concatenate::run(this, args) }
    fn plan_for(this: &Concatenate, args: ConcatenateArgs<'_>) -> Result<Plan<Concatenate>> { Concatenate::plan_for(this, args) }
    fn backward(this: &Concatenate) -> Backward<Concatenate> { Concatenate::backward(this) }
    fn backward_args(args: ConcatenateBackwardArgs<'static>) -> <Concatenate as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: ConcatenateArgs<'static>) -> <Concatenate as Family>::Args<'static> { args }
    fn traits() where Concatenate: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(inputs: &[&'a Tensor], y: &'a Tensor) -> ConcatenateArgs<'a> { <ConcatenateArgs<'a>>::new(inputs, y) }
    fn traits() where ConcatenateArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, gradients: &[&'a Tensor]) -> ConcatenateBackwardArgs<'a> { <ConcatenateBackwardArgs<'a>>::new(dy, gradients) }
    fn traits() where ConcatenateBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Conv { Conv::new() }
    fn transposed() -> Conv { Conv::transposed() }
    fn stride(this: Conv, stride: impl Into<PerAxis>) -> Conv { Conv::stride(this, stride) }
    fn padding(this: Conv, padding: impl Into<PerAxis>) -> Conv { Conv::padding(this, padding) }
    fn uneven_padding(this: Conv, sides: &[[usize; 2]]) -> Conv { Conv::uneven_padding(this, sides) }
    fn dilation(this: Conv, dilation: impl Into<PerAxis>) -> Conv { Conv::dilation(this, dilation) }
    fn groups(this: Conv, groups: usize) -> Conv { Conv::groups(this, groups) }
    fn output_padding(this: Conv, output_padding: impl Into<PerAxis>) -> Conv { Conv::output_padding(this, output_padding) }
    fn algorithm(this: Conv, algorithm: ConvAlgorithm) -> Conv { Conv::algorithm(this, algorithm) }
    fn direct_sums(this: Conv, direct_sums: bool) -> Conv { Conv::direct_sums(this, direct_sums) }
    fn apply_with_bias(this: &Conv, x: &Tensor, w: &Tensor, bias: &Tensor) -> Result<Tensor> { Conv::apply_with_bias(this, x, w, bias) }
    fn bias(this: Conv, bias: bool) -> Conv { Conv::bias(this, bias) }
    fn residual(this: Conv, residual: bool) -> Conv { Conv::residual(this, residual) }
    fn activation(this: Conv, activation: Activation) -> Conv { Conv::activation(this, activation) }
    fn packed(this: Conv, packed: bool) -> Conv { Conv::packed(this, packed) }
    fn scratch_limit(this: Conv, bytes: usize) -> Conv { Conv::scratch_limit(this, bytes) }
    fn apply(this: &Conv, x: &Tensor, w: &Tensor) -> Result<Tensor> { Conv::apply(this, x, w) }
    fn plan(this: &Conv, device: &Device, x: &TensorSpec, w: &TensorSpec) -> Result<Plan<Conv>> { Conv::plan(this, device, x, w) }
    fn output_spec(this: &Conv, x: &TensorSpec, w: &TensorSpec) -> Result<TensorSpec> { Conv::output_spec(this, x, w) }
    fn run(this: &Conv, args: ConvArgs<'_>) -> Result<()> { Conv::run(this, args) }
    fn plan_for(this: &Conv, args: ConvArgs<'_>) -> Result<Plan<Conv>> { Conv::plan_for(this, args) }
    fn backward(this: &Conv) -> Backward<Conv> { Conv::backward(this) }
    fn backward_args(args: ConvBackwardArgs<'static>) -> <Conv as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: ConvArgs<'static>) -> <Conv as Family>::Args<'static> { args }
    fn traits() where Conv: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn variants() -> Vec<ConvAlgorithm> { vec![ConvAlgorithm::ImplicitGemm, ConvAlgorithm::Pointwise, ConvAlgorithm::Winograd2x2, ConvAlgorithm::Winograd4x4, ConvAlgorithm::Direct, ConvAlgorithm::Fft] }
    fn traits() where ConvAlgorithm: Clone + Debug + Hash + PartialEq + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, w: &'a Tensor, y: &'a Tensor) -> ConvArgs<'a> { <ConvArgs<'a>>::new(x, w, y) }
    fn bias<'a>(this: ConvArgs<'a>, bias: &'a Tensor) -> ConvArgs<'a> { <ConvArgs<'a>>::bias(this, bias) }
    fn residual<'a>(this: ConvArgs<'a>, residual: &'a Tensor) -> ConvArgs<'a> { <ConvArgs<'a>>::residual(this, residual) }
    fn before_activation<'a>(this: ConvArgs<'a>, before_activation: &'a Tensor) -> ConvArgs<'a> { <ConvArgs<'a>>::before_activation(this, before_activation) }
    fn packed<'a>(x: &'a Tensor, w: &'a PackedWeights, y: &'a Tensor) -> ConvArgs<'a> { <ConvArgs<'a>>::packed(x, w, y) }
    fn traits() where ConvArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::new(dy) }
    fn x<'a>(this: ConvBackwardArgs<'a>, x: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::x(this, x) }
    fn w<'a>(this: ConvBackwardArgs<'a>, w: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::w(this, w) }
    fn y<'a>(this: ConvBackwardArgs<'a>, y: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::y(this, y) }
    fn before_activation<'a>(this: ConvBackwardArgs<'a>, before_activation: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::before_activation(this, before_activation) }
    fn dx<'a>(this: ConvBackwardArgs<'a>, dx: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::dx(this, dx) }
    fn dw<'a>(this: ConvBackwardArgs<'a>, dw: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::dw(this, dw) }
    fn dbias<'a>(this: ConvBackwardArgs<'a>, dbias: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::dbias(this, dbias) }
    fn dresidual<'a>(this: ConvBackwardArgs<'a>, dresidual: &'a Tensor) -> ConvBackwardArgs<'a> { <ConvBackwardArgs<'a>>::dresidual(this, dresidual) }
    fn traits() where ConvBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> CrossEntropy { CrossEntropy::new() }
    fn reduction(this: CrossEntropy, reduction: LossReduction) -> CrossEntropy { CrossEntropy::reduction(this, reduction) }
    fn ignore_index(this: CrossEntropy, ignore_index: i64) -> CrossEntropy { CrossEntropy::ignore_index(this, ignore_index) }
    fn apply(this: &CrossEntropy, x: &Tensor, target: &Tensor) -> Result<Tensor> { CrossEntropy::apply(this, x, target) }
    fn plan(this: &CrossEntropy, device: &Device, x: &TensorSpec, target: &TensorSpec) -> Result<Plan<CrossEntropy>> { CrossEntropy::plan(this, device, x, target) }
    fn output_spec(this: &CrossEntropy, x: &TensorSpec, target: &TensorSpec) -> Result<TensorSpec> { CrossEntropy::output_spec(this, x, target) }
    fn run(this: &CrossEntropy, args: CrossEntropyArgs<'_>) -> Result<()> { CrossEntropy::run(this, args) }
    fn plan_for(this: &CrossEntropy, args: CrossEntropyArgs<'_>) -> Result<Plan<CrossEntropy>> { CrossEntropy::plan_for(this, args) }
    fn backward(this: &CrossEntropy) -> Backward<CrossEntropy> { CrossEntropy::backward(this) }
    fn backward_args(args: CrossEntropyBackwardArgs<'static>) -> <CrossEntropy as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: CrossEntropyArgs<'static>) -> <CrossEntropy as Family>::Args<'static> { args }
    fn traits() where CrossEntropy: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, y: &'a Tensor) -> CrossEntropyArgs<'a> { <CrossEntropyArgs<'a>>::new(x, target, y) }
    fn statistics<'a>(this: CrossEntropyArgs<'a>, statistics: &'a Tensor) -> CrossEntropyArgs<'a> { <CrossEntropyArgs<'a>>::statistics(this, statistics) }
    fn traits() where CrossEntropyArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, statistics: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> CrossEntropyBackwardArgs<'a> { <CrossEntropyBackwardArgs<'a>>::new(x, target, statistics, dy, dx) }
    fn traits() where CrossEntropyBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    const fn size(this: DType) -> usize { DType::size(this) }
    const fn is_float(this: DType) -> bool { DType::is_float(this) }
    fn variants() -> Vec<DType> { vec![DType::F32, DType::F16, DType::BF16, DType::F64, DType::ComplexF32, DType::ComplexF64, DType::Bool, DType::U8, DType::I32, DType::I64] }
    fn traits() where DType: Clone + Debug + Default + DeserializeOwned + Display + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn best() -> Result<Device> { Device::best() }
    fn list() -> Result<Vec<DeviceInfo>> { Device::list() }
    fn info(this: &Device) -> &DeviceInfo { Device::info(this) }
    fn planning_info(this: &Device) -> &DeviceInfo { Device::planning_info(this) }
    fn flush(this: &Device) -> Result<()> { Device::flush(this) }
    fn synchronize(this: &Device) -> Result<()> { Device::synchronize(this) }
    fn memory_stats(this: &Device) -> MemoryStats { Device::memory_stats(this) }
    fn trim(this: &Device) { Device::trim(this) }
    fn raw_id(this: &Device) -> *mut c_void { Device::raw_id(this) }
    fn raw_context(this: &Device) -> *mut c_void { Device::raw_context(this) }
    fn raw_queue(this: &Device) -> *mut c_void { Device::raw_queue(this) }
    fn mark(this: &Device) -> Result<Event> { Device::mark(this) }
    fn wait_for(this: &Device, event: &Event) -> Result<()> { Device::wait_for(this, event) }
    fn record<T>(this: &Device, steps: impl FnOnce() -> Result<T>) -> Result<(Sequence, T)> { Device::record::<T>(this, steps) }
    fn start_trace(this: &Device) -> Result<()> { Device::start_trace(this) }
    fn finish_trace(this: &Device) -> Result<Trace> { Device::finish_trace(this) }
    fn traits() where Device: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn described_names() -> impl Iterator<Item = &'static str> { DeviceInfo::described_names() }
    fn described(name: &str) -> Result<DeviceInfo> { DeviceInfo::described(name) }
    fn field_name(this: DeviceInfo) -> String { this.name }
    fn field_vendor_id(this: DeviceInfo) -> u32 { this.vendor_id }
    fn field_kind(this: DeviceInfo) -> DeviceKind { this.kind }
    fn field_architecture(this: DeviceInfo) -> Option<String> { this.architecture }
    fn field_platform(this: DeviceInfo) -> String { this.platform }
    fn field_driver(this: DeviceInfo) -> String { this.driver }
    fn field_compute_units(this: DeviceInfo) -> usize { this.compute_units }
    fn field_max_group_size(this: DeviceInfo) -> usize { this.max_group_size }
    fn field_local_bytes(this: DeviceInfo) -> usize { this.local_bytes }
    fn field_global_bytes(this: DeviceInfo) -> u64 { this.global_bytes }
    fn field_max_buffer_bytes(this: DeviceInfo) -> u64 { this.max_buffer_bytes }
    fn field_vector_width(this: DeviceInfo) -> usize { this.vector_width }
    fn field_simd_width(this: DeviceInfo) -> usize { this.simd_width }
    fn field_has_f64(this: DeviceInfo) -> bool { this.has_f64 }
    fn field_unified_memory(this: DeviceInfo) -> bool { this.unified_memory }
    fn traits() where DeviceInfo: Clone + Debug + DeserializeOwned + PartialEq + Serialize + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn variants() -> Vec<DeviceKind> { vec![DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Accelerator] }
    fn traits() where DeviceKind: Clone + Debug + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    unsafe fn adopt(this: &DeviceOptions, context: *mut c_void, queue: *mut c_void) -> Result<Device> { unsafe { DeviceOptions::adopt(this, context, queue) } }
    fn new() -> DeviceOptions { DeviceOptions::new() }
    fn from_env() -> DeviceOptions { DeviceOptions::from_env() }
    fn device(this: DeviceOptions, selector: impl Into<String>) -> DeviceOptions { DeviceOptions::device(this, selector) }
    fn plan_as(this: DeviceOptions, described: impl Into<String>) -> DeviceOptions { DeviceOptions::plan_as(this, described) }
    fn profile(this: DeviceOptions, path: impl Into<PathBuf>) -> DeviceOptions { DeviceOptions::profile(this, path) }
    fn without_profile(this: DeviceOptions) -> DeviceOptions { DeviceOptions::without_profile(this) }
    fn cache_dir(this: DeviceOptions, path: impl Into<PathBuf>) -> DeviceOptions { DeviceOptions::cache_dir(this, path) }
    fn record(this: DeviceOptions, path: impl Into<PathBuf>) -> DeviceOptions { DeviceOptions::record(this, path) }
    fn memory_limit(this: DeviceOptions, bytes: usize) -> DeviceOptions { DeviceOptions::memory_limit(this, bytes) }
    fn pool_limit(this: DeviceOptions, bytes: usize) -> DeviceOptions { DeviceOptions::pool_limit(this, bytes) }
    fn plan_cache_limit(this: DeviceOptions, plans: usize) -> DeviceOptions { DeviceOptions::plan_cache_limit(this, plans) }
    fn scratch_limit(this: DeviceOptions, bytes: usize) -> DeviceOptions { DeviceOptions::scratch_limit(this, bytes) }
    fn lazy_scratch(this: DeviceOptions, lazy: bool) -> DeviceOptions { DeviceOptions::lazy_scratch(this, lazy) }
    fn open(this: &DeviceOptions) -> Result<Device> { DeviceOptions::open(this) }
    fn traits() where DeviceOptions: Clone + Debug + Default + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(p: f64) -> Dropout { Dropout::new(p) }
    fn apply(this: &Dropout, x: &Tensor, seed: u64) -> Result<Tensor> { Dropout::apply(this, x, seed) }
    fn plan(this: &Dropout, device: &Device, x: &TensorSpec) -> Result<Plan<Dropout>> { Dropout::plan(this, device, x) }
    fn output_spec(this: &Dropout, x: &TensorSpec) -> Result<TensorSpec> { Dropout::output_spec(this, x) }
    fn run(this: &Dropout, args: DropoutArgs<'_>) -> Result<()> { Dropout::run(this, args) }
    fn plan_for(this: &Dropout, args: DropoutArgs<'_>) -> Result<Plan<Dropout>> { Dropout::plan_for(this, args) }
    fn backward(this: &Dropout) -> Backward<Dropout> { Dropout::backward(this) }
    fn backward_args(args: DropoutBackwardArgs<'static>) -> <Dropout as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: DropoutArgs<'static>) -> <Dropout as Family>::Args<'static> { args }
    fn traits() where Dropout: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor, seed: u64) -> DropoutArgs<'a> { <DropoutArgs<'a>>::new(x, y, seed) }
    fn traits() where DropoutArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, dx: &'a Tensor, seed: u64) -> DropoutBackwardArgs<'a> { <DropoutBackwardArgs<'a>>::new(dy, dx, seed) }
    fn traits() where DropoutBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Embedding { Embedding::new() }
    fn apply(this: &Embedding, w: &Tensor, indices: &Tensor) -> Result<Tensor> { Embedding::apply(this, w, indices) }
    fn plan(this: &Embedding, device: &Device, w: &TensorSpec, indices: &TensorSpec) -> Result<Plan<Embedding>> { Embedding::plan(this, device, w, indices) }
    fn output_spec(this: &Embedding, w: &TensorSpec, indices: &TensorSpec) -> Result<TensorSpec> { Embedding::output_spec(this, w, indices) }
    fn run(this: &Embedding, args: EmbeddingArgs<'_>) -> Result<()> { Embedding::run(this, args) }
    fn plan_for(this: &Embedding, args: EmbeddingArgs<'_>) -> Result<Plan<Embedding>> { Embedding::plan_for(this, args) }
    fn backward(this: &Embedding) -> Backward<Embedding> { Embedding::backward(this) }
    fn backward_args(args: EmbeddingBackwardArgs<'static>) -> <Embedding as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: EmbeddingArgs<'static>) -> <Embedding as Family>::Args<'static> { args }
    fn traits() where Embedding: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(w: &'a Tensor, indices: &'a Tensor, y: &'a Tensor) -> EmbeddingArgs<'a> { <EmbeddingArgs<'a>>::new(w, indices, y) }
    fn traits() where EmbeddingArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(indices: &'a Tensor, dy: &'a Tensor, dw: &'a Tensor) -> EmbeddingBackwardArgs<'a> { <EmbeddingBackwardArgs<'a>>::new(indices, dy, dw) }
    fn traits() where EmbeddingBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn build(this: Error) -> Option<(String, String)> { if let Error::Build { kernel, log, .. } = this { Some((kernel, log)) } else { None } }
    fn driver(this: Error) -> Option<(&'static str, i32, String)> { if let Error::Driver { call, code, name, .. } = this { Some((call, code, name)) } else { None } }
    fn io(this: Error) -> Option<(PathBuf, std::io::Error)> { if let Error::Io { path, source, .. } = this { Some((path, source)) } else { None } }
    fn variants() -> Vec<Error> { vec![Error::Invalid(String::new()), Error::Unsupported(String::new()), Error::NoLibrary, Error::NoDriver, Error::NoDevice(String::new()), Error::OutOfMemory(String::new()), Error::Fault(String::new()), Error::Lost(String::new())] }
    fn traits() where Error: Debug + Display + std::error::Error + Send + Sync {}
};
const _: () = {
    unsafe fn from_raw(device: &Device, event: *mut c_void) -> Result<Event> { unsafe { Event::from_raw(device, event) } }
    fn raw(this: &Event) -> *mut c_void { Event::raw(this) }
    fn has_ended(this: &Event) -> bool { Event::has_ended(this) }
    fn wait(this: &Event) -> Result<()> { Event::wait(this) }
    fn traits() where Event: Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(text: &str, inputs: &[&str]) -> Expression { Expression::new(text, inputs) }
    fn scalars(this: Expression, names: &[&str]) -> Expression { Expression::scalars(this, names) }
    fn reduce(this: Expression, reduction: Reduction, axes: &[isize]) -> Expression { Expression::reduce(this, reduction, axes) }
    fn apply(this: &Expression, inputs: &[&Tensor]) -> Result<Tensor> { Expression::apply(this, inputs) }
    fn plan(this: &Expression, device: &Device, inputs: &[&TensorSpec]) -> Result<Plan<Expression>> { Expression::plan(this, device, inputs) }
    fn output_spec(this: &Expression, inputs: &[&TensorSpec]) -> Result<TensorSpec> { Expression::output_spec(this, inputs) }
    fn run(this: &Expression, args: ExpressionArgs<'_>) -> Result<()> { Expression::run(this, args) }
    fn plan_for(this: &Expression, args: ExpressionArgs<'_>) -> Result<Plan<Expression>> { Expression::plan_for(this, args) }
    fn args(args: ExpressionArgs<'static>) -> <Expression as Family>::Args<'static> { args }
    fn traits() where Expression: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(inputs: &[&'a Tensor], y: &'a Tensor) -> ExpressionArgs<'a> { <ExpressionArgs<'a>>::new(inputs, y) }
    fn scalars<'a>(this: ExpressionArgs<'a>, values: &[f64]) -> ExpressionArgs<'a> { <ExpressionArgs<'a>>::scalars(this, values) }
    fn traits() where ExpressionArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Fft { Fft::new() }
    fn real_to_complex() -> Fft { Fft::real_to_complex() }
    fn complex_to_real(length: usize) -> Fft { Fft::complex_to_real(length) }
    fn axes(this: Fft, axes: &[isize]) -> Fft { Fft::axes(this, axes) }
    fn inverse(this: Fft, inverse: bool) -> Fft { Fft::inverse(this, inverse) }
    fn norm(this: Fft, norm: FftNorm) -> Fft { Fft::norm(this, norm) }
    fn padded_to(this: Fft, lengths: &[usize]) -> Fft { Fft::padded_to(this, lengths) }
    fn in_place(this: Fft, in_place: bool) -> Fft { Fft::in_place(this, in_place) }
    fn overwrite_input(this: Fft, overwrite_input: bool) -> Fft { Fft::overwrite_input(this, overwrite_input) }
    fn scratch_limit(this: Fft, bytes: usize) -> Fft { Fft::scratch_limit(this, bytes) }
    fn apply(this: &Fft, x: &Tensor) -> Result<Tensor> { Fft::apply(this, x) }
    fn plan(this: &Fft, device: &Device, x: &TensorSpec) -> Result<Plan<Fft>> { Fft::plan(this, device, x) }
    fn output_spec(this: &Fft, x: &TensorSpec) -> Result<TensorSpec> { Fft::output_spec(this, x) }
    fn run(this: &Fft, args: FftArgs<'_>) -> Result<()> { Fft::run(this, args) }
    fn plan_for(this: &Fft, args: FftArgs<'_>) -> Result<Plan<Fft>> { Fft::plan_for(this, args) }
    fn args(args: FftArgs<'static>) -> <Fft as Family>::Args<'static> { args }
    fn traits() where Fft: Clone + Debug + Default + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> FftArgs<'a> { <FftArgs<'a>>::new(x, y) }
    fn traits() where FftArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn variants() -> Vec<FftNorm> { vec![FftNorm::Backward, FftNorm::Ortho, FftNorm::Forward] }
    fn traits() where FftNorm: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new() -> Gather { Gather::new() }
    fn axis(this: Gather, axis: isize) -> Gather { Gather::axis(this, axis) }
    fn apply(this: &Gather, x: &Tensor, indices: &Tensor) -> Result<Tensor> { Gather::apply(this, x, indices) }
    fn plan(this: &Gather, device: &Device, x: &TensorSpec, indices: &TensorSpec) -> Result<Plan<Gather>> { Gather::plan(this, device, x, indices) }
    fn output_spec(this: &Gather, x: &TensorSpec, indices: &TensorSpec) -> Result<TensorSpec> { Gather::output_spec(this, x, indices) }
    fn run(this: &Gather, args: GatherArgs<'_>) -> Result<()> { Gather::run(this, args) }
    fn plan_for(this: &Gather, args: GatherArgs<'_>) -> Result<Plan<Gather>> { Gather::plan_for(this, args) }
    fn backward(this: &Gather) -> Backward<Gather> { Gather::backward(this) }
    fn backward_args(args: GatherBackwardArgs<'static>) -> <Gather as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: GatherArgs<'static>) -> <Gather as Family>::Args<'static> { args }
    fn traits() where Gather: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, indices: &'a Tensor, y: &'a Tensor) -> GatherArgs<'a> { <GatherArgs<'a>>::new(x, indices, y) }
    fn traits() where GatherArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(indices: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> GatherBackwardArgs<'a> { <GatherBackwardArgs<'a>>::new(indices, dy, dx) }
    fn traits() where GatherBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Gemm { Gemm::new() }
    fn trans_a(this: Gemm, trans_a: bool) -> Gemm { Gemm::trans_a(this, trans_a) }
    fn trans_b(this: Gemm, trans_b: bool) -> Gemm { Gemm::trans_b(this, trans_b) }
    fn c(this: Gemm, c: bool) -> Gemm { Gemm::c(this, c) }
    fn apply_with_bias(this: &Gemm, a: &Tensor, b: &Tensor, bias: &Tensor) -> Result<Tensor> { Gemm::apply_with_bias(this, a, b, bias) }
    fn bias(this: Gemm, bias: bool) -> Gemm { Gemm::bias(this, bias) }
    fn residual(this: Gemm, residual: bool) -> Gemm { Gemm::residual(this, residual) }
    fn activation(this: Gemm, activation: Activation) -> Gemm { Gemm::activation(this, activation) }
    fn packed(this: Gemm, packed: bool) -> Gemm { Gemm::packed(this, packed) }
    fn scratch_limit(this: Gemm, bytes: usize) -> Gemm { Gemm::scratch_limit(this, bytes) }
    fn apply(this: &Gemm, a: &Tensor, b: &Tensor) -> Result<Tensor> { Gemm::apply(this, a, b) }
    fn plan(this: &Gemm, device: &Device, a: &TensorSpec, b: &TensorSpec) -> Result<Plan<Gemm>> { Gemm::plan(this, device, a, b) }
    fn output_spec(this: &Gemm, a: &TensorSpec, b: &TensorSpec) -> Result<TensorSpec> { Gemm::output_spec(this, a, b) }
    fn run(this: &Gemm, args: GemmArgs<'_>) -> Result<()> { Gemm::run(this, args) }
    fn plan_for(this: &Gemm, args: GemmArgs<'_>) -> Result<Plan<Gemm>> { Gemm::plan_for(this, args) }
    fn backward(this: &Gemm) -> Backward<Gemm> { Gemm::backward(this) }
    fn backward_args(args: GemmBackwardArgs<'static>) -> <Gemm as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: GemmArgs<'static>) -> <Gemm as Family>::Args<'static> { args }
    fn traits() where Gemm: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(a: &'a Tensor, b: &'a Tensor, y: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::new(a, b, y) }
    fn c<'a>(this: GemmArgs<'a>, c: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::c(this, c) }
    fn bias<'a>(this: GemmArgs<'a>, bias: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::bias(this, bias) }
    fn residual<'a>(this: GemmArgs<'a>, residual: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::residual(this, residual) }
    fn before_activation<'a>(this: GemmArgs<'a>, before_activation: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::before_activation(this, before_activation) }
    fn alpha<'a>(this: GemmArgs<'a>, alpha: f64) -> GemmArgs<'a> { <GemmArgs<'a>>::alpha(this, alpha) }
    fn beta<'a>(this: GemmArgs<'a>, beta: f64) -> GemmArgs<'a> { <GemmArgs<'a>>::beta(this, beta) }
    fn packed<'a>(a: &'a Tensor, b: &'a PackedWeights, y: &'a Tensor) -> GemmArgs<'a> { <GemmArgs<'a>>::packed(a, b, y) }
    fn traits() where GemmArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::new(dy) }
    fn a<'a>(this: GemmBackwardArgs<'a>, a: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::a(this, a) }
    fn b<'a>(this: GemmBackwardArgs<'a>, b: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::b(this, b) }
    fn y<'a>(this: GemmBackwardArgs<'a>, y: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::y(this, y) }
    fn before_activation<'a>(this: GemmBackwardArgs<'a>, before_activation: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::before_activation(this, before_activation) }
    fn da<'a>(this: GemmBackwardArgs<'a>, da: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::da(this, da) }
    fn db<'a>(this: GemmBackwardArgs<'a>, db: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::db(this, db) }
    fn dc<'a>(this: GemmBackwardArgs<'a>, dc: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::dc(this, dc) }
    fn dbias<'a>(this: GemmBackwardArgs<'a>, dbias: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::dbias(this, dbias) }
    fn dresidual<'a>(this: GemmBackwardArgs<'a>, dresidual: &'a Tensor) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::dresidual(this, dresidual) }
    fn alpha<'a>(this: GemmBackwardArgs<'a>, alpha: f64) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::alpha(this, alpha) }
    fn beta<'a>(this: GemmBackwardArgs<'a>, beta: f64) -> GemmBackwardArgs<'a> { <GemmBackwardArgs<'a>>::beta(this, beta) }
    fn traits() where GemmBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn eps(this: GroupNorm, eps: f64) -> GroupNorm { GroupNorm::eps(this, eps) }
    fn new(groups: usize) -> GroupNorm { GroupNorm::new(groups) }
    fn apply(this: &GroupNorm, x: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> { GroupNorm::apply(this, x, weight, bias) }
    fn plan(this: &GroupNorm, device: &Device, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec) -> Result<Plan<GroupNorm>> { GroupNorm::plan(this, device, x, weight, bias) }
    fn output_spec(this: &GroupNorm, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec) -> Result<TensorSpec> { GroupNorm::output_spec(this, x, weight, bias) }
    fn run(this: &GroupNorm, args: NormArgs<'_>) -> Result<()> { GroupNorm::run(this, args) }
    fn plan_for(this: &GroupNorm, args: NormArgs<'_>) -> Result<Plan<GroupNorm>> { GroupNorm::plan_for(this, args) }
    fn backward(this: &GroupNorm) -> Backward<GroupNorm> { GroupNorm::backward(this) }
    fn backward_args(args: NormBackwardArgs<'static>) -> <GroupNorm as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: NormArgs<'static>) -> <GroupNorm as Family>::Args<'static> { args }
    fn traits() where GroupNorm: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(size: impl Into<PerAxis>) -> Interpolate { Interpolate::new(size) }
    fn mode(this: Interpolate, mode: Interpolation) -> Interpolate { Interpolate::mode(this, mode) }
    fn align_corners(this: Interpolate, align_corners: bool) -> Interpolate { Interpolate::align_corners(this, align_corners) }
    fn apply(this: &Interpolate, x: &Tensor) -> Result<Tensor> { Interpolate::apply(this, x) }
    fn plan(this: &Interpolate, device: &Device, x: &TensorSpec) -> Result<Plan<Interpolate>> { Interpolate::plan(this, device, x) }
    fn output_spec(this: &Interpolate, x: &TensorSpec) -> Result<TensorSpec> { Interpolate::output_spec(this, x) }
    fn run(this: &Interpolate, args: InterpolateArgs<'_>) -> Result<()> { Interpolate::run(this, args) }
    fn plan_for(this: &Interpolate, args: InterpolateArgs<'_>) -> Result<Plan<Interpolate>> { Interpolate::plan_for(this, args) }
    fn backward(this: &Interpolate) -> Backward<Interpolate> { Interpolate::backward(this) }
    fn backward_args(args: InterpolateBackwardArgs<'static>) -> <Interpolate as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: InterpolateArgs<'static>) -> <Interpolate as Family>::Args<'static> { args }
    fn traits() where Interpolate: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> InterpolateArgs<'a> { <InterpolateArgs<'a>>::new(x, y) }
    fn traits() where InterpolateArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, dx: &'a Tensor) -> InterpolateBackwardArgs<'a> { <InterpolateBackwardArgs<'a>>::new(dy, dx) }
    fn traits() where InterpolateBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn variants() -> Vec<Interpolation> { vec![Interpolation::Nearest, Interpolation::Bilinear] }
    fn traits() where Interpolation: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>() -> KernelArgs<'a> { <KernelArgs<'a>>::new() }
    fn tensor<'a>(this: KernelArgs<'a>, tensor: &'a Tensor) -> KernelArgs<'a> { <KernelArgs<'a>>::tensor(this, tensor) }
    fn pointer<'a>(this: KernelArgs<'a>, tensor: &'a Tensor) -> KernelArgs<'a> { <KernelArgs<'a>>::pointer(this, tensor) }
    fn value<'a>(this: KernelArgs<'a>, value: impl NoUninit) -> KernelArgs<'a> { <KernelArgs<'a>>::value(this, value) }
    fn local<'a>(this: KernelArgs<'a>, bytes: usize) -> KernelArgs<'a> { <KernelArgs<'a>>::local(this, bytes) }
    fn traits() where KernelArgs<'static>: Clone + Debug + Default + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(entry: impl Into<String>, text: impl Into<String>) -> KernelSource { KernelSource::new(entry, text) }
    fn define(this: KernelSource, name: impl Into<String>, value: impl ToString) -> KernelSource { KernelSource::define(this, name, value) }
    fn dtype(this: KernelSource, dtype: DType) -> KernelSource { KernelSource::dtype(this, dtype) }
    fn group(this: KernelSource, sizes: &[usize]) -> KernelSource { KernelSource::group(this, sizes) }
    fn wide_indices(this: KernelSource, wide: bool) -> KernelSource { KernelSource::wide_indices(this, wide) }
    fn prelude(this: KernelSource, prelude: bool) -> KernelSource { KernelSource::prelude(this, prelude) }
    fn file_name(this: KernelSource, name: impl Into<String>) -> KernelSource { KernelSource::file_name(this, name) }
    fn build(this: &KernelSource, device: &Device) -> Result<UserKernel> { KernelSource::build(this, device) }
    fn traits() where KernelSource: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn eps(this: LayerNorm, eps: f64) -> LayerNorm { LayerNorm::eps(this, eps) }
    fn new() -> LayerNorm { LayerNorm::new() }
    fn apply(this: &LayerNorm, x: &Tensor, weight: &Tensor, bias: &Tensor) -> Result<Tensor> { LayerNorm::apply(this, x, weight, bias) }
    fn plan(this: &LayerNorm, device: &Device, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec) -> Result<Plan<LayerNorm>> { LayerNorm::plan(this, device, x, weight, bias) }
    fn output_spec(this: &LayerNorm, x: &TensorSpec, weight: &TensorSpec, bias: &TensorSpec) -> Result<TensorSpec> { LayerNorm::output_spec(this, x, weight, bias) }
    fn run(this: &LayerNorm, args: NormArgs<'_>) -> Result<()> { LayerNorm::run(this, args) }
    fn plan_for(this: &LayerNorm, args: NormArgs<'_>) -> Result<Plan<LayerNorm>> { LayerNorm::plan_for(this, args) }
    fn backward(this: &LayerNorm) -> Backward<LayerNorm> { LayerNorm::backward(this) }
    fn backward_args(args: NormBackwardArgs<'static>) -> <LayerNorm as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: NormArgs<'static>) -> <LayerNorm as Family>::Args<'static> { args }
    fn traits() where LayerNorm: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn variants() -> Vec<Layout> { vec![Layout::ChannelsFirst, Layout::ChannelsLast] }
    fn traits() where Layout: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn variants() -> Vec<LossReduction> { vec![LossReduction::Mean, LossReduction::Sum, LossReduction::None] }
    fn traits() where LossReduction: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(kernel: impl Into<PerAxis>) -> MaxPool { MaxPool::new(kernel) }
    fn stride(this: MaxPool, stride: impl Into<PerAxis>) -> MaxPool { MaxPool::stride(this, stride) }
    fn padding(this: MaxPool, padding: impl Into<PerAxis>) -> MaxPool { MaxPool::padding(this, padding) }
    fn ceil_mode(this: MaxPool, ceil_mode: bool) -> MaxPool { MaxPool::ceil_mode(this, ceil_mode) }
    fn dilation(this: MaxPool, dilation: impl Into<PerAxis>) -> MaxPool { MaxPool::dilation(this, dilation) }
    fn apply(this: &MaxPool, x: &Tensor) -> Result<Tensor> { MaxPool::apply(this, x) }
    fn plan(this: &MaxPool, device: &Device, x: &TensorSpec) -> Result<Plan<MaxPool>> { MaxPool::plan(this, device, x) }
    fn output_spec(this: &MaxPool, x: &TensorSpec) -> Result<TensorSpec> { MaxPool::output_spec(this, x) }
    fn run(this: &MaxPool, args: MaxPoolArgs<'_>) -> Result<()> { MaxPool::run(this, args) }
    fn plan_for(this: &MaxPool, args: MaxPoolArgs<'_>) -> Result<Plan<MaxPool>> { MaxPool::plan_for(this, args) }
    fn backward(this: &MaxPool) -> Backward<MaxPool> { MaxPool::backward(this) }
    fn backward_args(args: MaxPoolBackwardArgs<'static>) -> <MaxPool as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: MaxPoolArgs<'static>) -> <MaxPool as Family>::Args<'static> { args }
    fn traits() where MaxPool: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> MaxPoolArgs<'a> { <MaxPoolArgs<'a>>::new(x, y) }
    fn indices<'a>(this: MaxPoolArgs<'a>, indices: &'a Tensor) -> MaxPoolArgs<'a> { <MaxPoolArgs<'a>>::indices(this, indices) }
    fn traits() where MaxPoolArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(indices: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> MaxPoolBackwardArgs<'a> { <MaxPoolBackwardArgs<'a>>::new(indices, dy, dx) }
    fn traits() where MaxPoolBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn field_used_bytes(this: MemoryStats) -> usize { this.used_bytes }
    fn field_peak_bytes(this: MemoryStats) -> usize { this.peak_bytes }
    fn field_pooled_bytes(this: MemoryStats) -> usize { this.pooled_bytes }
    fn field_scratch_bytes(this: MemoryStats) -> usize { this.scratch_bytes }
    fn field_allocations(this: MemoryStats) -> u64 { this.allocations }
    fn field_reuses(this: MemoryStats) -> u64 { this.reuses }
    fn field_cached_plans(this: MemoryStats) -> usize { this.cached_plans }
    fn traits() where MemoryStats: Clone + Debug + Default + PartialEq + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new() -> Mse { Mse::new() }
    fn reduction(this: Mse, reduction: LossReduction) -> Mse { Mse::reduction(this, reduction) }
    fn apply(this: &Mse, x: &Tensor, target: &Tensor) -> Result<Tensor> { Mse::apply(this, x, target) }
    fn plan(this: &Mse, device: &Device, x: &TensorSpec, target: &TensorSpec) -> Result<Plan<Mse>> { Mse::plan(this, device, x, target) }
    fn output_spec(this: &Mse, x: &TensorSpec, target: &TensorSpec) -> Result<TensorSpec> { Mse::output_spec(this, x, target) }
    fn run(this: &Mse, args: MseArgs<'_>) -> Result<()> { Mse::run(this, args) }
    fn plan_for(this: &Mse, args: MseArgs<'_>) -> Result<Plan<Mse>> { Mse::plan_for(this, args) }
    fn backward(this: &Mse) -> Backward<Mse> { Mse::backward(this) }
    fn backward_args(args: MseBackwardArgs<'static>) -> <Mse as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: MseArgs<'static>) -> <Mse as Family>::Args<'static> { args }
    fn traits() where Mse: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, y: &'a Tensor) -> MseArgs<'a> { <MseArgs<'a>>::new(x, target, y) }
    fn traits() where MseArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, dy: &'a Tensor) -> MseBackwardArgs<'a> { <MseBackwardArgs<'a>>::new(x, target, dy) }
    fn dx<'a>(this: MseBackwardArgs<'a>, dx: &'a Tensor) -> MseBackwardArgs<'a> { <MseBackwardArgs<'a>>::dx(this, dx) }
    fn dtarget<'a>(this: MseBackwardArgs<'a>, dtarget: &'a Tensor) -> MseBackwardArgs<'a> { <MseBackwardArgs<'a>>::dtarget(this, dtarget) }
    fn traits() where MseBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Nll { Nll::new() }
    fn reduction(this: Nll, reduction: LossReduction) -> Nll { Nll::reduction(this, reduction) }
    fn ignore_index(this: Nll, ignore_index: i64) -> Nll { Nll::ignore_index(this, ignore_index) }
    fn apply(this: &Nll, x: &Tensor, target: &Tensor) -> Result<Tensor> { Nll::apply(this, x, target) }
    fn plan(this: &Nll, device: &Device, x: &TensorSpec, target: &TensorSpec) -> Result<Plan<Nll>> { Nll::plan(this, device, x, target) }
    fn output_spec(this: &Nll, x: &TensorSpec, target: &TensorSpec) -> Result<TensorSpec> { Nll::output_spec(this, x, target) }
    fn run(this: &Nll, args: NllArgs<'_>) -> Result<()> { Nll::run(this, args) }
    fn plan_for(this: &Nll, args: NllArgs<'_>) -> Result<Plan<Nll>> { Nll::plan_for(this, args) }
    fn backward(this: &Nll) -> Backward<Nll> { Nll::backward(this) }
    fn backward_args(args: NllBackwardArgs<'static>) -> <Nll as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: NllArgs<'static>) -> <Nll as Family>::Args<'static> { args }
    fn traits() where Nll: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, y: &'a Tensor) -> NllArgs<'a> { <NllArgs<'a>>::new(x, target, y) }
    fn traits() where NllArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, target: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> NllBackwardArgs<'a> { <NllBackwardArgs<'a>>::new(x, target, dy, dx) }
    fn traits() where NllBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> NormArgs<'a> { <NormArgs<'a>>::new(x, y) }
    fn weight<'a>(this: NormArgs<'a>, weight: &'a Tensor) -> NormArgs<'a> { <NormArgs<'a>>::weight(this, weight) }
    fn bias<'a>(this: NormArgs<'a>, bias: &'a Tensor) -> NormArgs<'a> { <NormArgs<'a>>::bias(this, bias) }
    fn statistics<'a>(this: NormArgs<'a>, statistics: &'a Tensor) -> NormArgs<'a> { <NormArgs<'a>>::statistics(this, statistics) }
    fn traits() where NormArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, statistics: &'a Tensor, dy: &'a Tensor) -> NormBackwardArgs<'a> { <NormBackwardArgs<'a>>::new(x, statistics, dy) }
    fn weight<'a>(this: NormBackwardArgs<'a>, weight: &'a Tensor) -> NormBackwardArgs<'a> { <NormBackwardArgs<'a>>::weight(this, weight) }
    fn dx<'a>(this: NormBackwardArgs<'a>, dx: &'a Tensor) -> NormBackwardArgs<'a> { <NormBackwardArgs<'a>>::dx(this, dx) }
    fn dweight<'a>(this: NormBackwardArgs<'a>, dweight: &'a Tensor) -> NormBackwardArgs<'a> { <NormBackwardArgs<'a>>::dweight(this, dweight) }
    fn dbias<'a>(this: NormBackwardArgs<'a>, dbias: &'a Tensor) -> NormBackwardArgs<'a> { <NormBackwardArgs<'a>>::dbias(this, dbias) }
    fn traits() where NormBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Normal { Normal::new() }
    fn mean(this: Normal, mean: f64) -> Normal { Normal::mean(this, mean) }
    fn deviation(this: Normal, deviation: f64) -> Normal { Normal::deviation(this, deviation) }
    fn run(this: &Normal, args: RandomArgs<'_>) -> Result<()> { Normal::run(this, args) }
    fn plan_for(this: &Normal, args: RandomArgs<'_>) -> Result<Plan<Normal>> { Normal::plan_for(this, args) }
    fn apply(this: &Normal, device: &Device, y: &TensorSpec, seed: u64) -> Result<Tensor> { Normal::apply(this, device, y, seed) }
    fn plan(this: &Normal, device: &Device, y: &TensorSpec) -> Result<Plan<Normal>> { Normal::plan(this, device, y) }
    fn args(args: RandomArgs<'static>) -> <Normal as Family>::Args<'static> { args }
    fn traits() where Normal: Clone + Debug + Default + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn traits() where PackedWeights: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new(padding: &[[usize; 2]]) -> Pad { Pad::new(padding) }
    fn mode(this: Pad, mode: PadMode) -> Pad { Pad::mode(this, mode) }
    fn value(this: Pad, value: f64) -> Pad { Pad::value(this, value) }
    fn apply(this: &Pad, x: &Tensor) -> Result<Tensor> { Pad::apply(this, x) }
    fn plan(this: &Pad, device: &Device, x: &TensorSpec) -> Result<Plan<Pad>> { Pad::plan(this, device, x) }
    fn output_spec(this: &Pad, x: &TensorSpec) -> Result<TensorSpec> { Pad::output_spec(this, x) }
    fn run(this: &Pad, args: PadArgs<'_>) -> Result<()> { Pad::run(this, args) }
    fn plan_for(this: &Pad, args: PadArgs<'_>) -> Result<Plan<Pad>> { Pad::plan_for(this, args) }
    fn backward(this: &Pad) -> Backward<Pad> { Pad::backward(this) }
    fn backward_args(args: PadBackwardArgs<'static>) -> <Pad as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: PadArgs<'static>) -> <Pad as Family>::Args<'static> { args }
    fn traits() where Pad: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> PadArgs<'a> { <PadArgs<'a>>::new(x, y) }
    fn traits() where PadArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, dx: &'a Tensor) -> PadBackwardArgs<'a> { <PadBackwardArgs<'a>>::new(dy, dx) }
    fn traits() where PadBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn variants() -> Vec<PadMode> { vec![PadMode::Constant, PadMode::Reflect, PadMode::Replicate, PadMode::Circular] }
    fn traits() where PadMode: Clone + Debug + Default + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn traits() where PerAxis: Clone + Debug + DeserializeOwned + From<&'static [usize]> + From<[usize; 2]> + From<Vec<usize>> + From<usize> + Hash + PartialEq + Serialize + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn run<F: Family>(this: &Plan<F>, args: F::Args<'_>) -> Result<()> { <Plan<F>>::run(this, args) }
    fn run_with_scratch<F: Family>(this: &Plan<F>, args: F::Args<'_>, scratch: &Tensor) -> Result<()> { <Plan<F>>::run_with_scratch(this, args, scratch) }
    fn device<F: Family>(this: &Plan<F>) -> &Device { <Plan<F>>::device(this) }
    fn spec<'s, F: Family>(this: &'s Plan<F>, name: &str) -> Result<&'s TensorSpec> { <Plan<F>>::spec(this, name) }
    fn algorithm<F: Family>(this: &Plan<F>) -> &str { <Plan<F>>::algorithm(this) }
    fn scratch_bytes<F: Family>(this: &Plan<F>) -> usize { <Plan<F>>::scratch_bytes(this) }
    fn table_bytes<F: Family>(this: &Plan<F>) -> usize { <Plan<F>>::table_bytes(this) }
    fn pack(this: &Plan<Conv>, weights: &Tensor) -> Result<PackedWeights> { <Plan<Conv>>::pack(this, weights) }
    fn pack_for_gemm(this: &Plan<Gemm>, weights: &Tensor) -> Result<PackedWeights> { <Plan<Gemm>>::pack(this, weights) }
    fn parameters<F: Family>(this: &Plan<F>) -> String { <Plan<F>>::parameters(this) }
    fn with_parameters<F: Family>(this: &Plan<F>, json: &str) -> Result<Plan<F>> { <Plan<F>>::with_parameters(this, json) }
    fn traits() where Plan<Conv>: Clone + Debug + Display + Send + Sync {}
};
const _: () = {
    fn new<'a>(y: &'a Tensor, seed: u64) -> RandomArgs<'a> { <RandomArgs<'a>>::new(y, seed) }
    fn traits() where RandomArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new(reduction: Reduction, axes: &[isize]) -> Reduce { Reduce::new(reduction, axes) }
    fn apply(this: &Reduce, x: &Tensor) -> Result<Tensor> { Reduce::apply(this, x) }
    fn plan(this: &Reduce, device: &Device, x: &TensorSpec) -> Result<Plan<Reduce>> { Reduce::plan(this, device, x) }
    fn output_spec(this: &Reduce, x: &TensorSpec) -> Result<TensorSpec> { Reduce::output_spec(this, x) }
    fn run(this: &Reduce, args: ReduceArgs<'_>) -> Result<()> { Reduce::run(this, args) }
    fn plan_for(this: &Reduce, args: ReduceArgs<'_>) -> Result<Plan<Reduce>> { Reduce::plan_for(this, args) }
    fn backward(this: &Reduce) -> Backward<Reduce> { Reduce::backward(this) }
    fn backward_args(args: ReduceBackwardArgs<'static>) -> <Reduce as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: ReduceArgs<'static>) -> <Reduce as Family>::Args<'static> { args }
    fn traits() where Reduce: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> ReduceArgs<'a> { <ReduceArgs<'a>>::new(x, y) }
    fn traits() where ReduceArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(dy: &'a Tensor, dx: &'a Tensor) -> ReduceBackwardArgs<'a> { <ReduceBackwardArgs<'a>>::new(dy, dx) }
    fn x<'a>(this: ReduceBackwardArgs<'a>, x: &'a Tensor) -> ReduceBackwardArgs<'a> { <ReduceBackwardArgs<'a>>::x(this, x) }
    fn y<'a>(this: ReduceBackwardArgs<'a>, y: &'a Tensor) -> ReduceBackwardArgs<'a> { <ReduceBackwardArgs<'a>>::y(this, y) }
    fn traits() where ReduceBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn variants() -> Vec<Reduction> { vec![Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Min, Reduction::SumOfSquares, Reduction::L1, Reduction::Argmax] }
    fn traits() where Reduction: Clone + Debug + DeserializeOwned + Hash + PartialEq + Serialize + Copy + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn eps(this: RmsNorm, eps: f64) -> RmsNorm { RmsNorm::eps(this, eps) }
    fn new() -> RmsNorm { RmsNorm::new() }
    fn apply(this: &RmsNorm, x: &Tensor, weight: &Tensor) -> Result<Tensor> { RmsNorm::apply(this, x, weight) }
    fn plan(this: &RmsNorm, device: &Device, x: &TensorSpec, weight: &TensorSpec) -> Result<Plan<RmsNorm>> { RmsNorm::plan(this, device, x, weight) }
    fn output_spec(this: &RmsNorm, x: &TensorSpec, weight: &TensorSpec) -> Result<TensorSpec> { RmsNorm::output_spec(this, x, weight) }
    fn run(this: &RmsNorm, args: NormArgs<'_>) -> Result<()> { RmsNorm::run(this, args) }
    fn plan_for(this: &RmsNorm, args: NormArgs<'_>) -> Result<Plan<RmsNorm>> { RmsNorm::plan_for(this, args) }
    fn backward(this: &RmsNorm) -> Backward<RmsNorm> { RmsNorm::backward(this) }
    fn backward_args(args: NormBackwardArgs<'static>) -> <RmsNorm as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: NormArgs<'static>) -> <RmsNorm as Family>::Args<'static> { args }
    fn traits() where RmsNorm: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new() -> Select { Select::new() }
    fn apply(this: &Select, condition: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> { Select::apply(this, condition, a, b) }
    fn plan(this: &Select, device: &Device, condition: &TensorSpec, a: &TensorSpec, b: &TensorSpec) -> Result<Plan<Select>> { Select::plan(this, device, condition, a, b) }
    fn output_spec(this: &Select, condition: &TensorSpec, a: &TensorSpec, b: &TensorSpec) -> Result<TensorSpec> { Select::output_spec(this, condition, a, b) }
    fn run(this: &Select, args: SelectArgs<'_>) -> Result<()> { Select::run(this, args) }
    fn plan_for(this: &Select, args: SelectArgs<'_>) -> Result<Plan<Select>> { Select::plan_for(this, args) }
    fn backward(this: &Select) -> Backward<Select> { Select::backward(this) }
    fn backward_args(args: SelectBackwardArgs<'static>) -> <Select as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: SelectArgs<'static>) -> <Select as Family>::Args<'static> { args }
    fn traits() where Select: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(condition: &'a Tensor, a: &'a Tensor, b: &'a Tensor, y: &'a Tensor) -> SelectArgs<'a> { <SelectArgs<'a>>::new(condition, a, b, y) }
    fn traits() where SelectArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(condition: &'a Tensor, a: &'a Tensor, b: &'a Tensor, dy: &'a Tensor) -> SelectBackwardArgs<'a> { <SelectBackwardArgs<'a>>::new(condition, a, b, dy) }
    fn da<'a>(this: SelectBackwardArgs<'a>, da: &'a Tensor) -> SelectBackwardArgs<'a> { <SelectBackwardArgs<'a>>::da(this, da) }
    fn db<'a>(this: SelectBackwardArgs<'a>, db: &'a Tensor) -> SelectBackwardArgs<'a> { <SelectBackwardArgs<'a>>::db(this, db) }
    fn traits() where SelectBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn run(this: &Sequence) -> Result<()> { Sequence::run(this) }
    fn launches(this: &Sequence) -> usize { Sequence::launches(this) }
    fn scratch_bytes(this: &Sequence) -> usize { Sequence::scratch_bytes(this) }
    fn traits() where Sequence: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(learning_rate: f64) -> Sgd { Sgd::new(learning_rate) }
    fn momentum(this: Sgd, momentum: f64) -> Sgd { Sgd::momentum(this, momentum) }
    fn weight_decay(this: Sgd, weight_decay: f64) -> Sgd { Sgd::weight_decay(this, weight_decay) }
    fn nesterov(this: Sgd, nesterov: bool) -> Sgd { Sgd::nesterov(this, nesterov) }
    fn run(this: &Sgd, args: SgdArgs<'_>) -> Result<()> { Sgd::run(this, args) }
    fn plan_for(this: &Sgd, args: SgdArgs<'_>) -> Result<Plan<Sgd>> { Sgd::plan_for(this, args) }
    fn args(args: SgdArgs<'static>) -> <Sgd as Family>::Args<'static> { args }
    fn traits() where Sgd: Clone + Debug + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(w: &'a Tensor, gradient: &'a Tensor) -> SgdArgs<'a> { <SgdArgs<'a>>::new(w, gradient) }
    fn velocity<'a>(this: SgdArgs<'a>, velocity: &'a Tensor) -> SgdArgs<'a> { <SgdArgs<'a>>::velocity(this, velocity) }
    fn master<'a>(this: SgdArgs<'a>, master: &'a Tensor) -> SgdArgs<'a> { <SgdArgs<'a>>::master(this, master) }
    fn learning_rate<'a>(this: SgdArgs<'a>, learning_rate: f64) -> SgdArgs<'a> { <SgdArgs<'a>>::learning_rate(this, learning_rate) }
    fn momentum<'a>(this: SgdArgs<'a>, momentum: f64) -> SgdArgs<'a> { <SgdArgs<'a>>::momentum(this, momentum) }
    fn weight_decay<'a>(this: SgdArgs<'a>, weight_decay: f64) -> SgdArgs<'a> { <SgdArgs<'a>>::weight_decay(this, weight_decay) }
    fn traits() where SgdArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Softmax { Softmax::new() }
    fn axis(this: Softmax, axis: isize) -> Softmax { Softmax::axis(this, axis) }
    fn log(this: Softmax, log: bool) -> Softmax { Softmax::log(this, log) }
    fn apply(this: &Softmax, x: &Tensor) -> Result<Tensor> { Softmax::apply(this, x) }
    fn plan(this: &Softmax, device: &Device, x: &TensorSpec) -> Result<Plan<Softmax>> { Softmax::plan(this, device, x) }
    fn output_spec(this: &Softmax, x: &TensorSpec) -> Result<TensorSpec> { Softmax::output_spec(this, x) }
    fn run(this: &Softmax, args: SoftmaxArgs<'_>) -> Result<()> { Softmax::run(this, args) }
    fn plan_for(this: &Softmax, args: SoftmaxArgs<'_>) -> Result<Plan<Softmax>> { Softmax::plan_for(this, args) }
    fn backward(this: &Softmax) -> Backward<Softmax> { Softmax::backward(this) }
    fn backward_args(args: SoftmaxBackwardArgs<'static>) -> <Softmax as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: SoftmaxArgs<'static>) -> <Softmax as Family>::Args<'static> { args }
    fn traits() where Softmax: Clone + Debug + Default + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> SoftmaxArgs<'a> { <SoftmaxArgs<'a>>::new(x, y) }
    fn traits() where SoftmaxArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(y: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> SoftmaxBackwardArgs<'a> { <SoftmaxBackwardArgs<'a>>::new(y, dy, dx) }
    fn traits() where SoftmaxBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn zeros(device: &Device, spec: &TensorSpec) -> Result<Tensor> { Tensor::zeros(device, spec) }
    fn full<T: Element>(device: &Device, shape: &[usize], value: T) -> Result<Tensor> { Tensor::full::<T>(device, shape, value) }
    fn fill<T: Element>(this: &Tensor, value: T) -> Result<()> { Tensor::fill::<T>(this, value) }
    fn copy_from(this: &Tensor, source: &Tensor) -> Result<()> { Tensor::copy_from(this, source) }
    fn contiguous(this: &Tensor) -> Result<Tensor> { Tensor::contiguous(this) }
    fn to_layout(this: &Tensor, layout: Layout) -> Result<Tensor> { Tensor::to_layout(this, layout) }
    fn to_dtype(this: &Tensor, dtype: DType) -> Result<Tensor> { Tensor::to_dtype(this, dtype) }
    fn from_slice<T: Element>(device: &Device, shape: &[usize], values: &[T]) -> Result<Tensor> { Tensor::from_slice::<T>(device, shape, values) }
    fn from_bytes(device: &Device, spec: &TensorSpec, bytes: &[u8]) -> Result<Tensor> { Tensor::from_bytes(device, spec, bytes) }
    fn from_array<T: Element, S: Data<Elem = T>, D: Dimension>(device: &Device, array: &ArrayBase<S, D>) -> Result<Tensor> { Tensor::from_array::<T, S, D>(device, array) }
    fn write<T: Element>(this: &Tensor, values: &[T]) -> Result<()> { Tensor::write::<T>(this, values) }
    fn to_device(this: &Tensor, device: &Device) -> Result<Tensor> { Tensor::to_device(this, device) }
    fn to_bytes(this: &Tensor) -> Result<Vec<u8>> { Tensor::to_bytes(this) }
    fn to_vec<T: Element>(this: &Tensor) -> Result<Vec<T>> { Tensor::to_vec::<T>(this) }
    fn to_array<T: Element, D: Dimension>(this: &Tensor) -> Result<Array<T, D>> { Tensor::to_array::<T, D>(this) }
    unsafe fn from_raw(device: &Device, buffer: *mut c_void, spec: &TensorSpec, offset_bytes: usize) -> Result<Tensor> { unsafe { Tensor::from_raw(device, buffer, spec, offset_bytes) } }
    fn raw_buffer(this: &Tensor) -> *mut c_void { Tensor::raw_buffer(this) }
    fn empty(device: &Device, spec: &TensorSpec) -> Result<Tensor> { Tensor::empty(device, spec) }
    fn mappable(device: &Device, spec: &TensorSpec) -> Result<Tensor> { Tensor::mappable(device, spec) }
    fn device(this: &Tensor) -> &Device { Tensor::device(this) }
    fn spec(this: &Tensor) -> &TensorSpec { Tensor::spec(this) }
    fn dtype(this: &Tensor) -> DType { Tensor::dtype(this) }
    fn shape(this: &Tensor) -> &[usize] { Tensor::shape(this) }
    fn offset_bytes(this: &Tensor) -> usize { Tensor::offset_bytes(this) }
    fn start_write<T: Element + Pod>(this: &Tensor, values: Vec<T>) -> Result<Transfer<T>> { Tensor::start_write::<T>(this, values) }
    fn start_read<T: Element + Pod>(this: &Tensor) -> Result<Transfer<T>> { Tensor::start_read::<T>(this) }
    fn map<T: Element + Pod, R>(this: &Tensor, visit: impl FnOnce(&mut [T]) -> R) -> Result<R> { Tensor::map::<T, R>(this, visit) }
    fn slice(this: &Tensor, axis: usize, range: impl RangeBounds<usize>) -> Result<Tensor> { Tensor::slice(this, axis, range) }
    fn step_by(this: &Tensor, axis: usize, step: usize) -> Result<Tensor> { Tensor::step_by(this, axis, step) }
    fn permute(this: &Tensor, axes: &[usize]) -> Result<Tensor> { Tensor::permute(this, axes) }
    fn reshape(this: &Tensor, shape: &[usize]) -> Result<Tensor> { Tensor::reshape(this, shape) }
    fn broadcast_to(this: &Tensor, shape: &[usize]) -> Result<Tensor> { Tensor::broadcast_to(this, shape) }
    fn traits() where Tensor: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(dtype: DType, shape: &[usize]) -> Result<TensorSpec> { TensorSpec::new(dtype, shape) }
    fn with_layout(this: TensorSpec, layout: Layout) -> TensorSpec { TensorSpec::with_layout(this, layout) }
    fn with_strides(this: TensorSpec, strides: &[usize]) -> Result<TensorSpec> { TensorSpec::with_strides(this, strides) }
    fn unaligned(this: TensorSpec) -> TensorSpec { TensorSpec::unaligned(this) }
    fn dtype(this: &TensorSpec) -> DType { TensorSpec::dtype(this) }
    fn shape(this: &TensorSpec) -> &[usize] { TensorSpec::shape(this) }
    fn strides(this: &TensorSpec) -> &[usize] { TensorSpec::strides(this) }
    fn is_aligned(this: &TensorSpec) -> bool { TensorSpec::is_aligned(this) }
    fn len(this: &TensorSpec) -> usize { TensorSpec::len(this) }
    fn is_empty(this: &TensorSpec) -> bool { TensorSpec::is_empty(this) }
    fn is_dense(this: &TensorSpec, layout: Layout) -> bool { TensorSpec::is_dense(this, layout) }
    fn traits() where TensorSpec: Clone + Debug + Display + Hash + PartialEq + Eq + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn operations(this: &Trace) -> impl Iterator<Item = (&str, Duration)> { Trace::operations(this) }
    fn to_chrome_json(this: &Trace) -> String { Trace::to_chrome_json(this) }
    fn traits() where Trace: Clone + Debug + Display + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn has_ended<T>(this: &Transfer<T>) -> bool { <Transfer<T>>::has_ended(this) }
    fn wait<T>(this: Transfer<T>) -> Result<Vec<T>> { <Transfer<T>>::wait(this) }
    fn traits() where Transfer<f32>: Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new(source: KernelSource) -> TunableKernel { TunableKernel::new(source) }
    fn choose(this: TunableKernel, name: impl Into<String>, values: &[usize]) -> TunableKernel { TunableKernel::choose(this, name, values) }
    fn key(this: TunableKernel, key: impl Into<String>) -> TunableKernel { TunableKernel::key(this, key) }
    fn build(this: &TunableKernel, device: &Device) -> Result<UserKernel> { TunableKernel::build(this, device) }
    fn tune(this: &TunableKernel, device: &Device, budget: Duration, launch: impl FnMut(&UserKernel) -> Result<()>, is_right: impl FnMut(&UserKernel) -> Result<bool>) -> Result<UserKernel> { TunableKernel::tune(this, device, budget, launch, is_right) }
    fn traits() where TunableKernel: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn field_name(this: Tuned) -> String { this.name }
    fn field_parameters(this: Tuned) -> Option<String> { this.parameters }
    fn field_time(this: Tuned) -> Option<Duration> { this.time }
    fn field_default_time(this: Tuned) -> Option<Duration> { this.default_time }
    fn field_is_complete(this: Tuned) -> bool { this.is_complete }
    fn field_failure(this: Tuned) -> Option<String> { this.failure }
    fn traits() where Tuned: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new() -> Tuner { Tuner::new() }
    fn budget(this: Tuner, budget: Duration) -> Tuner { Tuner::budget(this, budget) }
    fn problem_of<F: Family>(this: Tuner, plan: &Plan<F>) -> Tuner { Tuner::problem_of::<F>(this, plan) }
    fn workload(this: Tuner, name: impl AsRef<Path>) -> Result<Tuner> { Tuner::workload(this, name) }
    fn run(this: &Tuner, device: &Device) -> Result<Vec<Tuned>> { Tuner::run(this, device) }
    fn run_with_progress(this: &Tuner, device: &Device, progress: impl FnMut(&Tuned)) -> Result<Vec<Tuned>> { Tuner::run_with_progress(this, device, progress) }
    fn traits() where Tuner: Clone + Debug + Default + Send + Sync {}
};
const _: () = {
    fn new(activation: Activation) -> Unary { Unary::new(activation) }
    fn abs() -> Unary { Unary::abs() }
    fn exp() -> Unary { Unary::exp() }
    fn log() -> Unary { Unary::log() }
    fn sqrt() -> Unary { Unary::sqrt() }
    fn sin() -> Unary { Unary::sin() }
    fn cos() -> Unary { Unary::cos() }
    fn leaky_relu(slope: f64) -> Unary { Unary::leaky_relu(slope) }
    fn clamp(low: f64, high: f64) -> Unary { Unary::clamp(low, high) }
    fn threshold(threshold: f64, value: f64) -> Unary { Unary::threshold(threshold, value) }
    fn apply(this: &Unary, x: &Tensor) -> Result<Tensor> { Unary::apply(this, x) }
    fn plan(this: &Unary, device: &Device, x: &TensorSpec) -> Result<Plan<Unary>> { Unary::plan(this, device, x) }
    fn output_spec(this: &Unary, x: &TensorSpec) -> Result<TensorSpec> { Unary::output_spec(this, x) }
    fn run(this: &Unary, args: UnaryArgs<'_>) -> Result<()> { Unary::run(this, args) }
    fn plan_for(this: &Unary, args: UnaryArgs<'_>) -> Result<Plan<Unary>> { Unary::plan_for(this, args) }
    fn backward(this: &Unary) -> Backward<Unary> { Unary::backward(this) }
    fn backward_args(args: UnaryBackwardArgs<'static>) -> <Unary as Differentiable>::BackwardArgs<'static> { args }
    fn args(args: UnaryArgs<'static>) -> <Unary as Family>::Args<'static> { args }
    fn traits() where Unary: Clone + Debug + Differentiable + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, y: &'a Tensor) -> UnaryArgs<'a> { <UnaryArgs<'a>>::new(x, y) }
    fn traits() where UnaryArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new<'a>(x: &'a Tensor, dy: &'a Tensor, dx: &'a Tensor) -> UnaryBackwardArgs<'a> { <UnaryBackwardArgs<'a>>::new(x, dy, dx) }
    fn traits() where UnaryBackwardArgs<'static>: Clone + Debug + Send + Sync {}
};
const _: () = {
    fn new() -> Uniform { Uniform::new() }
    fn range(this: Uniform, low: f64, high: f64) -> Uniform { Uniform::range(this, low, high) }
    fn run(this: &Uniform, args: RandomArgs<'_>) -> Result<()> { Uniform::run(this, args) }
    fn plan_for(this: &Uniform, args: RandomArgs<'_>) -> Result<Plan<Uniform>> { Uniform::plan_for(this, args) }
    fn apply(this: &Uniform, device: &Device, y: &TensorSpec, seed: u64) -> Result<Tensor> { Uniform::apply(this, device, y, seed) }
    fn plan(this: &Uniform, device: &Device, y: &TensorSpec) -> Result<Plan<Uniform>> { Uniform::plan(this, device, y) }
    fn args(args: RandomArgs<'static>) -> <Uniform as Family>::Args<'static> { args }
    fn traits() where Uniform: Clone + Debug + Default + Family + Hash + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
const _: () = {
    fn group_size(this: &UserKernel) -> usize { UserKernel::group_size(this) }
    fn defined(this: &UserKernel, name: &str) -> Option<usize> { UserKernel::defined(this, name) }
    unsafe fn launch(this: &UserKernel, groups: &[usize], args: &KernelArgs<'_>) -> Result<()> { unsafe { UserKernel::launch(this, groups, args) } }
    fn traits() where UserKernel: Clone + Debug + RefUnwindSafe + Send + Sync + UnwindSafe {}
};
fn load_safetensors(device: &Device, path: impl AsRef<Path>) -> Result<BTreeMap<String, Tensor>> { clprim::load_safetensors(device, path) }
fn next_fast_len(length: usize) -> usize { clprim::next_fast_len(length) }
fn save_safetensors<'a>(path: impl AsRef<Path>, tensors: impl IntoIterator<Item = (impl AsRef<str>, &'a Tensor)>) -> Result<()> { clprim::save_safetensors(path, tensors) }
