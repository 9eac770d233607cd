//! Users' own kernels.

mod source;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
pub use source::KernelSource;

use super::stream::RunInfo;
use super::{Device, Tensor};
use crate::cl::{Grid, Kernel, Value};
use crate::error::{Result, ensure, ensure_fits, invalid};

/// A compiled [`KernelSource`]. Threads may share it.
#[derive(Clone)]
pub struct UserKernel {
    kernel: Arc<Kernel>,
    info: RunInfo,
    parameters: usize,
    group: [usize; 3],
    rank: usize,
    defines: BTreeMap<String, String>,
    device: Device,
}

/// The arguments of one launch, in the order of the kernel's parameters. Up to twelve stay off the heap.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct KernelArgs<'a> {
    values: SmallVec<[Value<&'a Tensor, Range<usize>>; 12]>,
    bytes: SmallVec<[u8; 128]>,
}

impl<'a> KernelArgs<'a> {
    /// No arguments yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A tensor or a view, for a parameter declared with `INPUT` or `OUTPUT`. Pass any strides as values.
    pub fn tensor(mut self, tensor: &'a Tensor) -> Self {
        self.values.push(Value::Offset(tensor, tensor.offset_bytes));
        self
    }

    /// A tensor that starts at the start of its buffer, for a plain `global` pointer.
    pub fn pointer(mut self, tensor: &'a Tensor) -> Self {
        self.values.push(Value::Pointer(tensor));
        self
    }

    /// A scalar, or a `#[repr(C)]` struct that derives bytemuck's `NoUninit`.
    pub fn value(mut self, value: impl bytemuck::NoUninit) -> Self {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(bytemuck::bytes_of(&value));
        self.values.push(Value::Bytes(start..self.bytes.len()));
        self
    }

    /// This many bytes of local memory, for a `local` pointer.
    pub fn local(mut self, bytes: usize) -> Self {
        self.values.push(Value::Local(bytes));
        self
    }
}

impl UserKernel {
    /// The work-items in a group.
    pub fn group_size(&self) -> usize {
        self.group.iter().product()
    }

    /// The value with which the macro `name` was defined, if it is a whole number.
    pub fn defined(&self, name: &str) -> Option<usize> {
        self.defines.get(name)?.parse().ok()
    }

    /// Enqueues this many work-groups along each of up to three dimensions. It neither allocates nor waits.
    ///
    /// # Safety
    /// Each argument must be of its parameter's type, and the kernel must stay inside its tensors. On a CPU or with
    /// shared memory, a stray write lands in this process.
    #[allow(unsafe_code)]
    pub unsafe fn launch(&self, groups: &[usize], args: &KernelArgs<'_>) -> Result<()> {
        self.check(args)?;
        let grid = self.grid(groups)?;
        if groups.contains(&0) {
            return Ok(());
        }
        let mut guard = self.device.lock_queue(args.values.iter().filter_map(|value| Some(&value.memory()?.block)))?;
        guard.begin(&self.info)?;
        let values = args.values.iter();
        let values = values.map(|value| value.map(|tensor| Some(&tensor.block), |range| &args.bytes[range.clone()]));
        guard.launch(&self.info.label, &self.kernel, values, &grid)
    }

    fn grid(&self, groups: &[usize]) -> Result<Grid> {
        ensure!((1..=3).contains(&groups.len()), "groups {groups:?} must have 1 to 3 dimensions");
        let mut items = self.group;
        for (items, &count) in items.iter_mut().zip(groups) {
            *items = items.checked_mul(count).ok_or_else(|| invalid!("too large: {groups:?} groups"))?;
        }
        Ok(Grid { rank: groups.len().max(self.rank) as u32, first: [0; 3], items, group: self.group })
    }

    fn check(&self, args: &KernelArgs<'_>) -> Result<()> {
        let (entry, mut count, mut local) = (&self.info.label, args.values.len(), 0usize);
        for value in &args.values {
            match *value {
                Value::Offset(..) => count += 1,
                Value::Pointer(tensor) => {
                    let offset = tensor.offset_bytes;
                    ensure!(offset == 0, "a plain pointer cannot start at byte {offset}; pass the view with `tensor`");
                }
                Value::Local(bytes) => local = local.saturating_add(bytes),
                _ => {}
            }
            let is_ours = value.memory().is_none_or(|tensor| tensor.device().is(&self.device));
            ensure!(is_ours, "an argument of {entry} belongs to another device than the kernel's");
        }
        // A parameter that is left out would keep the last launch's buffer, which may since have been freed.
        let needed = self.parameters;
        ensure!(count == needed, "{entry} has {needed} parameters, not {count}; INPUT and OUTPUT each declare two");
        self.check_local(local)
    }

    /// Some drivers run a kernel with too much local memory, and give wrong results.
    fn check_local(&self, passed: usize) -> Result<()> {
        let (needed, limit) = (self.kernel.local_bytes.saturating_add(passed), self.device.planning_info().local_bytes);
        ensure_fits!(needed <= limit, "{} takes {needed} bytes of local memory, over {limit}", self.info.label);
        Ok(())
    }
}

impl std::fmt::Debug for UserKernel {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "UserKernel({} with {:?} in groups of {})", self.info.label, self.defines, self.group_size())
    }
}
