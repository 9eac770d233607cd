//! Problems and their plans, for those who allocate their own results.

use clprim::by_name::{self, Args, Role};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::json;

use crate::device::{Device, from_json};
use crate::errors::{InvalidError, OrRaise};
use crate::keywords::Number;
use crate::spec::Spec;
use crate::tensor::Tensor;
use crate::waiting::detached;

/// Every operation, with its operands, scalars and dtypes.
#[pyfunction]
pub fn operations(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let operand = |operand: by_name::Operand| {
        let role = match operand.role {
            Role::Input => "input",
            Role::Output => "output",
            Role::Updated => "updated",
            _ => "kept",
        };
        json!({
            "name": operand.name,
            "role": role,
            "is_optional": operand.is_optional,
            "is_numbered": operand.is_numbered,
            "has_gradient": operand.has_gradient,
        })
    };
    let operation = |operation: by_name::Operation| {
        json!({
            "name": operation.name(),
            "dtypes": operation.dtypes(),
            "algorithms": operation.algorithms(),
            "has_backward": operation.has_backward(),
            "operands": operation.operands().map(operand).collect::<Vec<_>>(),
            "scalars": operation.scalars().map(|scalar| scalar.name).collect::<Vec<_>>(),
        })
    };
    from_json(py, &by_name::operations().map(operation).collect::<serde_json::Value>().to_string())
}

/// One operation with its shapes and options, validated. It needs no device.
#[pyclass(frozen, eq, hash, module = "clprim")]
#[derive(PartialEq, Hash)]
pub struct Problem(pub by_name::Problem);

fn specs<'a, 'py>(
    py: Python<'py>,
    operands: impl Iterator<Item = (&'a str, &'a clprim::TensorSpec)>,
) -> PyResult<Bound<'py, PyDict>> {
    let specs = PyDict::new(py);
    for (name, spec) in operands {
        specs.set_item(name, Spec(spec.clone()))?;
    }
    Ok(specs)
}

#[pymethods]
impl Problem {
    /// From the JSON of docs/problems.md, or a dictionary that holds the same.
    #[new]
    fn new(problem: &Bound<'_, PyAny>) -> PyResult<Self> {
        let text = problem.extract().or_else(|_| {
            problem.py().import("clprim._calls")?.call_method1("to_json", (problem,))?.extract::<String>()
        })?;
        by_name::Problem::from_json(&text).or_raise().map(Self)
    }

    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        specs(py, self.0.inputs())
    }

    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        specs(py, self.0.outputs())
    }

    #[getter]
    fn kept<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        specs(py, self.0.kept())
    }

    #[getter]
    fn scalars(&self) -> Vec<&'static str> {
        self.0.scalars().map(|scalar| scalar.name).collect()
    }

    fn forward(&self) -> PyResult<Self> {
        self.0.forward().or_raise().map(Self)
    }

    fn plan(&self, py: Python<'_>, device: &Device) -> PyResult<Plan> {
        let plan = detached(py, || self.0.plan(&device.inner))?;
        Ok(Plan { plan, problem: self.0.clone() })
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// A problem compiled for one device.
#[pyclass(frozen, module = "clprim")]
pub struct Plan {
    pub plan: clprim::Plan<by_name::Problem>,
    problem: by_name::Problem,
}

/// A snapshot of constant weights, in the form that one plan reads fastest.
#[pyclass(frozen, module = "clprim")]
pub struct PackedWeights(clprim::PackedWeights);

#[pymethods]
impl Plan {
    /// Enqueues the operation on tensors and scalars by name.
    #[pyo3(signature = (packed=None, /, **operands))]
    fn run(
        &self,
        py: Python<'_>,
        packed: Option<&PackedWeights>,
        operands: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<()> {
        let named = |(name, value): (Bound<'_, PyAny>, _)| Ok((name.extract::<String>()?, value));
        let operands = operands.into_iter().flatten().map(named).collect::<PyResult<Vec<_>>>()?;
        let mut args = packed.iter().fold(Args::new(), |args, packed| args.packed(&packed.0));
        for (name, value) in &operands {
            let scalar = self.problem.scalars().find(|scalar| scalar.name == name);
            args = if let Some(number) = Number::of(value)? {
                let is_integer = scalar.is_some_and(|scalar| scalar.is_integer);
                number.check(name, is_integer)?;
                number.bind(args, name, is_integer)
            } else {
                let refuse = |_| InvalidError::new_err(format!("{name} must be a clprim.Tensor or a number"));
                let tensor = &value.cast::<Tensor>().map_err(refuse)?.get().inner;
                if scalar.is_some() { args.scalar_from(name, tensor) } else { args.tensor(name, tensor) }
            };
        }
        detached(py, || self.plan.run(args))
    }

    fn pack(&self, py: Python<'_>, weights: &Tensor) -> PyResult<PackedWeights> {
        detached(py, || self.plan.pack(&weights.inner)).map(PackedWeights)
    }

    /// The algorithm, its parameters and where they came from, and the scratch.
    #[getter]
    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_json(py, &self.plan.to_json())
    }

    fn __repr__(&self) -> String {
        self.plan.to_string()
    }
}
