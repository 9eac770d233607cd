//! Makes tokens. All that changes from one to the next is on the device, so one recorded sequence makes them all.

use clprim::{Reduce, ReduceArgs, Reduction, Sample, SampleArgs, Sequence, Tensor};

use crate::model::Model;

/// A longer prompt is read in pieces of this many tokens, which bounds the memory of its activations.
const PIECE: usize = 512;

pub struct Generator {
    state: State,
    step: Sequence,
    seed: i64,
}

struct State {
    model: Model,
    /// Without it, the likeliest token is taken.
    sampling: Option<Sample>,
    /// The sequence's length and the next draw's seed, together so that one launch advances both.
    counters: Tensor,
    /// The newest token, which the next step reads and replaces.
    token: Tensor,
}

impl State {
    /// Reads `ids`, which the length already counts, and chooses the token after them.
    fn advance(&self, ids: &Tensor) -> clprim::Result<()> {
        self.model.read(ids, &self.counters.slice(0, ..1)?)?;
        let (logits, token) = (&self.model.logits, self.token.reshape(&[1, 1])?);
        match &self.sampling {
            Some(sample) => sample.run(SampleArgs::with_counter(logits, &token, &self.counters.slice(0, 1..)?))?,
            None => Reduce::new(Reduction::Argmax, &[-1]).run(ReduceArgs::new(logits, &token))?,
        }
        self.counters.increment(1)
    }

    fn token(&self) -> clprim::Result<u32> {
        Ok(self.token.to_vec::<i64>()?[0] as u32)
    }
}

impl Generator {
    /// Plans, compiles and records a step, by running one on a token of no meaning.
    pub fn new(model: Model, sampling: Option<Sample>, seed: u64) -> clprim::Result<Self> {
        let device = model.device.clone();
        let (counters, token) =
            (Tensor::from_slice(&device, &[2], &[1i64, 0])?, Tensor::from_slice(&device, &[1], &[0i64])?);
        let state = State { model, sampling, counters, token };
        let (step, ()) = device.record(|| state.advance(&state.token))?;
        device.synchronize()?;
        // Each token adds 1 to the seed, so neighbouring seeds are spread far apart.
        Ok(Self { state, step, seed: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 })
    }

    /// Starts a new sequence, and gives the token after `prompt`.
    pub fn start(&self, prompt: &[u32]) -> clprim::Result<u32> {
        let mut length = 0;
        for piece in prompt.chunks(PIECE) {
            let ids: Vec<_> = piece.iter().copied().map(i64::from).collect();
            length += piece.len() as i64;
            self.state.counters.write(&[length, self.seed])?;
            self.state.advance(&Tensor::from_slice(&self.state.model.device, &[ids.len()], &ids)?)?;
        }
        self.state.token()
    }

    pub fn next(&self) -> clprim::Result<u32> {
        self.step.run()?;
        self.state.token()
    }

    /// Makes the sequence go on from `token` instead of the one that was last chosen.
    pub fn replace_last(&self, token: u32) -> clprim::Result<()> {
        self.state.token.write(&[i64::from(token)])
    }
}
