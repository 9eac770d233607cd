//! The forms that every family shares: `apply`, `plan` and `output_spec` agree.

use clprim::num_complex::Complex32;
use clprim::*;

use crate::common::device;

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(device(), shape, values).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f32> {
    tensor.to_vec().unwrap()
}

fn result_of<F: Family>(plan: &Plan<F>) -> Tensor {
    Tensor::empty(device(), plan.spec("y").unwrap()).unwrap()
}

#[test]
fn families_of_many_inputs_plan_from_specs() {
    let (a, b) = (tensor(&[2, 1], &[1.0, 4.0]), tensor(&[2, 2], &[2.0, 3.0, 5.0, 6.0]));
    let (inputs, specs) = ([&a, &b], [a.spec(), b.spec()]);

    let join = Concatenate::new().axis(-1);
    let plan = join.plan(device(), &specs).unwrap();
    let y = result_of(&plan);
    plan.run(ConcatenateArgs::new(&inputs, &y)).unwrap();
    assert_eq!((values(&y), y.spec()), (vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &join.output_spec(&specs).unwrap()));

    let dot = Expression::new("a * b", &["a", "b"]).reduce(Reduction::Sum, &[-1]);
    let plan = dot.plan(device(), &specs).unwrap();
    let y = result_of(&plan);
    plan.run(ExpressionArgs::new(&inputs, &y)).unwrap();
    assert_eq!((values(&y), y.spec()), (vec![5.0, 44.0], &dot.output_spec(&specs).unwrap()));
    assert!(join.output_spec(&[]).is_err() && dot.output_spec(&specs[..1]).is_err());
}

#[test]
fn random_plans_draw_what_the_one_call_form_does() {
    let spec = TensorSpec::new(DType::F32, &[64]).unwrap();
    let plan = Uniform::new().plan(device(), &spec).unwrap();
    let x = result_of(&plan);
    plan.run(RandomArgs::new(&x, 7)).unwrap();
    assert_eq!(values(&x), values(&Uniform::new().apply(device(), &spec, 7).unwrap()));

    let dropout = Dropout::new(0.5);
    let y = Tensor::empty(device(), &dropout.output_spec(&spec).unwrap()).unwrap();
    dropout.plan(device(), &spec).unwrap().run(DropoutArgs::new(&x, &y, 3)).unwrap();
    assert_eq!(values(&y), values(&dropout.apply(&x, 3).unwrap()));
}

#[test]
fn a_gradient_may_overwrite_dy_unless_it_accumulates() {
    // Ragged rows, long enough to be split between groups.
    let spec = TensorSpec::new(DType::F32, &[3, 40_001]).unwrap();
    let random = |seed| Normal::new().apply(device(), &spec, seed).unwrap();
    let x = random(1);
    type Pass<'a> = &'a dyn Fn(&Tensor, &Tensor, bool) -> Result<()>;
    let passes: [Pass; 3] = [
        &|dy, dx, add| Unary::new(Activation::Gelu).backward().accumulate(add).run(UnaryBackwardArgs::new(&x, dy, dx)),
        &|dy, dx, add| Softmax::new().backward().accumulate(add).run(SoftmaxBackwardArgs::new(&x, dy, dx)),
        &|dy, dx, add| Dropout::new(0.5).backward().accumulate(add).run(DropoutBackwardArgs::new(dy, dx, 5)),
    ];
    for pass in passes {
        let (dy, dx) = (random(2), random(3));
        pass(&dy, &dx, false).unwrap();
        pass(&dy, &dy, false).unwrap();
        assert_eq!(values(&dy), values(&dx));
        assert_eq!(pass(&dy, &dy, true).unwrap_err().to_string(), "output dx overlaps dy in memory");
    }
}

#[test]
fn a_bias_can_be_added_in_one_call() {
    let (x, bias) = (tensor(&[1, 1, 2], &[1.0, 2.0]), tensor(&[1], &[10.0]));
    assert_eq!(values(&Gemm::new().trans_b(true).apply_with_bias(&x, &x, &bias).unwrap()), [15.0]);
    assert_eq!(values(&Conv::new().apply_with_bias(&x, &x, &bias).unwrap()), [15.0]);
}

#[test]
fn a_plan_shows_complex_operands_as_they_were_given() {
    let x = Tensor::from_slice(device(), &[2, 3], &[Complex32::ONE; 6]).unwrap().permute(&[1, 0]).unwrap();
    let plan = Fft::new().plan(device(), x.spec()).unwrap();
    assert_eq!(plan.spec("x").unwrap(), x.spec());
    assert_eq!(plan.spec("y").unwrap(), &Fft::new().output_spec(x.spec()).unwrap());

    let y = Tensor::full(device(), &[3, 2], 0.0f32).unwrap();
    let plan = ComplexUnary::magnitude().plan_for(ComplexUnaryArgs::new(&x, &y)).unwrap();
    assert_eq!([plan.spec("a").unwrap(), plan.spec("y").unwrap()], [x.spec(), y.spec()]);
}

#[test]
fn a_transform_keeps_to_its_scratch_limit() {
    let x = TensorSpec::new(DType::ComplexF32, &[64, 1 << 18]).unwrap();

    assert!(Fft::new().scratch_limit(2 << 20).in_place(true).plan(device(), &x).unwrap().scratch_bytes() <= 2 << 20);
    let refusal = Fft::new().scratch_limit(64).in_place(true).plan(device(), &x).unwrap_err();
    assert!(refusal.to_string().contains("scratch_limit"), "{refusal}");
}
