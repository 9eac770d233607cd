//! Sorts a call's keyword arguments into tensors, numbers and a key for all the rest.

use std::hash::{Hash, Hasher};

use clprim::by_name::Args;
use clprim::{Tensor, TensorSpec};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use crate::errors::InvalidError;
use crate::spec::Spec;

/// Options nest this deep at most, which ends a list that holds itself.
const DEEPEST: usize = 8;

/// A kind of Python tensor: the package's own, or PyTorch's.
pub trait Frontend {
    fn device(&self) -> &clprim::Device;
    fn recognise<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Seen<'py>>;
    fn wrap(&self, py: Python<'_>, tensor: Tensor) -> PyResult<Py<PyAny>>;
}

pub enum Seen<'py> {
    Tensor(Tensor),
    /// A tensor on the host that has no axes: its value as a Python number, and its dtype.
    Number(Bound<'py, PyAny>, Bound<'py, PyAny>),
    Other,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Bool(bool),
    Integer(i64),
    /// Above `i64::MAX`, as a seed may be.
    Bits(u64),
    Real(f64),
}

impl Number {
    /// A number of Python's or of NumPy's.
    pub fn of(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        static NUMPY_SCALAR: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        match Self::of_python(value)? {
            None if value.get_type().is_subclass(NUMPY_SCALAR.import(value.py(), "numpy", "generic")?)? => {
                Self::of_python(&value.call_method0("item")?)
            }
            number => Ok(number),
        }
    }

    fn of_python(value: &Bound<'_, PyAny>) -> PyResult<Option<Self>> {
        Ok(if let Ok(real) = value.cast::<PyFloat>() {
            Some(Self::Real(real.value()))
        } else if let Ok(truth) = value.cast::<PyBool>() {
            Some(Self::Bool(truth.is_true()))
        } else if value.is_instance_of::<PyInt>() {
            Some(value.extract().map(Self::Integer).or_else(|_| value.extract().map(Self::Bits))?)
        } else {
            None
        })
    }

    fn real(self) -> f64 {
        match self {
            Self::Bool(truth) => truth.into(),
            Self::Integer(integer) => integer as f64,
            Self::Bits(bits) => bits as f64,
            Self::Real(real) => real,
        }
    }

    fn bits(self) -> u64 {
        match self {
            Self::Bool(truth) => truth.into(),
            Self::Integer(integer) => integer as u64,
            Self::Bits(bits) => bits,
            Self::Real(real) => real.to_bits(),
        }
    }

    fn kind(self) -> u8 {
        match self {
            Self::Bool(_) => b'b',
            Self::Integer(_) | Self::Bits(_) => b'i',
            Self::Real(_) => b'r',
        }
    }

    /// Refuses a real number for an integer scalar.
    pub fn check(self, name: &str, is_integer: bool) -> PyResult<()> {
        match self {
            Self::Real(real) if is_integer => {
                Err(InvalidError::new_err(format!("{name} must be an integer, not {real:?}")))
            }
            _ => Ok(()),
        }
    }

    pub fn bind<'a>(self, args: Args<'a>, name: &'a str, is_integer: bool) -> Args<'a> {
        if is_integer { args.integer(name, self.bits()) } else { args.scalar(name, self.real()) }
    }
}

/// Everything about a call that a plan may depend on, but for the values of its numbers.
pub struct Key(pub Vec<u8>);

impl Default for Key {
    fn default() -> Self {
        Self(Vec::with_capacity(512))
    }
}

impl Hasher for Key {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

impl Key {
    pub fn option(&mut self, value: &Bound<'_, PyAny>, depth: usize) -> PyResult<()> {
        if depth > DEEPEST {
            return Err(InvalidError::new_err("an option is nested too deeply"));
        }
        if let Ok(text) = value.cast::<PyString>() {
            (b's', text.to_str()?).hash(self);
        } else if value.is_none() {
            b'n'.hash(self);
        } else if let Some(number) = Number::of(value)? {
            (number.kind(), number.bits()).hash(self);
        } else if is_list(value) {
            (b'[', value.len()?).hash(self);
            value.try_iter()?.try_for_each(|item| self.option(&item?, depth + 1))?;
        } else if let Ok(items) = value.cast::<PyDict>() {
            (b'{', items.len()).hash(self);
            for (name, item) in items {
                self.option(&name, depth + 1)?;
                self.option(&item, depth + 1)?;
            }
        } else {
            (b'?', value.repr()?.to_str()?).hash(self);
            // An array's `repr` rounds its values, and leaves most of a long one out.
            if let Some(to_bytes) = value.getattr_opt(intern!(value.py(), "tobytes"))? {
                to_bytes.call0()?.extract::<&[u8]>()?.hash(self);
            }
        }
        Ok(())
    }
}

pub fn is_list(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
}

/// A call's tensors and numbers, in the order of its keywords.
#[derive(Default)]
pub struct Keywords {
    pub key: Key,
    pub tensors: SmallVec<[Tensor; 4]>,
    pub numbers: SmallVec<[Number; 4]>,
}

/// What planning needs besides.
pub struct Described<'py> {
    /// The keywords, with a `Spec` in place of each tensor.
    pub keywords: Bound<'py, PyDict>,
    /// Each tensor's keyword. Those of a list have their number after it.
    pub tensors: Vec<String>,
    pub numbers: Vec<String>,
}

impl<'py> Described<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { keywords: PyDict::new(py), tensors: Vec::new(), numbers: Vec::new() }
    }
}

impl Keywords {
    pub fn read<'py>(
        &mut self,
        frontend: &impl Frontend,
        keywords: &Bound<'py, PyDict>,
        mut described: Option<&mut Described<'py>>,
    ) -> PyResult<()> {
        for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
            let (name, counts) = (name.cast::<PyString>()?.to_str()?, (self.tensors.len(), self.numbers.len()));
            name.hash(&mut self.key);
            self.read_one(frontend, &value)?;
            let Some(described) = described.as_mut() else { continue };
            let specs: Vec<_> = self.tensors[counts.0..].iter().map(|tensor| Spec(tensor.spec().clone())).collect();
            described.numbers.extend((self.numbers.len() > counts.1).then(|| name.to_owned()));
            if specs.is_empty() {
                described.keywords.set_item(name, value)?;
            } else if is_list(&value) {
                described.tensors.extend((0..specs.len()).map(|number| format!("{name}{number}")));
                described.keywords.set_item(name, specs)?;
            } else {
                described.tensors.push(name.to_owned());
                described.keywords.set_item(name, specs.into_iter().next())?;
            }
        }
        Ok(())
    }

    fn read_one(&mut self, frontend: &impl Frontend, value: &Bound<'_, PyAny>) -> PyResult<()> {
        match frontend.recognise(value)? {
            Seen::Tensor(tensor) => self.add_tensor(tensor),
            Seen::Number(number, dtype) => {
                self.key.option(&dtype, 0)?;
                self.read_one(frontend, &number)?;
            }
            Seen::Other => match Number::of(value)? {
                Some(number) => {
                    number.kind().hash(&mut self.key);
                    self.numbers.push(number);
                }
                None if is_list(value) && self.read_tensors(frontend, value)? => {}
                None => self.key.option(value, 0)?,
            },
        }
        Ok(())
    }

    /// Whether `list` holds tensors.
    fn read_tensors(&mut self, frontend: &impl Frontend, list: &Bound<'_, PyAny>) -> PyResult<bool> {
        let mut count = 0usize;
        for item in list.try_iter()? {
            match frontend.recognise(&item?)? {
                Seen::Tensor(tensor) => self.add_tensor(tensor),
                Seen::Other if count == 0 => return Ok(false),
                _ => return Err(InvalidError::new_err("a list of operands must hold only tensors on the device")),
            }
            count += 1;
        }
        (b'l', count).hash(&mut self.key);
        Ok(count > 0)
    }

    fn add_tensor(&mut self, tensor: Tensor) {
        <(u8, &TensorSpec)>::hash(&(b't', tensor.spec()), &mut self.key);
        self.tensors.push(tensor);
    }
}
