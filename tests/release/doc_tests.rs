//! The examples in the rustdoc, README and guides of release 2443ad8, each named after its file.

#[test]
fn attention_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Attention, Device, Tensor};

let device = Device::best()?;
let q = Tensor::from_slice(&device, &[1, 1, 2, 1], &[0.0f32, 0.0])?;
let v = Tensor::from_slice(&device, &[1, 1, 2, 1], &[2.0f32, 4.0])?;
// The first query sees one key; the second weighs both alike.
let y = Attention::new().causal(true).apply(&q, &q, &v)?;
assert_eq!(y.to_vec::<f32>()?, [2.0, 3.0]);
Ok(())
}

#[test]
fn fft_arithmetic_1() -> std::result::Result<(), clprim::Error> {
use clprim::ndarray::{Array1, array};
use clprim::num_complex::Complex;
use clprim::{ComplexBinary, Device, Tensor};

let z = Tensor::from_array(&Device::best()?, &array![Complex::new(3.0f32, 4.0)])?;
let power: Array1<Complex<f32>> = ComplexBinary::mul_conjugate().apply(&z, &z)?.to_array()?;
assert_eq!(power[0], Complex::new(25.0, 0.0));
Ok(())
}

#[test]
fn fft_arithmetic_2() -> std::result::Result<(), clprim::Error> {
use clprim::ndarray::{Array1, array};
use clprim::num_complex::Complex;
use clprim::{ComplexUnary, Device, Tensor};

let z = Tensor::from_array(&Device::best()?, &array![Complex::new(3.0f32, 4.0)])?;
let size: Array1<f32> = ComplexUnary::magnitude().apply(&z)?.to_array()?;
assert!((size[0] - 5.0).abs() < 1e-5);
Ok(())
}

#[test]
fn fft_transform_1() -> std::result::Result<(), clprim::Error> {
use clprim::ndarray::{Array1, array};
use clprim::num_complex::Complex;
use clprim::{Device, Fft, Tensor};

let signal = Tensor::from_array(&Device::best()?, &array![1.0f32, 2.0, 3.0, 4.0])?;
let spectrum = Fft::real_to_complex().apply(&signal)?;
let bins: Array1<Complex<f32>> = spectrum.to_array()?;
assert_eq!(bins, array![Complex::new(10.0, 0.0), Complex::new(-2.0, 2.0), Complex::new(-2.0, 0.0)]);

let again: Array1<f32> = Fft::complex_to_real(4).apply(&spectrum)?.to_array()?;
assert_eq!(again, array![1.0, 2.0, 3.0, 4.0]);
Ok(())
}

#[test]
fn fft_transform_2() {
assert_eq!(clprim::next_fast_len(1009), 1024);
assert_eq!(clprim::next_fast_len(1025), 1050);
}

#[test]
fn indexing_concatenate_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Concatenate, Device, Tensor};
let device = Device::best()?;
let left = Tensor::from_slice(&device, &[2, 1], &[1.0f32, 4.0])?;
let right = Tensor::from_slice(&device, &[2, 2], &[2.0f32, 3.0, 5.0, 6.0])?;
let y = Concatenate::new().axis(1).apply(&[&left, &right])?;
assert_eq!(y.to_vec::<f32>()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
Ok(())
}

#[test]
fn indexing_lookup_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Gather, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
let indices = Tensor::from_slice(&device, &[2, 1], &[2i64, 0])?;
assert_eq!(Gather::new().apply(&x, &indices)?.to_vec::<f32>()?, [3.0, 4.0]);
Ok(())
}

#[test]
fn indexing_lookup_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Embedding, Tensor};
let device = Device::best()?;
let w = Tensor::from_slice(&device, &[3, 2], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
let tokens = Tensor::from_slice(&device, &[2], &[2i64, 0])?;
assert_eq!(Embedding::new().apply(&w, &tokens)?.to_vec::<f32>()?, [5.0, 6.0, 1.0, 2.0]);
Ok(())
}

#[test]
fn indexing_resample_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Pad, PadMode, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[3], &[1.0f32, 2.0, 3.0])?;
let y = Pad::new(&[[2, 1]]).mode(PadMode::Reflect).apply(&x)?;
assert_eq!(y.to_vec::<f32>()?, [3.0, 2.0, 1.0, 2.0, 3.0, 2.0]);
Ok(())
}

#[test]
fn indexing_resample_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Interpolate, Interpolation, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 1, 1, 2], &[0.0f32, 4.0])?;
let y = Interpolate::new([1, 4]).mode(Interpolation::Bilinear).apply(&x)?;
assert_eq!(y.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
Ok(())
}

#[test]
fn layers_elementwise_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Activation, Device, Tensor, Unary, UnaryArgs};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[3], &[-2.0f32, 0.5, 3.0])?;
Unary::new(Activation::Relu).run(UnaryArgs::new(&x, &x))?;
assert_eq!(Unary::clamp(0.25, 1.0).apply(&x)?.to_vec::<f32>()?, [0.25, 0.5, 1.0]);
Ok(())
}

#[test]
fn layers_elementwise_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Binary, Device, Tensor};
let device = Device::best()?;
let a = Tensor::from_slice(&device, &[2, 1], &[10.0f32, 20.0])?;
let b = Tensor::from_slice(&device, &[2], &[1.0f32, 2.0])?;
assert_eq!(Binary::add().apply(&a, &b)?.to_vec::<f32>()?, [11.0, 12.0, 21.0, 22.0]);
Ok(())
}

#[test]
fn layers_elementwise_3() -> std::result::Result<(), clprim::Error> {
use clprim::{Binary, Device, Select, Tensor};
let device = Device::best()?;
let a = Tensor::from_slice(&device, &[2], &[1.0f32, 5.0])?;
let b = Tensor::from_slice(&device, &[2], &[3.0f32, 4.0])?;
let smaller = Select::new().apply(&Binary::less().apply(&a, &b)?, &a, &b)?;
assert_eq!(smaller.to_vec::<f32>()?, [1.0, 4.0]);
Ok(())
}

#[test]
fn layers_expression_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Expression, ExpressionArgs, Reduction, Tensor};
let device = Device::best()?;
let p = Tensor::from_slice(&device, &[3], &[1.0f32, 5.0, 2.0])?;
let q = Tensor::from_slice(&device, &[3], &[2.0f32, 1.0, 2.5])?;
let loss = Tensor::full(&device, &[1], 0.0f32)?;
let hinge = Expression::new("fmax(fabs(p - q) - margin, 0)", &["p", "q"]).scalars(&["margin"]);
hinge.reduce(Reduction::Sum, &[0]).run(ExpressionArgs::new(&[&p, &q], &loss).scalars(&[0.75]))?;
assert_eq!(loss.to_vec::<f32>()?, [3.5]);
Ok(())
}

#[test]
fn layers_loss_1() -> std::result::Result<(), clprim::Error> {
use clprim::{CrossEntropy, Device, Tensor};
let device = Device::best()?;
let logits = Tensor::full(&device, &[2, 10], 3.0f32)?;
let target = Tensor::from_slice(&device, &[2], &[4i64, 9])?;
let loss = CrossEntropy::new().apply(&logits, &target)?.to_vec::<f32>()?;
assert!((loss[0] - 10f32.ln()).abs() < 1e-5);
Ok(())
}

#[test]
fn layers_loss_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Nll, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[2, 2], &[-0.25f32, -1.5, -0.5, -1.0])?;
let target = Tensor::from_slice(&device, &[2], &[1i64, -100])?;
assert_eq!(Nll::new().ignore_index(-100).apply(&x, &target)?.to_vec::<f32>()?, [1.5]);
Ok(())
}

#[test]
fn layers_loss_3() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Mse, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[2], &[1.0f32, 3.0])?;
assert_eq!(Mse::new().apply(&x, &Tensor::full(&device, &[2], 0.0f32)?)?.to_vec::<f32>()?, [5.0]);
Ok(())
}

#[test]
fn layers_norm_1() -> std::result::Result<(), clprim::Error> {
use clprim::{BatchNorm, BatchNormArgs, Device, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[2, 1], &[1.0f32, 5.0])?;
let (mean, var) = (Tensor::full(&device, &[1], 0.0f32)?, Tensor::full(&device, &[1], 1.0f32)?);
let norm = BatchNorm::new().training(true).momentum(0.5);
norm.run(BatchNormArgs::new(&x, &x).mean(&mean).var(&var))?;
assert!((x.to_vec::<f32>()?[0] + 1.0).abs() < 1e-4);
assert_eq!(mean.to_vec::<f32>()?, [1.5]);
Ok(())
}

#[test]
fn layers_norm_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, LayerNorm, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 2], &[1000.0f32, 1004.0])?;
let (weight, bias) = (Tensor::full(&device, &[2], 3.0f32)?, Tensor::full(&device, &[2], 1.0f32)?);
let y = LayerNorm::new().apply(&x, &weight, &bias)?.to_vec::<f32>()?;
assert!((y[0] + 2.0).abs() < 1e-4 && (y[1] - 4.0).abs() < 1e-4);
Ok(())
}

#[test]
fn layers_norm_3() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, RmsNorm, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 2], &[1.0f32, 7.0])?;
let y = RmsNorm::new().apply(&x, &Tensor::full(&device, &[2], 1.0f32)?)?;
assert!((y.to_vec::<f32>()?[1] - 1.4).abs() < 1e-4);
Ok(())
}

#[test]
fn layers_norm_4() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, GroupNorm, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 4], &[0.0f32, 2.0, 50.0, 30.0])?;
let (weight, bias) = (Tensor::full(&device, &[4], 1.0f32)?, Tensor::full(&device, &[4], 0.0f32)?);
let y = GroupNorm::new(2).apply(&x, &weight, &bias)?.to_vec::<f32>()?;
assert_eq!(y.iter().map(|value| value.round()).collect::<Vec<_>>(), [-1.0, 1.0, 1.0, -1.0]);
Ok(())
}

#[test]
fn layers_optimizer_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Sgd, SgdArgs, Tensor};
let device = Device::best()?;
let full = |value: f32| Tensor::full(&device, &[1], value);
let (w, gradient, velocity) = (full(8.0)?, full(2.0)?, full(0.0)?);
for _ in 0..2 {
    Sgd::new(1.0).momentum(0.5).run(SgdArgs::new(&w, &gradient).velocity(&velocity))?;
}
assert_eq!(w.to_vec::<f32>()?, [3.0]);
Ok(())
}

#[test]
fn layers_optimizer_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Adam, AdamArgs, Device, Tensor};
use std::num::NonZeroU64;
let device = Device::best()?;
let full = |value: f32| Tensor::full(&device, &[1], value);
let (w, gradient, first, second) = (full(1.0)?, full(40.0)?, full(0.0)?, full(0.0)?);
let adam_w = Adam::new(0.1).weight_decay(0.5).decoupled(true);
adam_w.run(AdamArgs::new(&w, &gradient, &first, &second, NonZeroU64::MIN))?;
assert!((w.to_vec::<f32>()?[0] - 0.85).abs() < 1e-5);
Ok(())
}

#[test]
fn layers_pool_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, MaxPool, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 1, 5], &[1.0f32, 4.0, 2.0, 0.0, 3.0])?;
assert_eq!(MaxPool::new(3).stride(2).padding(1).apply(&x)?.to_vec::<f32>()?, [4.0, 4.0, 3.0]);
Ok(())
}

#[test]
fn layers_pool_2() -> std::result::Result<(), clprim::Error> {
use clprim::{AvgPool, Device, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 1, 5], &[1.0f32, 2.0, 3.0, 4.0, 5.0])?;
assert_eq!(AvgPool::new(2).ceil_mode(true).apply(&x)?.to_vec::<f32>()?, [1.5, 3.5, 5.0]);
Ok(())
}

#[test]
fn layers_pool_3() -> std::result::Result<(), clprim::Error> {
use clprim::{AdaptiveAvgPool, Device, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 1, 2, 2], &[1.0f32, 2.0, 3.0, 6.0])?;
assert_eq!(AdaptiveAvgPool::new(1).apply(&x)?.to_vec::<f32>()?, [3.0]);
Ok(())
}

#[test]
fn layers_reduce_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Reduce, Reduction, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[2, 3], &[1.0f32, 7.0, 2.0, 9.0, 0.0, 3.0])?;
assert_eq!(Reduce::new(Reduction::Argmax, &[-1]).apply(&x)?.to_vec::<i64>()?, [1, 0]);
Ok(())
}

#[test]
fn layers_reduce_2() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Softmax, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[3], &[500.0f32, f32::NEG_INFINITY, 500.0])?;
assert_eq!(Softmax::new().apply(&x)?.to_vec::<f32>()?, [0.5, 0.0, 0.5]);
Ok(())
}

#[test]
fn layers_transfer_1() -> std::result::Result<(), clprim::Error> {
use clprim::{DType, Device, Layout, Tensor};
let device = Device::best()?;
let x = Tensor::full(&device, &[1, 3, 8, 8], 2.75f32)?;
let y = x.to_layout(Layout::ChannelsLast)?.to_dtype(DType::I32)?;
assert_eq!(y.to_vec::<i32>()?, [2; 192]);
Ok(())
}

#[test]
fn matrix_conv_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Conv, ConvBackwardArgs, Device, Tensor};

let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 1, 4], &[1.0f32, 2.0, 3.0, 4.0])?;
let w = Tensor::from_slice(&device, &[1, 1, 2], &[1.0f32, 10.0])?;
let conv = Conv::new().stride(2);
let y = conv.apply(&x, &w)?;
assert_eq!(y.to_vec::<f32>()?, [21.0, 43.0]);

let dx = Tensor::empty(&device, x.spec())?;
conv.backward().run(ConvBackwardArgs::new(&y).w(&w).dx(&dx))?;
assert_eq!(dx.to_vec::<f32>()?, [21.0, 210.0, 43.0, 430.0]);
Ok(())
}

#[test]
fn matrix_gemm_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Gemm, GemmArgs, Tensor};

let device = Device::best()?;
let a = Tensor::from_slice(&device, &[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
let y = Gemm::new().trans_b(true).apply(&a, &a)?;
assert_eq!(y.to_vec::<f32>()?, [5.0, 11.0, 11.0, 25.0]);

// As in BLAS: y = 2·a·a − y.
Gemm::new().run(GemmArgs::new(&a, &a, &y).alpha(2.0).c(&y).beta(-1.0))?;
assert_eq!(y.to_vec::<f32>()?, [9.0, 9.0, 19.0, 19.0]);
Ok(())
}

#[test]
fn random_1() -> std::result::Result<(), clprim::Error> {
use clprim::{DType, Device, TensorSpec, Uniform};
let device = Device::best()?;
let weights = Uniform::new().range(-0.5, 0.5).apply(&device, &TensorSpec::new(DType::F32, &[64])?, 7)?;
assert!(weights.to_vec::<f32>()?.iter().all(|weight| weight.abs() <= 0.5));
Ok(())
}

#[test]
fn random_2() -> std::result::Result<(), clprim::Error> {
use clprim::{DType, Device, Normal, TensorSpec};
let device = Device::best()?;
let spec = TensorSpec::new(DType::F32, &[64])?;
let draw = |seed| Normal::new().deviation(0.02).apply(&device, &spec, seed)?.to_vec::<f32>();
assert_eq!(draw(1)?, draw(1)?);
assert_ne!(draw(1)?, draw(2)?);
Ok(())
}

#[test]
fn random_3() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Dropout, Tensor};
let device = Device::best()?;
let x = Tensor::from_slice(&device, &[64], &[1.0f32; 64])?;
let y = Dropout::new(0.5).apply(&x, 7)?.to_vec::<f32>()?;
assert!(y.contains(&0.0) && y.iter().all(|&value| value == 0.0 || value == 2.0));
Ok(())
}

#[test]
fn tuning_1() -> std::result::Result<(), Box<dyn std::error::Error>> {
use std::time::Duration;
use clprim::{DType, DeviceOptions, Gemm, TensorSpec, Tuner};

let folder = tempfile::tempdir()?;
let profile = folder.path().join("profile.json");
let device = DeviceOptions::new().profile(profile).open()?;
let a = TensorSpec::new(DType::F32, &[64, 64])?;
let plan = Gemm::new().plan(&device, &a, &a)?;
for tuned in Tuner::new().budget(Duration::from_secs(1)).problem_of(&plan).run(&device)? {
    println!("{}: {:?}, by default {:?}", tuned.name, tuned.time, tuned.default_time);
}
let faster = Gemm::new().plan(&device, &a, &a)?;
Ok(())
}

#[test]
fn lib_1() -> std::result::Result<(), clprim::Error> {
use clprim::ndarray::Array4;
use clprim::{Activation, Conv, ConvArgs, Device, Tensor};

let device = Device::best()?;
let x = Tensor::from_array(&device, &Array4::<f32>::ones((1, 3, 32, 32)))?;
let w = Tensor::from_array(&device, &Array4::<f32>::ones((8, 3, 7, 7)))?;

let conv = Conv::new().stride(2).padding(3).activation(Activation::Relu);
let y = conv.apply(&x, &w)?; // plans (cached) and allocates

let plan = conv.plan(&device, x.spec(), w.spec())?;
plan.run(ConvArgs::new(&x, &w, &y))?; // no allocation, no look-up, no wait

let result: Array4<f32> = y.to_array()?; // waits
assert_eq!(result[[0, 0, 8, 8]], 147.0);
Ok(())
}

#[test]
fn runtime_tensor_file_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Tensor, load_safetensors, save_safetensors};
let (device, folder) = (Device::best()?, tempfile::tempdir().unwrap());
let path = folder.path().join("weights.safetensors");
save_safetensors(&path, [("bias", &Tensor::from_slice(&device, &[2], &[1.0f32, 2.0])?)])?;
assert_eq!(load_safetensors(&device, &path)?["bias"].to_vec::<f32>()?, [1.0, 2.0]);
Ok(())
}

#[test]
fn runtime_user_kernel_source_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, KernelArgs, KernelSource, Tensor};

const SCALE: &str = "
KERNEL scale(OUTPUT(DATA, x), float factor, int count) {
    OPEN(x);
    const index_t i = global_index();
    if (i < count) STORE(DATA, 1, x + i, factor * LOAD(DATA, 1, x + i));
}";

let device = Device::best()?;
let x = Tensor::from_slice(&device, &[3], &[1.0f32, 2.0, 3.0])?;
let kernel = KernelSource::new("scale", SCALE).dtype(x.dtype()).build(&device)?;
let args = KernelArgs::new().tensor(&x).value(2.0f32).value(3i32);
// SAFETY: the arguments match the kernel's parameters, and it stays inside `x`.
unsafe { kernel.launch(&[3usize.div_ceil(kernel.group_size())], &args) }?;
assert_eq!(x.to_vec::<f32>()?, [2.0, 4.0, 6.0]);
Ok(())
}

#[test]
fn runtime_views_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Tensor};
let x = Tensor::from_slice(&Device::best()?, &[2, 3], &[1, 2, 3, 4, 5, 6])?;
assert_eq!(x.slice(1, 1..)?.permute(&[1, 0])?.to_vec::<i32>()?, [2, 5, 3, 6]);
Ok(())
}

#[test]
fn readme_1() {
use clprim::ndarray::Array4;
use clprim::{Activation, Conv, Device, Tensor};

fn main() -> clprim::Result<()> {
    let device = Device::best()?; // the best GPU, else a CPU
    let x = Tensor::from_array(&device, &Array4::<f32>::ones((1, 3, 224, 224)))?;
    let w = Tensor::from_array(&device, &Array4::<f32>::ones((64, 3, 7, 7)))?;
    let y = Conv::new().stride(2).padding(3).activation(Activation::Relu).apply(&x, &w)?;
    let result: Array4<f32> = y.to_array()?;
    assert_eq!(result[[0, 0, 50, 50]], 147.0);
    Ok(())
}
main().unwrap();
}

#[test]
fn embedding_1() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Gemm, Tensor};

let device = Device::best()?;
let x = Tensor::from_slice(&device, &[1, 2], &[1.0f32, 2.0])?;
let w = Tensor::from_slice(&device, &[2, 2], &[0.0f32, 2.0, 2.0, 0.0])?;
let (network, y) = device.record(|| Gemm::new().apply(&Gemm::new().apply(&x, &w)?, &w))?;

x.write(&[3.0f32, 4.0])?;
network.run()?;
assert_eq!(y.to_vec::<f32>()?, [12.0, 16.0]);
Ok(())
}

#[test]
fn embedding_2() -> std::result::Result<(), Box<dyn std::error::Error>> {
use clprim::{DeviceOptions, KernelArgs, KernelSource, Tensor, TunableKernel, UserKernel};
use std::time::Duration;

const ROW_SUMS: &str = "
KERNEL row_sums(INPUT(DATA, x), OUTPUT(float, y), int columns) {
    local real shared[GROUP_SIZE];
    OPEN(x); OPEN(y);
    real sum = 0;
    for (int i = local_index(); i < columns; i += GROUP_SIZE) sum += LOAD(DATA, 1, x + group_index() * columns + i);
    sum = group_sum(sum, shared);
    if (local_index() == 0) y[group_index()] = sum;
}";

let folder = tempfile::tempdir()?;
let device = DeviceOptions::new().profile(folder.path().join("profile.json")).open()?;
let x = Tensor::from_slice(&device, &[4, 1000], &[1.0f32; 4000])?;
let y = Tensor::from_slice(&device, &[4], &[0.0f32; 4])?;

// SAFETY: the arguments match the parameters, and each of four groups reads one row and writes one sum.
let launch = |kernel: &UserKernel| unsafe { kernel.launch(&[4], &KernelArgs::new().tensor(&x).tensor(&y).value(1000)) };
let is_right = |kernel: &UserKernel| {
    y.write(&[f32::NAN; 4])?;
    launch(kernel)?;
    Ok(y.to_vec::<f32>()? == [1000.0; 4])
};
let tunable = TunableKernel::new(KernelSource::new("row_sums", ROW_SUMS)).choose("GROUP_SIZE", &[64, 16]).key("4x1000");
tunable.tune(&device, Duration::from_secs(10), launch, is_right)?;
assert!(is_right(&tunable.build(&device)?)?);
Ok(())
}

#[test]
fn embedding_3() -> std::result::Result<(), clprim::Error> {
use clprim::{Device, Gemm, Tensor};

let device = Device::best()?;
let a = Tensor::from_slice(&device, &[2, 2], &[1.0f32; 4])?;
device.start_trace()?;
Gemm::new().apply(&a, &a)?;
let trace = device.finish_trace()?;
println!("{trace}");                     // total time, share, calls and mean for each operation
let json = trace.to_chrome_json();       // for chrome://tracing or Perfetto
assert!(json.contains("gemm f32 [2, 2] [2, 2]"));
Ok(())
}
