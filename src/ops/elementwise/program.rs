//! An expression as a list of typed steps, which can be written as OpenCL C or run on the host.

use half::{bf16, f16};

use super::host;
use super::primitives::{self, ON_INTEGERS, ON_REALS, ONE_POWER, Primitive, TESTS};
use crate::dtype::DType;
use crate::engines::map::Number;
use crate::error::{Result, ensure, invalid};

/// The type of a value. Arithmetic takes the last of its arguments' in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An `int` that is 0 or 1.
    Bool,
    Int,
    Long,
    Real,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Whole(i64),
    Real(f64),
}

/// What a step reads from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Given {
    Input(usize),
    Scalar(usize),
    Integer(usize),
    /// The element's index along this axis.
    Index(usize),
}

enum Action {
    Constant(Value),
    Read(Given),
    /// To the step's own kind.
    Convert,
    /// Through a dtype that is narrower than the step's kind.
    Narrow(DType),
    Choose,
    OnReals(&'static Primitive<f64>),
    OnIntegers(&'static Primitive<i64>),
}

struct Step {
    action: Action,
    /// The numbers of earlier steps.
    arguments: Vec<usize>,
    kind: Kind,
    /// Whether it differs between elements.
    varies: bool,
}

pub struct Program {
    steps: Vec<Step>,
    /// Whether integers stay integers. If not, all arithmetic is on reals.
    pub is_typed: bool,
    /// The type of a real: f32 or f64.
    pub real: DType,
}

impl Kind {
    pub fn of(dtype: DType) -> Self {
        match Number::of(dtype) {
            _ if dtype == DType::Bool => Self::Bool,
            Number::Int => Self::Int,
            Number::Long => Self::Long,
            Number::Real => Self::Real,
        }
    }

    pub fn number(self) -> Number {
        match self {
            Self::Bool | Self::Int => Number::Int,
            Self::Long => Number::Long,
            Self::Real => Number::Real,
        }
    }

    /// The dtype that holds it, given the one for reals.
    fn dtype(self, real: DType) -> DType {
        [DType::Bool, DType::I32, DType::I64, real][self as usize]
    }
}

impl Value {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    fn whole(self) -> i64 {
        match self {
            Self::Whole(whole) => whole,
            Self::Real(real) => real as i64,
        }
    }

    /// As [`Number::narrowed`] converts it, short of a float's rounding.
    pub fn stored(self, dtype: DType) -> Self {
        match self {
            _ if dtype.is_float() => Self::Real(self.real()),
            Self::Whole(whole) => Self::Whole(dtype.wrap(whole)),
            Self::Real(real) => Self::Whole(host::stored(dtype, real) as i64),
        }
    }
}

impl Program {
    pub fn new(is_typed: bool, real: DType) -> Self {
        Self { steps: Vec::new(), is_typed, real }
    }

    pub fn kind(&self, step: usize) -> Kind {
        self.steps[step].kind
    }

    /// The dtype that suits the value of `step`, where `float` is the one for reals.
    pub fn dtype(&self, step: usize, float: DType) -> DType {
        match self.steps[step].action {
            _ if !self.is_typed => float,
            Action::Narrow(dtype) => dtype,
            _ => self.kind(step).dtype(float),
        }
    }

    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.steps.iter().filter(|step| step.kind != Kind::Bool).map(|step| step.kind.number())
    }

    pub fn reads(&self, wanted: Given) -> bool {
        self.steps.iter().any(|step| matches!(step.action, Action::Read(given) if given == wanted))
    }

    fn push(&mut self, action: Action, arguments: Vec<usize>, kind: Kind) -> usize {
        let varies = matches!(action, Action::Read(Given::Input(_) | Given::Index(_)))
            || arguments.iter().any(|&step| self.steps[step].varies);
        self.steps.push(Step { action, arguments, kind, varies });
        self.steps.len() - 1
    }

    pub fn constant(&mut self, value: Value) -> usize {
        let kind = match value {
            Value::Whole(whole) if i32::try_from(whole).is_ok() => Kind::Int,
            Value::Whole(_) => Kind::Long,
            Value::Real(_) => Kind::Real,
        };
        self.push(Action::Constant(value), Vec::new(), kind)
    }

    pub fn read(&mut self, given: Given, kind: Kind) -> usize {
        let step = self.push(Action::Read(given), Vec::new(), kind);
        if self.is_typed { step } else { self.convert(step, Kind::Real) }
    }

    pub fn convert(&mut self, step: usize, kind: Kind) -> usize {
        if self.kind(step) == kind { step } else { self.push(Action::Convert, vec![step], kind) }
    }

    pub fn cast(&mut self, step: usize, dtype: DType) -> usize {
        match dtype {
            DType::U8 | DType::I8 | DType::F16 | DType::BF16 | DType::F32 => {
                self.push(Action::Narrow(dtype), vec![step], Kind::of(dtype))
            }
            _ => self.push(Action::Convert, vec![step], Kind::of(dtype)),
        }
    }

    pub fn choose(&mut self, condition: usize, first: usize, second: usize) -> usize {
        let kind = self.kind(first).max(self.kind(second));
        let arguments = [(condition, Kind::Bool), (first, kind), (second, kind)];
        let arguments = arguments.map(|(step, kind)| self.convert(step, kind));
        self.push(Action::Choose, arguments.into(), kind)
    }

    /// The operator or function `name` of `arguments`.
    pub fn apply(&mut self, name: &str, arguments: &[usize]) -> Result<usize> {
        let widest = arguments.iter().map(|&step| self.kind(step)).max().unwrap_or(Kind::Real);
        let (name, is_logic) = match name {
            "&&" | "||" => (&name[1..], true),
            "&" | "|" | "^" => (name, widest == Kind::Bool),
            "~" if widest == Kind::Bool => ("!", true),
            _ => (name, name == "!"),
        };
        let (on_reals, on_integers) = (primitives::find(ON_REALS, name), primitives::find(ON_INTEGERS, name));
        let is_whole = is_logic || widest != Kind::Real && (self.is_typed || on_reals.is_none());
        let (action, count, kind) = match (on_reals, on_integers) {
            (_, Some(primitive)) if is_logic => (Action::OnIntegers(primitive), primitive.1, Kind::Bool),
            (_, Some(primitive)) if is_whole => (Action::OnIntegers(primitive), primitive.1, widest.max(Kind::Int)),
            (Some(primitive), _) => {
                let is_one_power = name == "pow" && arguments.last().is_some_and(|&step| !self.steps[step].varies);
                (
                    Action::OnReals(if is_one_power && self.is_typed { &ONE_POWER } else { primitive }),
                    primitive.1,
                    Kind::Real,
                )
            }
            (None, Some(_)) => {
                let hint = if self.is_typed { "" } else { "; only a typed expression keeps them" };
                return Err(invalid!("`{name}` takes integers or bools{hint}"));
            }
            (None, None) => {
                let known = ON_REALS.iter().map(|known| known.0).filter(|known| known.starts_with(char::is_alphabetic));
                return Err(invalid!("unknown function `{name}`; choose from {:?}", Vec::from_iter(known)));
            }
        };
        ensure!(arguments.len() == count, "{name} takes {count} arguments, not {}", arguments.len());
        let arguments = arguments.iter().map(|&step| self.convert(step, kind)).collect();
        Ok(self.push(action, arguments, if TESTS.contains(&name) { Kind::Bool } else { kind }))
    }

    /// The OpenCL C variable that holds the value of `step`.
    pub fn variable(step: usize) -> String {
        format!("value{step}")
    }

    /// Statements that declare every step's variable. `read` gives OpenCL C, of any type, for what comes from outside.
    pub fn source(&self, read: impl Fn(Given) -> String) -> String {
        let statement = |(index, Step { action, arguments, kind, .. }): (usize, &Step)| {
            let names: Vec<_> = arguments.iter().map(|&step| Self::variable(step)).collect();
            let (lane, from) =
                (kind.number().name(), arguments.first().map_or(*kind, |&step| self.kind(step)).number());
            let narrowed = |dtype| format!("TO({lane}, {})", from.narrowed(&names[0], dtype));
            let value = match *action {
                Action::Constant(value) => format!("({lane}v)({})", literal(value)),
                Action::Read(given @ (Given::Scalar(_) | Given::Integer(_))) => {
                    format!("({lane}v)(({lane}){})", read(given))
                }
                Action::Read(given) => format!("TO({lane}, {})", read(given)),
                Action::Convert => narrowed(kind.dtype(self.real)),
                Action::Narrow(dtype) if dtype.is_float() => format!("rounded_to_{dtype}(TO(real, {}))", names[0]),
                Action::Narrow(dtype) => narrowed(dtype),
                Action::Choose => {
                    let mask = if *kind == Kind::Real { "mask_lane" } else { lane };
                    format!("TO({mask}, {}) != 0 ? {} : {}", names[0], names[1], names[2])
                }
                Action::OnReals(primitive) => primitives::source(primitive, from.name(), &names),
                Action::OnIntegers(primitive) => primitives::source(primitive, from.name(), &names),
            };
            format!("const {lane}v {} = {value};\n", Self::variable(index))
        };
        self.steps.iter().enumerate().map(statement).collect()
    }

    /// Every step's value.
    pub fn values(&self, read: impl Fn(Given) -> f64) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::with_capacity(self.steps.len());
        for Step { action, arguments, kind, .. } in &self.steps {
            let given = || arguments.iter().map(|&step| values[step]);
            let first = || values[arguments[0]];
            let value = match *action {
                Action::Constant(value) => value,
                Action::Read(given) => Value::Real(read(given)),
                Action::Convert => first(),
                Action::Narrow(DType::F16) => Value::Real(f16::from_f32(first().real() as f32).into()),
                Action::Narrow(DType::BF16) => Value::Real(bf16::from_f32(first().real() as f32).into()),
                Action::Narrow(DType::F32) => Value::Real((first().real() as f32).into()),
                Action::Narrow(dtype) => first().stored(dtype),
                Action::Choose => values[arguments[if first().whole() != 0 { 1 } else { 2 }]],
                Action::OnReals(primitive) => Value::Real(primitive.3(&Vec::from_iter(given().map(Value::real)))),
                Action::OnIntegers(primitive) => Value::Whole(primitive.3(&Vec::from_iter(given().map(Value::whole)))),
            };
            values.push(value.stored(kind.dtype(self.real)));
        }
        values
    }
}

fn literal(value: Value) -> String {
    match value {
        Value::Whole(i64::MIN) => "LONG_MIN".into(),
        Value::Whole(whole) => whole.to_string(),
        Value::Real(real) if real.is_nan() => "NAN".into(),
        Value::Real(real) if real.is_infinite() => "INFINITY".into(),
        Value::Real(real) => format!("LITERAL({real:e})"),
    }
}
