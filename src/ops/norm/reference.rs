//! The plain definition of the norms.

use super::{Kind, Norm};
use crate::ops::shared::samples::{broadcast_index, members, sum_to};
use crate::plan::{HostTensors, Reference};

pub fn norm<'a>(norm: &Norm, inputs: &HostTensors) -> Reference<'a> {
    let or = |name, at: usize, otherwise| inputs.get(name).get(at).copied().unwrap_or(otherwise);
    let parameter = |name, at, otherwise| or(name, broadcast_index(at, &norm.shape, &norm.parameters), otherwise);
    let (x, dy) = (inputs.get("x"), |at| or("dy", at, 0.0));
    let (mut normal, mut dx) = (x.to_vec(), x.to_vec());
    let (mut means, mut variances) = (inputs.get("mean").to_vec(), inputs.get("var").to_vec());
    let (mut centres, mut inverses) = (Vec::new(), Vec::new());
    for (slot, group) in members(&norm.shape, &norm.statistics).iter().enumerate() {
        let count = group.len() as f64;
        let mean_of = |value: &dyn Fn(usize) -> f64| group.iter().map(|&at| value(at)).sum::<f64>() / count;
        let centre = match norm.kind {
            Kind::Running => means[slot],
            Kind::RootMeanSquare => 0.0,
            Kind::Centred | Kind::Batch(_) => mean_of(&|at| x[at]),
        };
        let is_given = norm.kind == Kind::Running;
        let variance = if is_given { variances[slot] } else { mean_of(&|at| (x[at] - centre).powi(2)) };
        let inverse = 1.0 / (variance + norm.eps).sqrt();
        group.iter().for_each(|&at| normal[at] = (x[at] - centre) * inverse);

        let inner = |at| dy(at) * parameter("weight", at, 1.0);
        let through_mean = if is_given || norm.kind == Kind::RootMeanSquare { 0.0 } else { mean_of(&inner) };
        let through_variance = if is_given { 0.0 } else { mean_of(&|at| inner(at) * normal[at]) };
        group.iter().for_each(|&at| dx[at] = inverse * (inner(at) - through_mean - normal[at] * through_variance));

        if let Kind::Batch(Some(momentum)) = norm.kind {
            means[slot] += momentum * (centre - means[slot]);
            variances[slot] += momentum * (variance * count / (count - 1.0) - variances[slot]);
        }
        centres.push(centre);
        inverses.push(inverse);
    }
    let y = (0..x.len()).map(|at| normal[at] * parameter("weight", at, 1.0) + parameter("bias", at, 0.0));
    Reference::default()
        .all("y", y.collect())
        .all("statistics", [centres, inverses].concat())
        .all("mean", means)
        .all("var", variances)
        .all("dx", dx)
        .all("dweight", sum_to(&norm.shape, &norm.parameters, |at| dy(at) * normal[at]))
        .all("dbias", sum_to(&norm.shape, &norm.parameters, dy))
}
