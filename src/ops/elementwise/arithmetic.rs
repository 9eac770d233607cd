//! What `unary`, `binary` and `expression` share: the type that they compute in, and their kernels' functions.

use crate::dtype::DType;
use crate::engines::map::{Formula, Number, Split};
use crate::error::{Result, ensure};
use crate::plan::{PlanBuilder, Settings, cl_source};

/// The dtype of the operand `name`, where it would otherwise be the problem's.
pub fn dtype_of(settings: &Settings, name: &str) -> DType {
    settings.dtypes.get(name).copied().unwrap_or(settings.dtype)
}

/// The narrowest arithmetic that holds all of `dtypes`.
pub fn number_for(dtypes: impl IntoIterator<Item = DType>) -> Number {
    dtypes.into_iter().map(Number::of).max().unwrap_or(Number::Real)
}

/// A formula that can call the functions on reals, or on integers, or both. Each file that it does without saves
/// some of the driver's time.
pub fn with_functions(numbers: impl IntoIterator<Item = Number>) -> Formula {
    numbers.into_iter().fold(Formula::default(), |formula, number| match number {
        Number::Real => {
            formula.using(cl_source!("elementwise/transcendental.cl")).using(cl_source!("elementwise/reals.cl"))
        }
        Number::Int | Number::Long => formula.using(cl_source!("elementwise/integers.cl")),
    })
}

/// No statements yet; the problem's scalars, and each of its operands that `source` names, as vectors of `number`.
pub fn reading_as(plan: &PlanBuilder<'_>, source: &str, number: Number) -> Result<Formula> {
    let words: Vec<_> = source.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    let mut formula = with_functions([number]).scalars_of(plan)?;
    for operand in plan.problem.signature().operands.iter().filter(|operand| words.contains(&operand.name.as_str())) {
        formula = formula.input_as(&operand.name, &plan.operand(&operand.name)?, number);
    }
    Ok(formula)
}

/// Parts of the names of the functions whose code is long on a GPU.
const LONG_FUNCTIONS: &[&str] = &[
    "pow_",
    "power_of",
    "div_",
    "fmod_",
    "remainder_",
    "softplus",
    "log_one_plus",
    "exp_less_one",
    "error_complement",
    "hyperbolic",
    "tangent",
    "asin",
    "acos",
    "atan",
    "gamma",
];

/// `split` for `formula`. On a GPU, one that calls a long function takes few elements at a time: arithmetic bounds it,
/// so loads in batches gain nothing, and their copies of the function would spill.
pub fn fitted(split: Split, formula: &Formula) -> Split {
    match split.is_tiled() && LONG_FUNCTIONS.iter().any(|name| formula.mentions(name)) {
        true => Split { width: split.width.min(4), batch: 1, ..split },
        false => split,
    }
}

pub fn run(formula: &Formula, plan: &mut PlanBuilder<'_>, split: Split) -> Result<()> {
    formula.map(plan, fitted(split, formula))
}

/// The fields `alpha` and `beta` of integer arithmetic. Past an i64's range they stand for its ends.
pub fn whole_constants(constants: [Option<f64>; 2], dtype: DType) -> Result<[i64; 2]> {
    for (name, value) in ["alpha", "beta"].into_iter().zip(constants) {
        let value = value.unwrap_or(0.0);
        ensure!(value.fract() == 0.0, "{name} must be a whole number for a result in {dtype}, not {value}");
    }
    Ok(constants.map(|value| value.unwrap_or(0.0) as i64))
}

/// `number`, or a wider type if `constants` need one.
pub fn holding(number: Number, constants: [i64; 2]) -> Number {
    if constants.iter().all(|&constant| i32::try_from(constant).is_ok()) { number } else { number.max(Number::Long) }
}

/// `formula` with the vectors `alpha` and `beta` of `number`, an integer type that holds them.
pub fn with_constants(formula: Formula, number: Number, [alpha, beta]: [i64; 2]) -> Formula {
    let lane = number.name();
    formula
        .whole("whole_alpha", alpha)
        .whole("whole_beta", beta)
        .then(&format!("const {lane}v alpha = ({lane})whole_alpha, beta = ({lane})whole_beta;"))
}

/// `source` for one type of arithmetic: `add_#` becomes `add_int`, say.
pub fn for_number(source: &str, number: Number) -> String {
    source.replace('#', number.name())
}
