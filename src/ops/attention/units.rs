//! The parameters of `attention/units.cl`.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::long_sums::LONG_SUM_OF_BLOCKS;
use super::schedule::{Core, Division, OPERANDS_SOURCE, Pass, ROWS_SOURCE, Rows, shared_dtype};
use crate::device_info::DeviceInfo;
use crate::engines::units::{BLOCK, CHUNK_BYTES, UNIT_SOURCES, Unit};
use crate::error::{Result, ensure_fits, unsupported};
use crate::machine::{Estimate, ranked};
use crate::plan::{Kernel, Precision, Problem, Schedule, cl_source};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Units {
    waves: usize,
    /// The blocks of rows that each wave owns, and those that are streamed at a time.
    down: usize,
    across: usize,
    /// The most blocks of a result's depth that one group makes.
    slice: usize,
    splits: usize,
    /// The parts in which a single backward pass makes dq, or 0 for two passes.
    dq_parts: usize,
}

/// The parameters, with the unit that they are for.
#[derive(Clone, Copy)]
pub struct OnUnit {
    units: Units,
    unit: Unit,
}

/// Bounds an item's private memory, whatever a profile asks for.
const MOST_REGISTERS: usize = 400;

fn unit_for(problem: &Problem, device: &DeviceInfo) -> Option<Unit> {
    Unit::of(device, problem.dtype(), Precision::Strict)
}

/// The chunks of a staged row that is `steps` blocks deep: whole planes.
fn chunks(steps: usize) -> usize {
    steps.div_ceil(2) * 4
}

impl Units {
    pub fn on(self, attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Result<OnUnit> {
        let has_one_dtype = shared_dtype(problem, &["q", "k", "v", "dy"]).is_some();
        ensure_fits!(has_one_dtype, "a matrix unit needs q, k, v and dy in one dtype");
        // The weights are rounded to 16 bits on their way to y, which would undo a wider y.
        let is_asked_for = problem.settings().algorithm.is_some();
        let suits_y = is_asked_for || shared_dtype(problem, &["q", "y"]).is_some();
        ensure_fits!(suits_y, "a matrix unit would round y as q is rounded");
        let are_short = is_asked_for || attention.longest_stretch(problem, device) <= LONG_SUM_OF_BLOCKS;
        ensure_fits!(are_short, "a matrix unit has no registers to carry such long sums");
        let unit = unit_for(problem, device)
            .ok_or_else(|| unsupported!("{} has no matrix unit in use for {}", device.name, problem.dtype()))?;
        let limits = [(self.waves, 2..=16), (self.down, 1..=2), (self.across, 1..=8), (self.slice, 2..=16)];
        let supported = limits.iter().all(|(size, range)| size.is_power_of_two() && range.contains(size));
        ensure_fits!(
            supported && self.across * BLOCK <= self.waves * unit.model.lanes,
            "{self:?} is not a supported tile"
        );
        Ok(OnUnit { units: self, unit })
    }

    /// The parameters that fit the device, likeliest first.
    pub fn candidates(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        let backward = problem.settings().is_backward();
        let mut estimates = Vec::new();
        for (waves, down) in [(4, 2), (4, 1), (8, 1), (16, 1), (2, 1)] {
            for (across, slice) in [4, 2, 1].into_iter().flat_map(|across| [16, 8, 4, 2].map(|slice| (across, slice))) {
                let plain = Self { waves, down, across, slice, splits: 1, dq_parts: 0 };
                let Ok(tile) = plain.on(attention, problem, device) else { continue };
                // A slice that holds the whole depth twice over is the same kernel as a smaller one.
                let depth =
                    if backward { attention.key_depth.max(attention.value_depth) } else { attention.value_depth };
                let is_twin = slice > 4 && slice * BLOCK >= 2 * depth;
                if is_twin || tile.group_size() > device.max_group_size.min(256) {
                    continue;
                }
                let blocks = attention.query_rows().div_ceil(tile.own_rows());
                let splits = attention.splits(problem, blocks, 2 * device.cores(), 128);
                let mut ways = vec![0, attention.dq_parts(problem, device, tile.own_rows())];
                ways.dedup();
                for dq_parts in ways {
                    let tile = OnUnit { units: Self { splits, dq_parts, ..plain }, ..tile };
                    let pass = match (backward, dq_parts) {
                        (false, _) => Pass::Forward,
                        (true, 0) => Pass::Keys,
                        (true, parts) => Pass::Whole { parts },
                    };
                    if tile.fits(attention, pass, device) {
                        estimates.push(Estimate { cycles: tile.cycles(attention, pass, device), choice: tile.units });
                    }
                }
            }
        }
        ranked(estimates).into_iter().map(|estimate| estimate.choice).collect()
    }
}

impl OnUnit {
    fn group_size(&self) -> usize {
        self.units.waves * self.unit.model.lanes
    }

    fn own_rows(&self) -> usize {
        self.units.waves * self.units.down * self.unit.model.rows
    }

    fn stream_rows(&self) -> usize {
        self.units.across * BLOCK
    }

    /// The waves that share one block of queries in the product for dq; 0 if there are more blocks than waves.
    fn sharers(&self) -> usize {
        self.units.waves * self.unit.model.rows / self.stream_rows()
    }

    /// The blocks along the depth of a staged key and value.
    fn steps(&self, attention: &Attention, pass: Pass) -> [usize; 2] {
        let [key, value] = [attention.key_depth, attention.value_depth].map(|depth| depth.div_ceil(BLOCK).max(1));
        let in_slices =
            |steps: usize| if steps > self.units.slice { steps.next_multiple_of(self.units.slice) } else { steps };
        match pass {
            Pass::Forward => [key, value.min(self.units.slice)],
            Pass::Queries | Pass::Keys => [key, value].map(in_slices),
            Pass::Whole { .. } => [key.next_multiple_of(self.sharers().max(1)), value].map(in_slices),
        }
    }

    /// Whether the waves can share out the product for dq, if `pass` has it.
    fn divides(&self, pass: Pass) -> bool {
        !pass.makes_dq() || (1..=self.units.slice).contains(&self.sharers())
    }

    fn band_pitch(&self) -> usize {
        2 * BLOCK + self.unit.band_padding()
    }

    fn local_bytes(&self, attention: &Attention, pass: Pass) -> usize {
        let ([key, value], own, stream) =
            (self.steps(attention, pass).map(chunks), self.own_rows(), self.stream_rows());
        let (stages, summaries) = match pass {
            Pass::Forward => ((own + stream) * key + 8 * chunks(self.units.across) * value, 0),
            _ => {
                let slopes = if pass.makes_dq() { own * chunks(self.units.across) } else { 0 };
                ((own + stream) * (key + value) + slopes, own.max(stream))
            }
        };
        CHUNK_BYTES * (stages.max(own * self.band_pitch() / 4) + summaries)
    }

    fn registers(&self, attention: &Attention, pass: Pass) -> usize {
        let (Units { down, across, slice, .. }, [key, value]) = (self.units, self.steps(attention, pass));
        let (model, loads) =
            (&self.unit.model, (self.stream_rows() * chunks(key.max(value))).div_ceil(self.group_size()));
        let (blocks, tensors) = if pass == Pass::Forward {
            (value + across, 1)
        } else {
            (key.min(slice) + value.min(slice) + 2 * across, 2)
        };
        let on_the_way =
            tensors * loads * if model.has_copies && attention.key_depth.is_multiple_of(8) { 2 } else { 5 };
        // Each score's element of the mask is loaded too.
        let of_mask = if attention.mask.is_some() { down * across * model.lane_sums() } else { 0 };
        // Dropout has a word for each row and each column.
        let words = if attention.dropout.is_some() { (down + across) * model.lane_sums() / 2 } else { 0 };
        of_mask + words + down * (blocks * model.lane_sums() + model.left_words + 4) + model.right_words + on_the_way
    }

    fn fits(&self, attention: &Attention, pass: Pass, device: &DeviceInfo) -> bool {
        // Intel's compiler does not unroll a backward pass's long loop over blocks, and then keeps the scores in memory.
        let unrolls = pass == Pass::Forward || self.units.across == 1 || !self.unit.model.has_row_loads;
        // NVIDIA's driver adds a few bytes of its own.
        unrolls
            && self.local_bytes(attention, pass) < device.local_bytes
            && self.registers(attention, pass) <= self.unit.model.attention_registers
            && self.divides(pass)
    }

    /// A rough time, which counts padding and idle cores, and the reads of local memory for each product.
    fn cycles(&self, attention: &Attention, pass: Pass, device: &DeviceInfo) -> f64 {
        let (Units { down, across, splits, slice, .. }, [key, value]) = (self.units, self.steps(attention, pass));
        let (first, second) = (key.min(slice), value.min(slice));
        let (own, stream, steps) = match pass {
            Pass::Forward => (attention.query_rows(), attention.keys.div_ceil(splits), key + value),
            Pass::Whole { .. } => (attention.keys, attention.query_rows(), key + value + 2 * first + second),
            Pass::Queries | Pass::Keys => (attention.keys, attention.query_rows(), 2 * (key + value + first) + second),
        };
        let slices = if pass == Pass::Forward { attention.value_depth.div_ceil(BLOCK).max(1) } else { key.max(value) }
            .div_ceil(slice);
        let blocks = (attention.batches * attention.key_heads * own.div_ceil(self.own_rows()) * slices * splits) as f64;
        let reading = 1.0 + 1.0 / down as f64 + 0.5 / across as f64;
        let (busy_waves, scores) =
            (self.units.waves.min(4) as f64 / 4.0, (self.own_rows() * self.stream_rows()) as f64);
        // Each tile also has its softmax, the loads of its rows, its barriers, and in a forward pass the rescaling.
        let tile =
            scores * (steps as f64 * reading + 4.0) / busy_waves + (self.stream_rows() * steps * 32 + 8192) as f64;
        let tile = tile + if pass == Pass::Forward { (self.own_rows() * value * BLOCK) as f64 } else { 0.0 };
        (blocks / device.cores() as f64).ceil() * (stream.div_ceil(self.stream_rows()) + 2) as f64 * tile
    }
}

impl Core for OnUnit {
    const SCHEDULE: Schedule = Schedule::Tiled;

    fn splits(&self) -> usize {
        self.units.splits
    }

    /// NVIDIA's compiler spills with that code, and AMD's without it.
    fn is_ready_to_split(&self) -> bool {
        !self.unit.model.has_copies
    }

    fn dq_parts(&self) -> usize {
        self.units.dq_parts
    }

    fn kernel(&self, attention: &Attention, pass: Pass, rows: Rows) -> Result<(Kernel, Division)> {
        let (units, [key_steps, value_steps]) = (self.units, self.steps(attention, pass));
        let registers = self.registers(attention, pass);
        let loads = (self.stream_rows() * (chunks(key_steps) + chunks(value_steps))).div_ceil(self.group_size());
        ensure_fits!(registers <= MOST_REGISTERS && loads <= 32, "{units:?} needs too many registers");
        ensure_fits!(self.divides(pass), "the waves of {units:?} cannot share out the product for dq");
        let (entry, source) = match pass {
            Pass::Forward => ("attention_units_forward", cl_source!("attention/units_forward.cl")),
            _ => ("attention_units_backward", cl_source!("attention/units_backward.cl")),
        };
        let own = [OPERANDS_SOURCE, ROWS_SOURCE, cl_source!("attention/units.cl"), source];
        let kernel = (self.unit.describe(Kernel::new(entry, rows.dtype, &[UNIT_SOURCES, own].concat())))
            .define("DOWN", units.down)
            .define("ACROSS", units.across)
            .define("SLICE", units.slice)
            .define("KEY_STEPS", key_steps)
            .define("VALUE_STEPS", value_steps)
            .text("STREAM_ORDER", if self.unit.model.has_row_loads { "PLAIN" } else { "SWIZZLED" })
            .define("BAND_PITCH", self.band_pitch())
            .define("ALIGNMENT", rows.alignment)
            .declares_local(self.local_bytes(attention, pass))
            .declares_private(registers);
        let (group_size, own_rows, stream_rows) = (self.group_size(), self.own_rows(), self.stream_rows());
        Ok((kernel, Division { group_size, own_rows, stream_rows, slice_depth: units.slice * BLOCK }))
    }
}
