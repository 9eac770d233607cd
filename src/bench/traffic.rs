//! The least memory traffic that a problem can cause.

use serde_json::Value;

use crate::plan::{Operand, Place, Problem, Recipe, Role};

/// The bytes of the elements that `recipe` must touch, each read or written once.
pub fn bytes_moved(problem: &Problem, recipe: &Recipe) -> f64 {
    let bytes = |operand: &Operand| {
        let whole = operand.spec.len().min(operand.spec.span());
        // A gradient that is overwritten is written whole, with zeros where nothing was picked.
        let part = if operand.role == Role::Output { None } else { elements_touched(problem, operand) };
        let passes = if operand.role == Role::Updated { 2.0 } else { 1.0 };
        passes * part.map_or(whole, |part| part.min(whole)) as f64 * operand.spec.dtype().size() as f64
    };
    let operands = problem.signature().operands.iter().enumerate();
    operands.filter(|&(index, _)| recipe.uses(Place::Operand(index))).map(|(_, operand)| bytes(operand)).sum()
}

/// For an operand of which only a part may count, the most elements that do. Its gradient has the same part.
fn elements_touched(problem: &Problem, operand: &Operand) -> Option<usize> {
    if operand.name == "into" {
        return problem.operand("source").map(|source| source.spec.len());
    }
    let (shape, result) = (operand.spec.shape(), problem.operand("y")?.spec.shape());
    let field = |name: &str| problem.fields().get(name).unwrap_or(&Value::Null);
    // The product of the sizes, each cut down to `limit(axis)` where there is one.
    let clipped = |limit: &dyn Fn(usize) -> Option<usize>| {
        Some(shape.iter().enumerate().map(|(axis, &size)| limit(axis).map_or(size, |most| most.min(size))).product())
    };
    // Each result reads `taps` places along a spatial axis, so a larger stride skips some.
    let windowed = |taps: &dyn Fn(usize) -> Option<usize>| {
        clipped(&|axis| Some(result.get(axis)?.saturating_mul(taps(axis.checked_sub(2)?)?)))
    };
    match (problem.op(), operand.name.strip_prefix('d').unwrap_or(&operand.name)) {
        ("embedding", "w") | ("gather" | "index_select", "x") => Some(result.iter().product()),
        ("quantized_embedding", "codes" | "scales" | "zero_points") => {
            let weights = whole(&field("w")[0])? * whole(&field("w")[1])?;
            Some((operand.spec.len() as f64 / weights as f64 * result.iter().product::<usize>() as f64) as usize)
        }
        ("nll", "x") => shape.first().copied(),
        ("gemm", "c") if operand.role == Role::Input && field("beta").as_f64() == Some(0.0) => Some(0),
        ("pad", "x") => clipped(&|axis| result.get(axis).copied()),
        ("conv", "x") => windowed(&|axis| problem.operand("w")?.spec.shape().get(2 + axis).copied()),
        ("max_pool" | "avg_pool", "x") => windowed(&|axis| whole(field("kernel").get(axis).unwrap_or(field("kernel")))),
        ("interpolate", "x") => windowed(&|_| match field("mode").as_str()? {
            "nearest" => Some(1),
            "bilinear" => Some(2),
            _ => Some(4),
        }),
        ("attention", "k" | "v") if field("causal") == true => {
            let last_seen = *result.get(2)? as i64 + field("causal_offset").as_i64()?;
            clipped(&|axis| (axis == 2).then_some(last_seen.max(0) as usize))
        }
        _ => None,
    }
}

fn whole(number: &Value) -> Option<usize> {
    number.as_u64()?.try_into().ok()
}
