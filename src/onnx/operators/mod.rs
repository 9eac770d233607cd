//! The standard's operators, each written in terms of [`Value`](super::values::Value)s.

mod attention;
mod convolution;
mod einsum;
mod elementwise;
mod fourier;
mod indexing;
mod losses;
mod matrix;
mod norms;
mod operator;
mod pooling;
mod quantized;
mod recurrent;
mod reductions;
mod resize;
mod sequences;
mod shapes;
mod site;
mod sources;
mod window;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use self::operator::ANY;
pub use self::operator::{Lowering, Operator, Preview};
pub use self::site::{Site, known};

const CONTROL: &[Operator] = &[
    Operator::new("If", 1..=1, ANY, Lowering::Control).with("then_branch:graph! else_branch:graph!").knowing(&[0]),
    Operator::new("Loop", 0..=ANY, ANY, Lowering::Control).with("body:graph!").knowing(&[0, 1]),
];

const FAMILIES: &[&[Operator]] = &[
    CONTROL,
    attention::OPERATORS,
    convolution::OPERATORS,
    einsum::OPERATORS,
    elementwise::OPERATORS,
    fourier::OPERATORS,
    indexing::OPERATORS,
    losses::OPERATORS,
    matrix::OPERATORS,
    norms::OPERATORS,
    pooling::OPERATORS,
    quantized::OPERATORS,
    recurrent::OPERATORS,
    reductions::OPERATORS,
    resize::OPERATORS,
    sequences::OPERATORS,
    shapes::OPERATORS,
    sources::OPERATORS,
];

pub static BY_NAME: LazyLock<BTreeMap<&str, &Operator>> =
    LazyLock::new(|| FAMILIES.iter().copied().flatten().map(|operator| (operator.name, operator)).collect());
