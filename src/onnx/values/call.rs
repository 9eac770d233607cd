//! Values that one of the library's operations computes. The library checks each call, and gives its results' shapes.

use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::{Op, Value};
use crate::Result;
use crate::by_name::Problem;

/// How a problem's fields mention an operand.
#[derive(Clone, Copy, Debug)]
enum Mention {
    Shape,
    Flag,
    Nothing,
}

/// A call without its operands' values.
#[derive(Clone, Debug)]
pub struct Header {
    pub op: &'static str,
    pub fields: Map<String, Json>,
    operands: Vec<(&'static str, Mention)>,
    pub results: &'static [&'static str],
}

impl Header {
    pub fn operands(&self) -> impl Iterator<Item = &'static str> {
        self.operands.iter().map(|&(name, _)| name)
    }

    /// The problem for dense operands. Unless a field says otherwise, its dtype is that of the first.
    pub fn problem(&self, inputs: &[Value]) -> Result<Problem> {
        let mut fields = self.fields.clone();
        fields.insert("op".into(), self.op.into());
        fields.entry("dtype").or_insert(json!(inputs.first().map(|input| input.dtype)));
        for (&(name, mention), input) in self.operands.iter().zip(inputs) {
            match mention {
                Mention::Shape => fields.insert(name.into(), json!(input.shape)),
                Mention::Flag => fields.insert(name.into(), true.into()),
                Mention::Nothing => None,
            };
            fields.entry("dtypes").or_insert(json!({}))[name] = json!(input.dtype);
        }
        let reason = |error: crate::Error| error.to_string().replacen("the problem, line 1", self.op, 1);
        Problem::from_json(&Json::Object(fields).to_string()).map_err(|error| crate::Error::Invalid(reason(error)))
    }
}

#[must_use]
pub struct Call {
    pub header: Header,
    pub inputs: Vec<Value>,
}

impl Call {
    pub fn new(op: &'static str) -> Self {
        Self { header: Header { op, fields: Map::new(), operands: Vec::new(), results: &["y"] }, inputs: Vec::new() }
    }

    /// A call whose first operand is `x`.
    pub fn on(op: &'static str, x: &Value) -> Self {
        Self::new(op).shaped("x", x)
    }

    /// The call that computes `value`, if its operation is one of `ops`.
    pub fn of(value: &Value, ops: &[&str]) -> Option<Self> {
        let Op::Call(header) = &value.op else { return None };
        ops.contains(&header.op).then(|| Self { header: header.clone(), inputs: value.inputs.clone() })
    }

    pub fn field(mut self, name: &str, value: impl Serialize) -> Self {
        self.header.fields.insert(name.into(), json!(value));
        self
    }

    /// Gives an operand whose shape is the field of its name.
    pub fn shaped(self, name: &'static str, value: &Value) -> Self {
        self.give(name, Mention::Shape, value)
    }

    /// Gives an optional operand, for which the field of its name is true.
    pub fn flagged(self, name: &'static str, value: &Value) -> Self {
        self.give(name, Mention::Flag, value)
    }

    /// Gives an operand that has no field.
    pub fn operand(self, name: &'static str, value: &Value) -> Self {
        self.give(name, Mention::Nothing, value)
    }

    fn give(mut self, name: &'static str, mention: Mention, value: &Value) -> Self {
        match self.header.operands.iter().position(|&(given, _)| given == name) {
            Some(index) => self.inputs[index] = value.clone(),
            None => {
                self.header.operands.push((name, mention));
                self.inputs.push(value.clone());
            }
        }
        self
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.header.operands().zip(&self.inputs).find(|&(given, _)| given == name).map(|(_, value)| value)
    }

    /// The first result, which is `y` unless the call came from [`Call::results`].
    pub fn result(self) -> Result<Value> {
        let problem = self.header.problem(&self.inputs)?;
        let spec = problem.spec(self.header.results[0])?;
        Value::new(Op::Call(self.header), self.inputs, spec.dtype(), spec.shape().into())
    }

    /// The results of these names, which must be all that the operation writes.
    pub fn results(mut self, names: &'static [&'static str]) -> Result<Vec<Value>> {
        self.header.results = names;
        let problem = self.header.problem(&self.inputs)?;
        let mut results = vec![self.result()?];
        for (number, name) in names.iter().enumerate().skip(1) {
            let spec = problem.spec(name)?;
            results.push(Value::new(Op::Further(number), vec![results[0].clone()], spec.dtype(), spec.shape().into())?);
        }
        Ok(results)
    }
}
