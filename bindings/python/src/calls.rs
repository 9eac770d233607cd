//! Runs operations from keyword arguments.
//!
//! The first call of a kind asks a Python function for its problem. A later one only finds its plan by a key, allocates
//! the results and enqueues: it runs no Python and touches no JSON.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use clprim::by_name::{Args, Problem};
use clprim::{Plan, Tensor, TensorSpec};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use smallvec::SmallVec;

use crate::errors::{InvalidError, OrRaise};
use crate::keywords::{Described, Frontend, Keywords, Number};
use crate::spec::Spec;
use crate::waiting::{detached, lock};

/// The cache starts afresh beyond either limit. Planning again compiles nothing.
const MOST_CALLS: usize = 8192;
const MOST_TABLE_BYTES: usize = 256 << 20;

/// `clprim._calls.Call`, which explains the fields.
#[derive(FromPyObject)]
struct Description<'py> {
    problem: Bound<'py, crate::problem::Problem>,
    names: HashMap<String, String>,
    results: Vec<(String, Source<'py>)>,
    gives: String,
}

#[derive(FromPyObject)]
enum Source<'py> {
    Given(String),
    New(Bound<'py, Spec>),
}

enum NumberUse {
    Scalar {
        name: String,
        is_integer: bool,
    },
    /// An option, so the plan serves this value alone.
    Fixed(Number),
}

enum Gives {
    One,
    Tuple,
    Dict,
}

struct Planned {
    plan: Plan<Problem>,
    /// For each tensor, its name, and whether it holds a scalar.
    tensors: Vec<(String, bool)>,
    numbers: Vec<NumberUse>,
    new: Vec<(String, TensorSpec)>,
    /// Each result's name, and its keyword unless it is new.
    results: Vec<(String, Option<String>)>,
    gives: Gives,
}

#[derive(Default)]
struct Cache {
    calls: foldhash::HashMap<Box<[u8]>, Vec<Arc<Planned>>>,
    count: usize,
    table_bytes: usize,
}

/// The planned calls of one device.
#[derive(Default)]
pub struct Calls(Mutex<Cache>);

impl Calls {
    /// `describe` takes the keywords, with specs for tensors. `read` holds the key of whatever else it depends on.
    pub fn run<'py>(
        &self,
        frontend: &impl Frontend,
        read: &mut Keywords,
        keywords: &Bound<'py, PyDict>,
        describe: impl FnOnce(&Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Py<PyAny>> {
        let py = keywords.py();
        read.read(frontend, keywords, None)?;
        let planned = match self.find(read) {
            Some(planned) => planned,
            None => {
                let mut described = Described::new(py);
                Keywords::default().read(frontend, keywords, Some(&mut described))?;
                let description = describe(&described.keywords)?.extract()?;
                self.keep(read, Planned::new(py, frontend.device(), description, &described, read)?)
            }
        };
        let new = detached(py, || planned.enqueue(read))?;
        planned.give(frontend, keywords, new)
    }

    fn find(&self, read: &Keywords) -> Option<Arc<Planned>> {
        lock(&self.0).calls.get(&read.key.0[..])?.iter().find(|planned| planned.serves(&read.numbers)).cloned()
    }

    fn keep(&self, read: &Keywords, planned: Planned) -> Arc<Planned> {
        let (planned, mut cache) = (Arc::new(planned), lock(&self.0));
        if cache.count >= MOST_CALLS || cache.table_bytes > MOST_TABLE_BYTES {
            *cache = Cache::default();
        }
        cache.count += 1;
        cache.table_bytes += planned.plan.table_bytes();
        cache.calls.entry(read.key.0[..].into()).or_default().push(planned.clone());
        planned
    }

    pub fn clear(&self) {
        *lock(&self.0) = Cache::default();
    }
}

impl Planned {
    fn new(
        py: Python<'_>,
        device: &clprim::Device,
        Description { problem, names, results: sources, gives }: Description<'_>,
        described: &Described<'_>,
        read: &Keywords,
    ) -> PyResult<Self> {
        let problem = &problem.get().0;
        let name_of = |keyword: &String| names.get(keyword).unwrap_or(keyword).clone();
        let scalar_of = |keyword| problem.scalars().find(|scalar| scalar.name == name_of(keyword));
        let mut numbers = Vec::new();
        for (keyword, &number) in described.numbers.iter().zip(&read.numbers) {
            numbers.push(match scalar_of(keyword) {
                Some(scalar) => {
                    number.check(keyword, scalar.is_integer)?;
                    NumberUse::Scalar { name: scalar.name.into(), is_integer: scalar.is_integer }
                }
                None => NumberUse::Fixed(number),
            });
        }
        let tensors: Vec<_> = described.tensors.iter().map(|word| (name_of(word), scalar_of(word).is_some())).collect();
        let (mut new, mut results) = (Vec::new(), Vec::new());
        for (name, source) in sources {
            match source {
                Source::Given(keyword) => results.push((name, Some(keyword))),
                Source::New(spec) => {
                    new.push((name.clone(), spec.get().0.clone()));
                    results.push((name, None));
                }
            }
        }
        let given = tensors.iter().zip(&read.tensors).filter(|((_, is_scalar), _)| !is_scalar);
        let given = given.map(|((name, _), tensor)| (name.as_str(), tensor.spec()));
        let specs: Vec<_> = given.chain(new.iter().map(|(name, spec)| (name.as_str(), spec))).collect();
        let problem = problem.with_specs(&specs).or_raise()?;
        let plan = detached(py, || problem.plan(device))?;
        let gives = match gives.as_str() {
            "one" if results.len() == 1 => Gives::One,
            "tuple" => Gives::Tuple,
            "dict" => Gives::Dict,
            _ => return Err(InvalidError::new_err(format!("{} results cannot be given as {gives}", results.len()))),
        };
        Ok(Self { plan, tensors, numbers, new, results, gives })
    }

    fn serves(&self, numbers: &[Number]) -> bool {
        self.numbers.iter().zip(numbers).all(|pair| !matches!(pair, (NumberUse::Fixed(ours), given) if ours != given))
    }

    fn enqueue(&self, read: &Keywords) -> clprim::Result<SmallVec<[Tensor; 2]>> {
        let mut new = SmallVec::new();
        for (_, spec) in &self.new {
            new.push(Tensor::empty(self.plan.device(), spec)?);
        }
        let mut args = Args::new();
        for ((name, is_scalar), tensor) in self.tensors.iter().zip(&read.tensors) {
            args = if *is_scalar { args.scalar_from(name, tensor) } else { args.tensor(name, tensor) };
        }
        for ((name, _), tensor) in self.new.iter().zip(&new) {
            args = args.tensor(name, tensor);
        }
        for (used, number) in self.numbers.iter().zip(&read.numbers) {
            if let NumberUse::Scalar { name, is_integer } = used {
                args = number.bind(args, name, *is_integer);
            }
        }
        self.plan.run(args)?;
        Ok(new)
    }

    fn give(
        &self,
        frontend: &impl Frontend,
        keywords: &Bound<'_, PyDict>,
        new: SmallVec<[Tensor; 2]>,
    ) -> PyResult<Py<PyAny>> {
        let (py, mut new) = (keywords.py(), new.into_iter());
        let mut next = |(_, keyword): &(String, Option<String>)| match keyword {
            Some(keyword) => keywords.as_any().get_item(keyword).map(Bound::unbind),
            None => new.next().map_or_else(|| Ok(py.None()), |tensor| frontend.wrap(py, tensor)),
        };
        match self.gives {
            Gives::One => next(&self.results[0]),
            Gives::Tuple => Ok(PyTuple::new(py, self.results.iter().map(next).collect::<PyResult<Vec<_>>>()?)?.into()),
            Gives::Dict => {
                let results = PyDict::new(py);
                self.results.iter().try_for_each(|result| results.set_item(&result.0, next(result)?))?;
                Ok(results.into())
            }
        }
    }
}
