//! Operators that make a tensor from attributes and sizes.

use super::operator::{Operator, one};
use super::site::Site;
use crate::error::{ensure, invalid};
use crate::onnx::graph::Attribute;
use crate::onnx::stored::Number;
use crate::onnx::values::{Function, Value};
use crate::{DType, Result};

pub const OPERATORS: &[Operator] = &[
    one("Constant", 0..=0, constant)
        .with("value:tensor value_float:real value_floats:reals value_int:int value_ints:ints"),
    one("ConstantOfShape", 1..=1, filled).with("value:tensor").knowing(&[0]),
    one("EyeLike", 1..=1, eye).with("dtype:dtype k:int").measuring(&[0]),
    one("Range", 3..=3, range).with("stash_type:1").knowing(&[0, 1, 2]),
    one("Shape", 1..=1, shape).with("start:int end:int").measuring(&[0]),
    one("Size", 1..=1, |site| Value::integers(&[], [site.x()?.count() as i64])).measuring(&[0]),
];

fn constant(site: &Site<'_>) -> Result<Value> {
    let real = |&real: &f32| Number::Real(real.into());
    match Vec::from_iter(site.node.attributes.values())[..] {
        [Attribute::Tensor(stored)] => Value::stored(stored.clone()),
        [&Attribute::Real(real)] => Value::real(DType::F32, real.into()),
        [Attribute::Reals(reals)] => Value::listed(DType::F32, &[reals.len()], reals.iter().map(real)),
        [&Attribute::Int(int)] => Value::integers(&[], [int]),
        [Attribute::Ints(ints)] => Value::integers(&[ints.len()], ints.iter().copied()),
        _ => Err(invalid!("it must have exactly one value")),
    }
}

fn filled(site: &Site<'_>) -> Result<Value> {
    let element = match site.attribute("value") {
        Some(Attribute::Tensor(stored)) => Value::stored(stored.clone())?.reshape(&[])?,
        _ => Value::real(DType::F32, 0.0)?,
    };
    element.broadcast(&site.shape(0)?)
}

fn eye(site: &Site<'_>) -> Result<Value> {
    let x = site.x()?;
    x.sizes::<2>()?;
    let diagonal = x.positions(1)?.minus(&x.positions(0)?)?;
    diagonal.compare(Function::Equal, &Value::integers(&[], [site.int("k", 0)])?)?.cast(site.dtype("dtype", x.dtype))
}

fn range(site: &Site<'_>) -> Result<Value> {
    let (start, limit, step) = (site.number(0, None)?, site.number(1, None)?, site.number(2, None)?);
    ensure!(step.real() != 0.0, "the step must not be 0");
    let dtype = site.x()?.dtype;
    let (count, wide) = match dtype.is_float() {
        true => (((limit.real() - start.real()) / step.real()).ceil() as i128, site.x()?.widened()?.dtype),
        false => {
            let [start, limit, step] = [start, limit, step].map(|number| i128::from(number.whole()));
            ((limit - start + step - step.signum()) / step, DType::I64)
        }
    };
    let steps = Value::counting(count.max(0).try_into().unwrap_or(usize::MAX))?.cast(wide)?;
    steps.times(&site.input(2)?.reshape(&[])?)?.plus(&site.x()?.reshape(&[])?)?.cast(dtype)
}

fn shape(site: &Site<'_>) -> Result<Value> {
    let (shape, rank) = (&site.x()?.shape, site.x()?.rank() as i64);
    let place = |at: i64| if at < 0 { at + rank } else { at }.clamp(0, rank) as usize;
    let sizes = shape.get(place(site.int("start", 0))..place(site.int("end", rank))).unwrap_or_default();
    Value::integers(&[sizes.len()], sizes.iter().map(|&size| size as i64))
}
