//! A validated problem of any operation.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    Arg, Buffer, Fields, HostTensors, Operand, Operation, Parameters, Place, PlanBuilder, Recipe, Reference, Settings,
    Signature, View,
};
use crate::device_info::DeviceInfo;
use crate::dtype::DType;
use crate::error::{Result, ensure, invalid, unsupported};
use crate::shape::Layout;

/// Keeps sums and small multiples of any field far from overflow.
const MAX_WHOLE_NUMBER: u64 = 1 << 40;

/// One operation with its shapes and options. `ops::problem` and `ops::parse` make one.
#[derive(Clone)]
pub struct Problem {
    /// Any text; not part of the problem's identity.
    pub name: Option<String>,
    op: &'static str,
    fields: Arc<Map<String, Value>>,
    settings: Arc<Settings>,
    signature: Arc<Signature>,
    operation: Arc<dyn AnyOperation>,
}

impl Problem {
    pub(crate) fn new<F: Fields>(mut fields: F, mut settings: Settings) -> Result<Self> {
        let op = F::OP;
        let dtypes: Vec<_> = F::DTYPES.iter().map(|dtype| dtype.name()).collect();
        ensure!(F::DTYPES.contains(&settings.dtype), "dtype of {op} must be one of {dtypes:?}, not {}", settings.dtype);
        ensure!(F::HAS_BACKWARD || !settings.is_backward(), "pass: {op} has no backward pass");
        if let Some(algorithm) = &settings.algorithm {
            let known = F::ALGORITHMS;
            ensure!(known.contains(&algorithm.as_str()), "algorithm `{algorithm}` is not one of {op}'s: {known:?}");
        }
        if !F::USES_LAYOUT {
            settings.layout = Layout::default();
        }
        // A seed is the one whole number that is not a size.
        for (name, value) in object(&fields).iter().filter(|(name, _)| *name != "seed") {
            ensure!(!is_too_large(value), "too large: {name} is {value}");
        }
        let operation = fields.validate(&settings)?;
        let signature = operation.signature(&settings)?.resolve(&mut settings)?;
        Ok(Self {
            name: None,
            op,
            fields: Arc::new(object(&fields)),
            settings: Arc::new(settings),
            signature: Arc::new(signature),
            operation: Arc::new(operation),
        })
    }

    /// The same problem, planned by `operation` instead.
    pub(crate) fn planned_by(self, operation: impl Operation) -> Self {
        Self { operation: Arc::new(operation), ..self }
    }

    pub fn op(&self) -> &'static str {
        self.op
    }

    /// The operation's own fields, in canonical form.
    pub fn fields(&self) -> &Map<String, Value> {
        &self.fields
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn dtype(&self) -> DType {
        self.settings.dtype
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn operand(&self, name: &str) -> Option<&Operand> {
        self.signature.position(name).map(|index| &self.signature.operands[index])
    }

    /// The operand `name` as this problem's plan sees it.
    pub fn view(&self, name: &str) -> Result<View> {
        let index = self.signature.position(name).ok_or_else(|| invalid!("missing operand {name}"))?;
        Ok(View { buffer: Buffer::at(Place::Operand(index)), spec: self.signature.operands[index].spec.clone() })
    }

    /// The run-time scalar `name`, as a kernel argument.
    pub fn scalar(&self, name: &str) -> Result<Arg> {
        let index = self.signature.scalars.iter().position(|(known, _)| *known == name);
        let index = index.ok_or_else(|| invalid!("missing scalar {name}"))?;
        Ok(Arg::Scalar { index, wide: self.dtype() == DType::F64 })
    }

    /// The form in problem files.
    pub fn to_json(&self) -> Value {
        let mut json = (*self.fields).clone();
        json.extend(object(&*self.settings));
        json.insert("op".into(), self.op.into());
        json.extend(self.name.clone().map(|name| ("name".into(), name.into())));
        json.into()
    }

    /// The form that is equal for all problems that share a plan: no name, and every scalar 1.
    pub fn identity(&self) -> Value {
        let mut json = Self { name: None, ..self.clone() }.to_json();
        for (name, _) in &self.signature.scalars {
            if let Some(value) = json.get_mut(name) {
                *value = 1.into();
            }
        }
        json
    }

    pub fn flops(&self) -> f64 {
        self.operation.flops(self)
    }

    pub fn default_parameters(&self, device: &DeviceInfo) -> Parameters {
        self.operation.default(self, device)
    }

    pub fn space(&self, device: &DeviceInfo) -> Vec<Parameters> {
        self.operation.space(self, device)
    }

    pub fn reference<'a>(&'a self, inputs: &'a HostTensors) -> Reference<'a> {
        self.operation.reference(self, inputs)
    }

    /// The largest error that `recipe` may make in an output of `dtype`, as a share of its largest magnitude.
    pub fn tolerance(&self, recipe: &Recipe, dtype: DType) -> f64 {
        let coarsest = if dtype.is_float() && dtype.size() > self.dtype().size() { self.dtype() } else { dtype };
        let plain = match coarsest {
            DType::F64 => 1e-12,
            DType::F32 => self.operation.tolerance(),
            DType::F16 => 2e-3,
            DType::BF16 => 1.6e-2,
            _ => return 0.0,
        };
        plain.max(recipe.allowed_error)
    }

    pub(crate) fn f32_tolerance(&self) -> f64 {
        self.operation.tolerance()
    }

    pub(super) fn add_launches(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        self.operation.plan(plan, parameters)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_json().fmt(formatter)
    }
}

impl std::fmt::Debug for Problem {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{self}")
    }
}

fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

fn object(value: &impl Serialize) -> Map<String, Value> {
    match json(value) {
        Value::Object(map) => map,
        _ => Map::new(),
    }
}

fn is_too_large(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_too_large),
        _ => value.as_u64().or(value.as_i64().map(i64::unsigned_abs)).is_some_and(|number| number > MAX_WHOLE_NUMBER),
    }
}

/// [`Operation`] with its parameters in serde form.
trait AnyOperation: Send + Sync {
    fn flops(&self, problem: &Problem) -> f64;
    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters;
    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters>;
    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()>;
    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a>;
    fn tolerance(&self) -> f64;
}

impl<O: Operation> AnyOperation for O {
    fn flops(&self, problem: &Problem) -> f64 {
        Operation::flops(self, problem)
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        json(&Operation::default(self, problem, device))
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        let mut seen = std::collections::HashSet::new();
        Operation::space(self, problem, device).iter().map(json).filter(|json| seen.insert(json.clone())).collect()
    }

    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()> {
        if let Some(number) = oversized_parameter(parameters) {
            return Err(unsupported!("parameter value {number} is out of range"));
        }
        let parameters =
            serde::Deserialize::deserialize(parameters).map_err(|error| invalid!("parameters: {error}"))?;
        Operation::plan(self, plan, &parameters)
    }

    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
        Operation::reference(self, problem, inputs)
    }

    fn tolerance(&self) -> f64 {
        Operation::tolerance(self)
    }
}

/// Profiles are untrusted: bounding their numbers here lets operations multiply two of them without overflow.
fn oversized_parameter(value: &Value) -> Option<u64> {
    match value {
        Value::Array(items) => items.iter().find_map(oversized_parameter),
        Value::Object(fields) => fields.values().find_map(oversized_parameter),
        _ => value.as_u64().filter(|&number| number > 1 << 28),
    }
}
