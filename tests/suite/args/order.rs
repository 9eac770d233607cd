//! Sorting, sampling, scans, extremes with their indices, and the losses on classes.

use clprim::*;

use super::Tensors;

#[test]
fn sort_and_top_k() -> Result<()> {
    let (t, sort) = (Tensors::of("sort"), Sort::new().descending(true));
    sort.run(SortArgs::new(&t["x"], &t["y"], &t["indices"]))?;
    sort.backward().run(SortBackwardArgs::new(&t["indices"], &t["dy"], &t["dx"]))?;
    t.assert_right();

    let t = Tensors::of("top_k");
    TopK::new(3).run(SortArgs::new(&t["x"], &t["y"], &t["indices"]))?;
    TopK::new(3).backward().run(SortBackwardArgs::new(&t["indices"], &t["dy"], &t["dx"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn sample() -> Result<()> {
    let (t, sample) = (Tensors::of("sample"), Sample::logits().top_k(4).top_p(0.0).samples(8).replacement(true));
    sample.run(SampleArgs::new(&t["x"], &t["y"], 21_474_836_487).temperature(2.0).top_p(0.75))?;
    t.assert_right();
    Ok(())
}

#[test]
fn scan() -> Result<()> {
    let (t, largest) = (Tensors::of("scan-max"), Scan::new(Cumulative::Max));
    largest.run(ScanArgs::new(&t["x"], &t["y"]).indices(&t["indices"]))?;
    largest.backward().run(ScanBackwardArgs::new(&t["dy"], &t["dx"]).indices(&t["indices"]))?;
    t.assert_right();

    let (t, log_sum) = (Tensors::of("scan-log_sum_exp"), Scan::new(Cumulative::LogSumExp));
    log_sum.run(ScanArgs::new(&t["x"], &t["y"]))?;
    log_sum.backward().run(ScanBackwardArgs::new(&t["dy"], &t["dx"]).x(&t["x"]).y(&t["y"]))?;
    t.assert_right();
    Ok(())
}

#[test]
fn extremes_with_indices() -> Result<()> {
    let (t, largest) = (Tensors::of("reduce-max-indices"), Reduce::new(Reduction::Max, &[-1]));
    largest.run(ReduceArgs::new(&t["x"], &t["y"]).indices(&t["indices"]))?;
    largest.backward().run(ReduceBackwardArgs::new(&t["dy"], &t["dx"]).indices(&t["indices"]))?;
    t.assert_right();
    assert_eq!(largest.apply_with_indices(&t["x"])?.1.to_vec::<i64>()?, t["indices"].to_vec::<i64>()?);
    Ok(())
}

#[test]
fn losses_on_classes() -> Result<()> {
    let (t, loss) = (Tensors::of("cross_entropy-smoothed"), CrossEntropy::new().label_smoothing(0.25));
    let (x, target, weight, statistics) = (&t["x"], &t["target"], &t["weight"], &t["statistics"]);
    loss.run(CrossEntropyArgs::new(x, target, &t["y"]).weight(weight).statistics(statistics))?;
    loss.backward().run(CrossEntropyBackwardArgs::new(x, target, statistics, &t["dy"], &t["dx"]).weight(weight))?;
    t.assert_right();

    let t = Tensors::of("nll-weighted");
    Nll::new().run(NllArgs::new(&t["x"], &t["target"], &t["y"]).weight(&t["weight"]))?;
    Nll::new().backward().run(NllBackwardArgs::new(&t["x"], &t["target"], &t["dy"], &t["dx"]).weight(&t["weight"]))?;
    t.assert_right();
    Ok(())
}
