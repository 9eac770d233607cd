//! Chooses among attention's kernels.

use serde::{Deserialize, Serialize};

use super::Attention;
use super::decoding::Decoding;
use super::tiled::Tiled;
use super::units::Units;
use super::vector::Vector;
use super::vector_decoding::VectorDecoding;
use crate::device_info::DeviceInfo;
use crate::engines::units::ON_UNITS;
use crate::error::Result;
use crate::plan::{PlanBuilder, Problem};

pub const ALGORITHMS: &[&str] = &["tiled", "vector", "decoding", "vector_decoding", ON_UNITS];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case")]
pub enum Parameters {
    Tiled(Tiled),
    Vector(Vector),
    Decoding(Decoding),
    VectorDecoding(VectorDecoding),
    Units(Units),
}

impl Parameters {
    /// Every candidate of the algorithm that is asked for. If none is, all of the likeliest one's and a few of the others'.
    pub fn space(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Vec<Self> {
        let tiled = Tiled::default_for(attention, problem, device).variations(attention).into_iter().map(Self::Tiled);
        let vector = Vector::default_for(attention, problem, device).variations().into_iter().map(Self::Vector);
        let decoding = Decoding::default_for(attention, problem, device).into_iter().flat_map(Decoding::variations);
        let units = Units::candidates(attention, problem, device).into_iter().map(Self::Units);
        let (tiled, vector, units): (Vec<_>, Vec<_>, Vec<_>) = (tiled.collect(), vector.collect(), units.collect());
        let decoding = decoding.map(Self::Decoding).collect();
        let vector_decoding = VectorDecoding::default_for(attention, problem, device).map(VectorDecoding::variations);
        let vector_decoding = vector_decoding.into_iter().flatten().map(Self::VectorDecoding).collect();
        let lists = match device.is_cpu() {
            true if VectorDecoding::suits(attention, device) => [vector_decoding, vector, tiled, decoding, units],
            true => [vector, vector_decoding, tiled, decoding, units],
            false if Decoding::suits(attention) => [decoding, units, tiled, vector, vector_decoding],
            false => [units, tiled, decoding, vector, vector_decoding],
        };
        let wanted = |first: &Self| problem.settings().algorithm.as_ref().is_none_or(|name| name == first.name());
        let mut lists = lists.into_iter().filter(|list| list.first().is_some_and(wanted));
        let likeliest = lists.next().unwrap_or_default();
        likeliest.into_iter().chain(lists.flat_map(|list| list.into_iter().take(2))).collect()
    }

    /// If the algorithm that is asked for does not apply, this is one that then fails to plan, and says why.
    pub fn default_for(attention: &Attention, problem: &Problem, device: &DeviceInfo) -> Self {
        let first = Self::space(attention, problem, device).into_iter().next();
        first.unwrap_or_else(|| Self::Tiled(Tiled::default_for(attention, problem, device)))
    }

    pub fn plan(&self, attention: &Attention, plan: &mut PlanBuilder<'_>) -> Result<()> {
        match self {
            Self::Tiled(tiled) => attention.plan_passes(plan, tiled),
            Self::Vector(vector) => attention.plan_passes(plan, vector),
            Self::Decoding(decoding) => {
                Decoding::check(plan.problem).and_then(|()| attention.plan_passes(plan, decoding))
            }
            Self::VectorDecoding(decoding) => attention.plan_passes(plan, decoding),
            Self::Units(units) => {
                // Whatever the results' dtypes, the weights have been rounded to that of q.
                plan.allow_error(plan.problem.tolerance(plan.so_far(), plan.problem.dtype()));
                attention.plan_passes(plan, &units.on(attention, plan.problem, plan.device)?)
            }
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Tiled(_) => "tiled",
            Self::Vector(_) => "vector",
            Self::Decoding(_) => "decoding",
            Self::VectorDecoding(_) => "vector_decoding",
            Self::Units(_) => ON_UNITS,
        }
    }
}
