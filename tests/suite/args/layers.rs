//! Elementwise operations, reductions, pooling and norms.

use clprim::*;

use super::Tensors;

#[test]
fn unary() -> Result<()> {
    let (t, unary) = (Tensors::of("unary-threshold"), Unary::threshold(0.5, -9.0));
    unary.run(UnaryArgs::new(&t["x"], &t["y"]))?;
    unary.backward().run(UnaryBackwardArgs::new(&t["x"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn binary() -> Result<()> {
    let (t, sum) = (Tensors::of("binary-weighted_sum"), Binary::weighted_sum(9.0, 9.0));
    let (a, b, dy) = (&t["a"], &t["b"], &t["dy"]);
    sum.run(BinaryArgs::new(a, b, &t["y"]).alpha(0.5).beta(-3.0))?;
    sum.backward().run(BinaryBackwardArgs::new(a, b, dy).da(&t["da"]).db(&t["db"]).alpha(0.5).beta(-3.0))?;
    t.assert_right();
    Ok(())
}

#[test]
fn select() -> Result<()> {
    let t = Tensors::of("select");
    let (condition, a, b) = (&t["condition"], &t["a"], &t["b"]);
    Select::new().run(SelectArgs::new(condition, a, b, &t["y"]))?;
    Select::new().backward().run(SelectBackwardArgs::new(condition, a, b, &t["dy"]).da(&t["da"]).db(&t["db"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn expression() -> Result<()> {
    let (t, expression) = (Tensors::of("expression"), Expression::new("s * t * p - q / t", &["p", "q"]));
    // The fixture is p - q / 2.
    expression.scalars(&["s", "t"]).run(ExpressionArgs::new(&[&t["x0"], &t["x1"]], &t["y"]).scalars(&[0.5, 2.0]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn typed_expression() -> Result<()> {
    let t = Tensors::of("expression-typed");
    // The fixture's n is 1.
    let text = t.fixture.problem["text"].as_str().unwrap().replace("* n", "* (n + m - 9007199254740992)");
    let expression = Expression::new(&text, &["p", "q"]).integers(&["n", "m"]).typed();
    let m = clprim::Tensor::from_slice(t["y"].device(), &[], &[-2i64])?;
    let (inputs, others) = ([&t["x0"], &t["x1"]], [&t["y1"], &t["y2"], &t["y3"]]);
    expression
        .run(ExpressionArgs::new(&inputs, &t["y"]).results(&others).integers(&[(1 << 53) + 3]).scalar_from("n1", &m))?;
    t.assert_right();
    Ok(())
}

#[test]
fn reduce() -> Result<()> {
    let (t, largest) = (Tensors::of("reduce-max"), Reduce::new(Reduction::Max, &[-1]));
    largest.run(ReduceArgs::new(&t["x"], &t["y"]))?;
    largest.backward().run(ReduceBackwardArgs::new(&t["dy"], &t["dx"]).x(&t["x"]).y(&t["y"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn softmax() -> Result<()> {
    let t = Tensors::of("softmax");
    Softmax::new().run(SoftmaxArgs::new(&t["x"], &t["y"]))?;
    Softmax::new().backward().run(SoftmaxBackwardArgs::new(&t["y"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn max_pool() -> Result<()> {
    let (t, pool) = (Tensors::of("max_pool-dilated"), MaxPool::new(2).stride(1).dilation(3));
    pool.run(MaxPoolArgs::new(&t["x"], &t["y"]).indices(&t["indices"]))?;
    pool.backward().run(MaxPoolBackwardArgs::new(&t["indices"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn avg_pool() -> Result<()> {
    let (t, pool) = (Tensors::of("avg_pool"), AvgPool::new(3).stride(2).padding(1).ceil_mode(true));
    pool.run(AvgPoolArgs::new(&t["x"], &t["y"]))?;
    pool.backward().run(AvgPoolBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn batch_norm_in_training() -> Result<()> {
    let (t, norm) = (Tensors::of("batch_norm"), BatchNorm::new().training(true).eps(0.125));
    let (x, w, b, kept) = (&t["x"], &t["weight"], &t["bias"], &t["statistics"]);
    let (y, mean, var) = (&t["y"], &t["mean"], &t["var"]);
    norm.run(BatchNormArgs::new(x, y).weight(w).bias(b).mean(mean).var(var).statistics(kept).momentum(0.25))?;
    let (dy, dx, dw, db) = (&t["dy"], &t["dx"], &t["dweight"], &t["dbias"]);
    norm.backward().run(BatchNormBackwardArgs::new(x, dy).weight(w).statistics(kept).dx(dx).dweight(dw).dbias(db))?;
    t.assert_right();
    Ok(())
}

#[test]
fn batch_norm_in_inference() -> Result<()> {
    let (t, norm) = (Tensors::of("batch_norm-inference"), BatchNorm::new());
    let (x, w, mean, var) = (&t["x"], &t["weight"], &t["mean"], &t["var"]);
    norm.run(BatchNormArgs::new(x, &t["y"]).weight(w).bias(&t["bias"]).mean(mean).var(var))?;
    let (dy, dx, dw, db) = (&t["dy"], &t["dx"], &t["dweight"], &t["dbias"]);
    norm.backward()
        .run(BatchNormBackwardArgs::new(x, dy).weight(w).mean(mean).var(var).dx(dx).dweight(dw).dbias(db))?;
    t.assert_right();
    Ok(())
}

#[test]
fn layer_norm() -> Result<()> {
    let (t, norm) = (Tensors::of("layer_norm"), LayerNorm::new().eps(0.125));
    let (x, w, kept) = (&t["x"], &t["weight"], &t["statistics"]);
    norm.run(NormArgs::new(x, &t["y"]).weight(w).bias(&t["bias"]).statistics(kept))?;
    let (dy, dx, dw, db) = (&t["dy"], &t["dx"], &t["dweight"], &t["dbias"]);
    norm.backward().run(NormBackwardArgs::new(x, kept, dy).weight(w).dx(dx).dweight(dw).dbias(db))?;
    t.assert_right();
    Ok(())
}
