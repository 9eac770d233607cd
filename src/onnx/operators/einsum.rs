//! Einstein's notation, as a chain of matrix products.

use super::operator::{ANY, Operator, one};
use super::site::Site;
use crate::Result;
use crate::error::{ensure, invalid};
use crate::onnx::graph::shown;
use crate::onnx::values::{Function, Value};

pub const OPERATORS: &[Operator] = &[one("Einsum", 1..=ANY, einsum).with("equation:text!")];

/// A letter, or for an axis of the ellipsis its distance from the end, which sorts below any letter.
type Label = u8;

struct Term {
    value: Value,
    labels: Vec<Label>,
}

/// The labels of `text`, in which an ellipsis stands for so many axes.
fn labels(text: &str, ellipsis: usize) -> Option<Vec<Label>> {
    let (before, after) = text.split_once("...").unwrap_or((text, ""));
    let middle = (0..if text.contains("...") { ellipsis as u8 } else { 0 }).rev();
    let is_plain = before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_alphabetic());
    is_plain.then(|| before.bytes().chain(middle).chain(after.bytes()).collect())
}

fn einsum(site: &Site<'_>) -> Result<Value> {
    let (equation, inputs) = (site.text("equation", "").replace(' ', ""), site.all()?);
    let unfit = || invalid!("the equation `{}` does not fit its inputs", shown(&equation));
    let (left, right) = equation.split_once("->").map_or((&equation[..], None), |(left, right)| (left, Some(right)));
    ensure!(inputs.len() <= 32 && left.split(',').count() == inputs.len(), "{}", unfit());
    let term = |(text, value): (&str, Value)| {
        let labels = labels(text, (value.rank() + 3).saturating_sub(text.len()));
        labels.filter(|labels| labels.len() == value.rank()).map(|labels| Term { value, labels }).ok_or_else(unfit)
    };
    let terms = left.split(',').zip(inputs).map(term).collect::<Result<Vec<_>>>()?;
    let uses = |label: Label| terms.iter().flat_map(|term| &term.labels).filter(|&&used| used == label).count();
    let ellipsis = (0..b'A').filter(|&label| uses(label) > 0).count();
    let implied = || "...".chars().chain(('A'..='z').filter(|&letter| uses(letter as u8) == 1)).collect();
    let wanted = labels(&right.map_or_else(implied, String::from), ellipsis).ok_or_else(unfit)?;
    ensure!(wanted.iter().all(|&label| uses(label) > 0), "{}", unfit());

    let needed =
        |from: usize| Vec::from_iter(terms[from..].iter().flat_map(|term| &term.labels).chain(&wanted).copied());
    let mut so_far = terms[0].keeping(&needed(1))?;
    for (index, next) in terms.iter().enumerate().skip(1) {
        let later = needed(index + 1);
        so_far = so_far.times(&next.keeping(&[&later[..], &so_far.labels].concat())?, &later)?;
    }
    so_far.arranged(&wanted)
}

impl Term {
    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn size(&self, label: Label) -> usize {
        self.axis(label).map_or(1, |axis| self.value.shape[axis])
    }

    fn arranged(&self, labels: &[Label]) -> Result<Value> {
        self.value.permute(&Vec::from_iter(labels.iter().filter_map(|&label| self.axis(label))))
    }

    /// Takes the diagonal of each repeated label, and sums over those that are not `needed`.
    fn keeping(&self, needed: &[Label]) -> Result<Self> {
        let (mut value, mut labels) = (self.value.clone(), self.labels.clone());
        for (axis, &label) in self.labels.iter().enumerate().rev() {
            if let Some(first) = self.axis(label).filter(|&first| first < axis) {
                let on_diagonal = value.positions(first)?.compare(Function::Equal, &value.positions(axis)?)?;
                value = on_diagonal.choose(&value, &Value::real(value.dtype, 0.0)?)?;
            } else if needed.contains(&label) {
                continue;
            }
            value = value.reduce("sum", &[axis])?.at(axis, 0)?.cast(value.dtype)?;
            labels.remove(axis);
        }
        Ok(Self { value, labels })
    }

    /// The product, summed over the shared labels that are not needed `later`.
    fn times(&self, other: &Self, later: &[Label]) -> Result<Self> {
        let (shared, rows): (Vec<_>, Vec<_>) = self.labels.iter().partition(|label| other.labels.contains(label));
        let (batch, depth): (Vec<_>, Vec<_>) = shared.iter().partition(|label| later.contains(label));
        let columns = Vec::from_iter(other.labels.iter().copied().filter(|label| !shared.contains(label)));
        let size = |&label: &Label| if self.size(label) == 1 { other.size(label) } else { self.size(label) };
        let matrices = |term: &Self, sides: [&[Label]; 2]| {
            let labels = [&batch[..], sides[0], sides[1]].concat();
            let whole = term.arranged(&labels)?.broadcast(&Vec::from_iter(labels.iter().map(size)))?;
            whole.regroup(batch.len()..labels.len(), &sides.map(|side| side.iter().map(size).product()))
        };
        let product = matrices(self, [&rows, &depth])?.product(&matrices(other, [&depth, &columns])?)?;
        let labels = [batch.clone(), rows, columns].concat();
        Ok(Self { value: product.reshape(&Vec::from_iter(labels.iter().map(size)))?, labels })
    }
}
