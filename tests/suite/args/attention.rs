//! Attention and rotary embedding.

use clprim::*;

use super::Tensors;

#[test]
fn attention() -> Result<()> {
    let (t, attention) = (Tensors::of("attention"), Attention::new().scale(0.75));
    let (q, k, v, y, kept) = (&t["q"], &t["k"], &t["v"], &t["y"], &t["statistics"]);
    attention.run(AttentionArgs::new(q, k, v, y).mask(&t["mask"]).statistics(kept))?;
    let (dy, dq, dk, dv) = (&t["dy"], &t["dq"], &t["dk"], &t["dv"]);
    attention.backward().run(AttentionBackwardArgs::new(q, k, v, y, kept, dy).mask(&t["mask"]).dq(dq).dk(dk).dv(dv))?;
    t.assert_right();
    Ok(())
}

#[test]
fn attention_with_lengths_a_window_and_dropout() -> Result<()> {
    let (t, attention) = (Tensors::of("attention-dropout"), Attention::new().causal(true).window(3).dropout(0.25));
    let (q, k, v, y, kept, lengths) = (&t["q"], &t["k"], &t["v"], &t["y"], &t["statistics"], &t["lengths"]);
    let (dy, dq, dk, dv, seed) = (&t["dy"], &t["dq"], &t["dk"], &t["dv"], 0x0123_4567_89ab_cdef);
    attention.run(AttentionArgs::new(q, k, v, y).lengths(lengths).statistics(kept).seed(seed))?;
    let args = AttentionBackwardArgs::new(q, k, v, y, kept, dy).lengths(lengths).dq(dq).dk(dk).dv(dv).seed(seed);
    attention.backward().run(args)?;
    t.assert_right();
    Ok(())
}

#[test]
fn rotary() -> Result<()> {
    let (t, rotary) =
        (Tensors::of("rotary"), Rotary::new().base(100.0).rotated(4).interleaved(true).linear_scaling(2.0));
    rotary.run(RotaryArgs::new(&t["x"], &t["y"]).positions(&t["positions"]))?;
    rotary.backward().run(RotaryBackwardArgs::new(&t["dy"], &t["dx"]).positions(&t["positions"]))?;
    t.assert_right();

    let t = Tensors::of("rotary-llama3");
    Rotary::new().base(50.0).llama3_scaling(8.0, 1.0, 4.0, 32).run(RotaryArgs::new(&t["x"], &t["x"]))?;
    t.assert_holds("x", &t.fixture.outputs["y"]);
    Ok(())
}

#[test]
fn rotary_append() -> Result<()> {
    let t = Tensors::of("rotary-append");
    let args = RotaryAppendArgs::new(&t["q"], &t["k"], &t["v"], &t["lengths"], &t["keys"], &t["values"], &t["y"]);
    Rotary::new().appending().run(args)?;
    t.assert_right();
    Ok(())
}
