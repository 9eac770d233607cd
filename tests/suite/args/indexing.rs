//! Joining, looking up, padding and resizing.

use clprim::*;

use super::Tensors;

#[test]
fn concatenate() -> Result<()> {
    let (t, join) = (Tensors::of("concatenate"), Concatenate::new().axis(-1));
    join.run(ConcatenateArgs::new(&[&t["x0"], &t["x1"], &t["x2"]], &t["y"]))?;
    join.backward().run(ConcatenateBackwardArgs::new(&t["dy"], &[&t["dx0"], &t["dx1"], &t["dx2"]]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn gather() -> Result<()> {
    let (t, gather) = (Tensors::of("gather"), Gather::new().axis(0));
    gather.run(GatherArgs::new(&t["x"], &t["indices"], &t["y"]))?;
    gather.backward().run(GatherBackwardArgs::new(&t["indices"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn embedding() -> Result<()> {
    let t = Tensors::of("embedding");
    Embedding::new().run(EmbeddingArgs::new(&t["w"], &t["indices"], &t["y"]))?;
    Embedding::new().backward().run(EmbeddingBackwardArgs::new(&t["indices"], &t["dy"], &t["dw"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn pad() -> Result<()> {
    let (t, pad) = (Tensors::of("pad-reflect"), Pad::new(&[[1, 0], [2, 1]]).mode(PadMode::Reflect));
    pad.run(PadArgs::new(&t["x"], &t["y"]))?;
    pad.backward().run(PadBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn interpolate() -> Result<()> {
    let (t, resize) = (Tensors::of("interpolate-nearest"), Interpolate::new([5, 3]));
    resize.run(InterpolateArgs::new(&t["x"], &t["y"]))?;
    resize.backward().run(InterpolateBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}
