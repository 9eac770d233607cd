//! Matrix products, convolutions and transforms.

use clprim::*;

use super::Tensors;
use crate::common::device;

#[test]
fn gemm() -> Result<()> {
    let (t, gemm) = (Tensors::of("gemm"), Gemm::new().activation(Activation::Gelu));
    let kept = &t["before_activation"];
    gemm.run(
        GemmArgs::new(&t["a"], &t["b"], &t["y"])
            .c(&t["c"])
            .bias(&t["bias"])
            .residual(&t["residual"])
            .before_activation(kept)
            .alpha(0.5)
            .beta(-2.0),
    )?;
    gemm.backward().run(
        GemmBackwardArgs::new(&t["dy"])
            .a(&t["a"])
            .b(&t["b"])
            .before_activation(kept)
            .da(&t["da"])
            .db(&t["db"])
            .dc(&t["dc"])
            .dbias(&t["dbias"])
            .dresidual(&t["dresidual"])
            .alpha(0.5)
            .beta(-2.0),
    )?;
    t.assert_right();
    Ok(())
}

#[test]
fn gemm_with_packed_weights_and_relu() -> Result<()> {
    let (t, gemm) = (Tensors::of("gemm-relu"), Gemm::new().activation(Activation::Relu).packed(true));
    let plan = gemm.plan(device(), t["a"].spec(), t["b"].spec())?;
    plan.run(GemmArgs::packed(&t["a"], &plan.pack(&t["b"])?, &t["y"]))?;
    gemm.backward().run(GemmBackwardArgs::new(&t["dy"]).a(&t["a"]).b(&t["b"]).y(&t["y"]).da(&t["da"]).db(&t["db"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn conv() -> Result<()> {
    let (t, conv) = (Tensors::of("conv"), Conv::new().activation(Activation::Silu));
    let (x, w, kept) = (&t["x"], &t["w"], &t["before_activation"]);
    conv.run(ConvArgs::new(x, w, &t["y"]).bias(&t["bias"]).residual(&t["residual"]).before_activation(kept))?;
    conv.backward().run(
        ConvBackwardArgs::new(&t["dy"])
            .x(x)
            .w(w)
            .before_activation(kept)
            .dx(&t["dx"])
            .dw(&t["dw"])
            .dbias(&t["dbias"])
            .dresidual(&t["dresidual"]),
    )?;
    t.assert_right();
    Ok(())
}

#[test]
fn conv_with_packed_weights_and_relu() -> Result<()> {
    let (t, conv) = (Tensors::of("conv-relu"), Conv::new().activation(Activation::Relu).packed(true));
    let plan = conv.plan(device(), t["x"].spec(), t["w"].spec())?;
    plan.run(ConvArgs::packed(&t["x"], &plan.pack(&t["w"])?, &t["y"]))?;
    conv.backward().run(ConvBackwardArgs::new(&t["dy"]).x(&t["x"]).w(&t["w"]).y(&t["y"]).dx(&t["dx"]).dw(&t["dw"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn fft() -> Result<()> {
    let t = Tensors::of("fft-r2c-padded").with_complex(&["y", "dy"])?;
    let fft = Fft::real_to_complex().padded_to(&[8]);
    fft.run(FftArgs::new(&t["x"], &t["y"]))?;
    fft.backward().run(FftBackwardArgs::new(&t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn complex_binary() -> Result<()> {
    let t = Tensors::of("complex-multiply_conjugate").with_complex(&["a", "b", "y"])?;
    ComplexBinary::mul_conjugate().run(ComplexBinaryArgs::new(&t["a"], &t["b"], &t["y"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn complex_unary() -> Result<()> {
    let t = Tensors::of("complex-magnitude").with_complex(&["a"])?;
    ComplexUnary::magnitude().run(ComplexUnaryArgs::new(&t["a"], &t["y"]))?;
    t.assert_right();
    Ok(())
}
