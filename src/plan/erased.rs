//! [`Fields`] and [`Operation`] as trait objects, so that one [`Problem`] type serves every operation.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{Fields, HostTensors, Operation, Parameters, PlanBuilder, Problem, Reference, Settings, Signature};
use crate::device_info::DeviceInfo;
use crate::error::{Result, invalid, unsupported};

pub(super) trait AnyFields: Send + Sync {
    fn to_json(&self) -> Map<String, Value>;
    /// The fields in canonical form, and their operation.
    fn validated(&self, settings: &Settings) -> Result<(Arc<dyn AnyFields>, Arc<dyn AnyOperation>)>;
    fn ragged(&self) -> Box<dyn AnyFields>;
}

impl<F: Fields> AnyFields for F {
    fn to_json(&self) -> Map<String, Value> {
        object(self)
    }

    fn validated(&self, settings: &Settings) -> Result<(Arc<dyn AnyFields>, Arc<dyn AnyOperation>)> {
        let mut fields = self.clone();
        let operation = fields.validate(settings)?;
        Ok((Arc::new(fields), Arc::new(operation)))
    }

    fn ragged(&self) -> Box<dyn AnyFields> {
        Box::new(Fields::ragged(self))
    }
}

/// [`Operation`] with its parameters in serde form.
pub(super) trait AnyOperation: Send + Sync {
    fn signature(&self, settings: &Settings) -> Result<Signature>;
    fn flops(&self, problem: &Problem) -> f64;
    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters;
    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters>;
    fn plan(&self, plan: &mut PlanBuilder<'_>, parameters: &Parameters) -> Result<()>;
    fn reference<'a>(&'a self, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a>;
    fn tolerance(&self) -> f64;
}

impl<O: Operation> AnyOperation for O {
    fn signature(&self, settings: &Settings) -> Result<Signature> {
        Operation::signature(self, settings)
    }

    fn flops(&self, problem: &Problem) -> f64 {
        Operation::flops(self, problem)
    }

    fn default(&self, problem: &Problem, device: &DeviceInfo) -> Parameters {
        json(&Operation::default(self, problem, device))
    }

    fn space(&self, problem: &Problem, device: &DeviceInfo) -> Vec<Parameters> {
        Operation::space(self, problem, device).iter().map(json).collect()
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

fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

pub(super) fn object(value: &impl Serialize) -> Map<String, Value> {
    match json(value) {
        Value::Object(map) => map,
        _ => Map::new(),
    }
}
