//! Losses, optimisers and random numbers.

use std::num::NonZeroU64;

use clprim::*;

use super::Tensors;

const SEED: u64 = (5 << 32) + 7;

#[test]
fn mse() -> Result<()> {
    let (t, loss) = (Tensors::of("mse-each"), Mse::new().reduction(LossReduction::None));
    loss.run(MseArgs::new(&t["x"], &t["target"], &t["y"]))?;
    loss.backward().run(MseBackwardArgs::new(&t["x"], &t["target"], &t["dy"]).dx(&t["dx"]).dtarget(&t["dtarget"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn sgd() -> Result<()> {
    let t = Tensors::of("sgd");
    Sgd::new(9.0).momentum(0.5).run(
        SgdArgs::new(&t["w"], &t["gradient"])
            .velocity(&t["velocity"])
            .master(&t["master"])
            .learning_rate(0.25)
            .momentum(0.75)
            .weight_decay(0.125),
    )?;
    t.assert_right();
    Ok(())
}

#[test]
fn adam() -> Result<()> {
    let (t, step) = (Tensors::of("adam"), NonZeroU64::new(3).unwrap());
    Adam::new(9.0).beta1(0.75).beta2(0.875).eps(0.0625).run(
        AdamArgs::new(&t["w"], &t["gradient"], &t["first_moment"], &t["second_moment"], step)
            .master(&t["master"])
            .learning_rate(0.25)
            .weight_decay(0.125),
    )?;
    t.assert_right();
    Ok(())
}

#[test]
fn an_optimiser_divides_by_its_scale_and_may_skip() -> Result<()> {
    let (s, a, step) = (Tensors::of("sgd"), Tensors::of("adam"), NonZeroU64::new(3).unwrap());
    let doubled = |t: &Tensors| Binary::add().apply(&t["gradient"], &t["gradient"]);
    let (ds, da) = (doubled(&s)?, doubled(&a)?);
    for skip in [1.0, 0.0] {
        let sgd = Sgd::new(0.25).momentum(0.75).weight_decay(0.125);
        sgd.run(
            SgdArgs::new(&s["w"], &ds).velocity(&s["velocity"]).master(&s["master"]).gradient_scale(2.0).skip(skip),
        )?;
        Adam::new(0.25).beta1(0.75).beta2(0.875).eps(0.0625).weight_decay(0.125).run(
            AdamArgs::new(&a["w"], &da, &a["first_moment"], &a["second_moment"], step)
                .master(&a["master"])
                .gradient_scale(2.0)
                .skip(skip),
        )?;
    }
    s.assert_right();
    a.assert_right();
    Ok(())
}

#[test]
fn uniform() -> Result<()> {
    let t = Tensors::of("uniform");
    Uniform::new().range(-1.0, 3.0).run(RandomArgs::new(&t["y"], SEED))?;
    t.assert_right();
    Ok(())
}

#[test]
fn dropout() -> Result<()> {
    let (t, dropout) = (Tensors::of("dropout"), Dropout::new(0.375));
    dropout.run(DropoutArgs::new(&t["x"], &t["y"], SEED))?;
    dropout.backward().run(DropoutBackwardArgs::new(&t["dy"], &t["dx"], SEED))?;
    t.assert_right();
    Ok(())
}
