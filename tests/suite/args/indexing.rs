//! Joining, reading and writing by index, masking and resampling.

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

#[test]
fn index_put() -> Result<()> {
    let (t, put) = (Tensors::of("index_put"), IndexPut::new().axis(1).negative_indices(true));
    put.run(ScatterArgs::new(&t["x"], &t["indices"], &t["source"], &t["y"]))?;
    put.backward().run(ScatterBackwardArgs::new(&t["indices"], &t["dy"]).dx(&t["dx"]).dsource(&t["dsource"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn scatter_in_place() -> Result<()> {
    let t = Tensors::of("scatter-max");
    Scatter::new().combine(Combine::Max).run(ScatterArgs::in_place(&t["into"], &t["indices"], &t["source"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn masks() -> Result<()> {
    let (t, fill) = (Tensors::of("masked_fill"), MaskedFill::new(-7.5));
    fill.run(MaskedFillArgs::new(&t["x"], &t["mask"], &t["y"]))?;
    fill.backward().run(MaskedFillBackwardArgs::new(&t["mask"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    let (t, triangle) = (Tensors::of("triangle-upper"), Triangle::upper().diagonal(1));
    triangle.run(TriangleArgs::new(&t["x"], &t["y"]))?;
    triangle.backward().run(TriangleBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn roll() -> Result<()> {
    let (t, roll) = (Tensors::of("roll"), Roll::new(&[0, -1], &[1, -6]));
    roll.run(ReorderArgs::new(&t["x"], &t["y"]))?;
    roll.backward().run(ReorderBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn positions() -> Result<()> {
    let [reals, integers, t] = ["arange", "arange-i64", "nonzero"].map(Tensors::of);
    Arange::new(9.0, 0.25).run(ArangeArgs::new(&reals["y"]).start(-0.5))?;
    Arange::integers(9, -3).run(ArangeArgs::new(&integers["y"]).integer_start(4))?;
    Nonzero::new().run(NonzeroArgs::new(&t["x"], &t["y"], &t["count"]))?;
    [reals, integers, t].iter().for_each(Tensors::assert_right);
    Ok(())
}

#[test]
fn grid_sample() -> Result<()> {
    let (t, sample) = (Tensors::of("grid_sample"), GridSample::new());
    sample.run(GridSampleArgs::new(&t["x"], &t["grid"], &t["y"]))?;
    sample
        .backward()
        .run(GridSampleBackwardArgs::new(&t["x"], &t["grid"], &t["dy"]).dx(&t["dx"]).dgrid(&t["dgrid"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn adaptive_max_pool_with_wide_indices() -> Result<()> {
    let (t, pool) = (Tensors::of("adaptive_max_pool"), AdaptiveMaxPool::new([3, 4]));
    pool.run(MaxPoolArgs::new(&t["x"], &t["y"]).indices(&t["indices"]))?;
    pool.backward().run(MaxPoolBackwardArgs::new(&t["indices"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}
