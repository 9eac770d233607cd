//! Run-time scalars that are read from tensors.

use clprim::by_name::{Args, Problem};
use clprim::half::{bf16, f16};
use clprim::internal::check::{Operands, random_problem};
use clprim::internal::ops;
use clprim::internal::plan::Scalar;
use clprim::internal::runtime::Executable;
use clprim::{Adam, AdamArgs, Device, Dropout, DropoutArgs, Error, Gemm, GemmArgs, Tensor};

use super::{assert_refused, open, product, square, values};
use crate::common::{DEVICES, device};

fn one<T: clprim::Element>(device: &Device, value: T) -> Tensor {
    Tensor::from_slice(device, &[], &[value]).unwrap()
}

#[test]
fn a_replay_of_adam_follows_its_step_and_rate() {
    let device = device();
    let [w, gradient, first, second, rate] = [0.0f32, 3.0, 0.0, 0.0, 0.1].map(|value| one(device, value));
    let step = one(device, 0i64);
    let args = AdamArgs::with_counter(&w, &gradient, &first, &second, &step).scalar_from("learning_rate", &rate);
    let (sequence, ()) = device.record(|| step.increment(1).and(Adam::new(7.0).run(args))).unwrap();
    (1..100).for_each(|_| sequence.run().unwrap());
    // With a constant gradient, each step of Adam is its learning rate.
    assert!((values(&w)[0] + 10.0).abs() < 1e-3, "{:?}", values(&w));
    rate.write(&[1.0f32]).unwrap();
    sequence.run().unwrap();
    assert!((values(&w)[0] + 11.0).abs() < 1e-3, "{:?}", values(&w));
}

#[test]
fn each_replay_of_dropout_has_the_mask_of_its_seed() {
    let device = &DEVICES[1];
    let (x, y) = (square(device, 0), square(device, 1));
    let seeds = Tensor::from_slice(device, &[2], &[0, i64::MAX - 1]).unwrap();
    let (seed, dropout) = (seeds.slice(0, 1..2).unwrap(), Dropout::new(0.5));
    let steps = || seeds.increment(1).and(dropout.run(DropoutArgs::with_counter(&x, &y, &seed)));
    let (sequence, ()) = device.record(steps).unwrap();
    for seed in i64::MAX as u64..i64::MAX as u64 + 3 {
        assert_eq!(values(&y), values(&dropout.apply(&x, seed).unwrap()));
        sequence.run().unwrap();
    }
}

#[test]
fn a_real_scalar_may_be_of_any_real_dtype() {
    let device = device();
    let (a, y) = (square(device, 0), square(device, 1));
    let tripled: Vec<_> = product(&values(&a), &values(&a)).iter().map(|value| -3.0 * value).collect();
    for alpha in [one(device, f16::from_f32(-3.0)), one(device, bf16::from_f32(-3.0)), one(device, -3i32)] {
        Gemm::new().run(GemmArgs::new(&a, &a, &y).scalar_from("alpha", &alpha)).unwrap();
        assert_eq!(values(&y), tripled, "{alpha:?}");
    }
    let alpha = one(device, 5.0f32);
    Gemm::new().run(GemmArgs::new(&a, &a, &y).scalar_from("alpha", &alpha).alpha(-3.0)).unwrap();
    assert_eq!(values(&y), tripled, "the later value wins");
}

#[test]
fn a_bad_tensor_is_refused_and_a_bad_value_is_a_fault() {
    let device = open(|options| options);
    let (x, y) = (square(&device, 0), square(&device, 1));
    let problem = Problem::from_json(r#"{"op": "dropout", "x": [8, 8], "p": 0.5}"#).unwrap();
    let run =
        |name, tensor: &Tensor| problem.run(Args::new().tensor("x", &x).tensor("y", &y).scalar_from(name, tensor));
    assert_refused(run("q", &one(&device, 0.5f32)), r#"its scalars are ["seed", "p"]"#);
    assert_refused(run("seed", &one(&device, 0.5f32)), "must be i32 or i64");
    assert_refused(run("p", &x), "must have one element");
    assert_refused(run("p", &y.slice(0, 0..1).unwrap().slice(1, 3..4).unwrap()), "y overlaps the tensor for p");
    assert_refused(run("p", &one(&DEVICES[0], 0.5f32)), "another device");
    for p in [1.5, -0.5, f32::NAN] {
        run("p", &one(&device, p)).unwrap();
        assert!(matches!(device.synchronize(), Err(Error::Fault(message)) if message.contains("tensor for p")));
        assert_eq!(values(&y), values(&x));
    }
}

#[test]
#[ignore = "compiles two variants of every operation that has scalars; `make test-scalars` runs it"]
fn every_operation_gives_the_same_bits_with_its_scalars_in_tensors() -> clprim::Result<()> {
    let seed = std::env::var("CLPRIM_TEST_SEED").map_or(0, |text| text.parse().unwrap());
    for (entry, device) in
        ops::entries().filter(|entry| !entry.scalars.is_empty()).zip(DEVICES[..2].iter().cycle().skip(seed % 2))
    {
        let drawn = (100 * seed as u64..).map(|seed| random_problem(entry, device.planning_info(), seed).unwrap());
        let problem = drawn.take(100).max_by_key(|problem| problem.signature().scalars.len()).unwrap();
        let (executable, operands) = (Executable::plan(device, &problem)?, Operands::random(device, &problem, 0)?);
        let tensor = |&(name, value): &(&'static str, Scalar)| match value {
            Scalar::Real(real) if problem.dtype() == clprim::DType::F64 => (name, one(device, real)),
            Scalar::Real(real) => (name, one(device, real as f32)),
            Scalar::Bits(bits) => (name, one(device, bits as i64)),
        };
        let tensors: Vec<_> = problem.signature().scalars.iter().map(tensor).collect();
        let result = |tensors: &[(&'static str, Tensor)]| {
            operands.reset()?;
            let packed = operands.prepare(&executable)?;
            let bindings = operands.bindings(packed.as_ref());
            executable.run(&tensors.iter().fold(bindings, |all, (name, tensor)| all.scalar_from(name, tensor)))?;
            operands.contents()
        };
        assert!(result(&[])? == result(&tensors)?, "{problem}");
    }
    Ok(())
}
