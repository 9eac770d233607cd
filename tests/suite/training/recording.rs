//! Recordings that would freeze a value that has to change, and those in which it need not.

use std::num::NonZeroU64;

use clprim::*;

use super::only;
use crate::common::device;

fn scalars<const N: usize>(values: [f32; N]) -> [Tensor; N] {
    values.map(|value| Tensor::from_slice(device(), &[], &[value]).unwrap())
}

#[test]
fn a_frozen_step_of_adam_is_refused_unless_it_is_right() -> Result<()> {
    let [w, gradient, first, second] = scalars([0.0, 3.0, 0.0, 0.0]);
    let step =
        |number| Adam::new(1.0).run(AdamArgs::new(&w, &gradient, &first, &second, NonZeroU64::new(number).unwrap()));
    for number in [1, 5000] {
        let message = device().record(|| step(number)).unwrap_err().to_string();
        assert!(message.contains("repeat one `step`") && message.contains("with_counter"), "{message}");
    }
    // By then the moments have no bias left to correct.
    device().record(|| step(100_000))?;

    w.write(&[0f32])?;
    let (afresh, ()) = device().record(|| first.fill(0f32).and(second.fill(0f32)).and(step(1)).and(step(2)))?;
    device().record(|| afresh.run())?.0.run()?;
    assert!((only(&w) + 6.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn a_frozen_seed_is_refused_only_where_it_would_train_on_one_mask() -> Result<()> {
    let [w, gradient] = scalars([0.0, 3.0]);
    let drop = |p| Dropout::new(p).run(DropoutArgs::new(&gradient, &gradient, 7));
    let learn = || Sgd::new(1.0).run(SgdArgs::new(&w, &gradient));
    let message = device().record(|| drop(0.5).and(learn())).unwrap_err().to_string();
    assert!(message.contains("same mask") && message.contains("`seed` in a tensor"), "{message}");

    let (fixed_mask, ()) = device().record(|| drop(0.5))?;
    assert!(device().record(|| fixed_mask.run().and(learn())).is_err());
    device().record(|| drop(0.0).and(learn()))?;
    device().record(|| w.fill(0f32).and(drop(0.5)).and(learn()))?;
    device().record(|| Uniform::new().run(RandomArgs::new(&gradient, 7)).and(learn())).map(|_| ())
}

#[test]
fn a_frozen_draw_is_refused_where_each_replay_is_another_step() -> Result<()> {
    let logits = Tensor::from_slice(device(), &[1, 4], &[0f32; 4])?;
    let position = Tensor::from_slice(device(), &[1], &[0i64])?;
    let step = |temperature| Sample::logits().temperature(temperature).apply(&logits, 7).and(position.increment(1));
    let message = device().record(|| step(1.0)).unwrap_err().to_string();
    assert!(message.contains("same number") && message.contains("with_counter"), "{message}");
    device().record(|| step(0.0))?;
    device().record(|| position.fill(0i64).and(step(1.0))).map(|_| ())
}

#[test]
fn what_a_replay_cannot_repeat_is_refused_at_once() {
    let x = Tensor::from_slice(device(), &[1, 1], &[1f32]).unwrap();
    assert!(device().record(|| Nonzero::new().exact(&x)).unwrap_err().to_string().contains("use `run`"));
    let ahead = device().record(|| Gemm::new().compile_for_rows(GemmArgs::new(&x, &x, &x), 1..=2));
    assert!(ahead.unwrap_err().to_string().contains("before `record`"));
}
