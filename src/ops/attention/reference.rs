//! Attention by its definition, one query at a time.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Attention;
use crate::plan::{HostTensors, Reference};
use crate::shape::unravel;

/// One query's softmax.
struct Row {
    largest: f64,
    total: f64,
    weights: Vec<f64>,
    /// The gradient of each score.
    slopes: Vec<f64>,
}

struct Definition<'a> {
    of: &'a Attention,
    inputs: &'a HostTensors,
    /// Made on demand, since a large problem is only sampled.
    rows: Vec<OnceCell<Row>>,
}

impl Definition<'_> {
    /// The row of `k` and `v` that is the first key of `query`'s head.
    fn first_key(&self, query: usize) -> usize {
        query / self.of.positions / (self.of.heads / self.of.key_heads) * self.of.keys
    }

    fn dot(&self, depth: usize, (a, a_row): (&str, usize), (b, b_row): (&str, usize)) -> f64 {
        let (a, b) = (self.inputs.get(a), self.inputs.get(b));
        a[a_row * depth..][..depth].iter().zip(&b[b_row * depth..]).map(|(a, b)| a * b).sum()
    }

    fn score(&self, query: usize, key: usize) -> f64 {
        let of = self.of;
        if key as i64 >= (query % of.positions) as i64 + of.reach {
            return f64::NEG_INFINITY;
        }
        let bias = of.mask.as_ref().map_or(0.0, |mask| {
            let place = unravel(query * of.keys + key, &[of.batches, of.heads, of.positions, of.keys]);
            let index = mask.iter().zip(&place[4 - mask.len()..]).fold(0, |index, (size, at)| index * size + at % size);
            self.inputs.get("mask")[index]
        });
        of.scale * self.dot(of.key_depth, ("q", query), ("k", self.first_key(query) + key)) + bias
    }

    fn row(&self, query: usize) -> &Row {
        self.rows[query].get_or_init(|| {
            let scores: Vec<_> = (0..self.of.keys).map(|key| self.score(query, key)).collect();
            let largest = scores.iter().copied().filter(|score| score.is_finite()).reduce(f64::max).unwrap_or(0.0);
            let total: f64 = scores.iter().map(|score| (score - largest).exp()).sum();
            let weight = |score: &f64| if total == 0.0 { 0.0 } else { (score - largest).exp() / total };
            let weights: Vec<_> = scores.iter().map(weight).collect();
            let keys = if self.inputs.0.contains_key("dy") { self.of.keys } else { 0 };
            let pull = |key| self.dot(self.of.value_depth, ("dy", query), ("v", self.first_key(query) + key));
            let pulls: Vec<_> = (0..keys).map(pull).collect();
            let mean: f64 = weights.iter().zip(&pulls).map(|(weight, pull)| weight * pull).sum();
            let slopes =
                weights.iter().zip(&pulls).map(|(weight, pull)| self.of.scale * weight * (pull - mean)).collect();
            Row { largest, total, weights, slopes }
        })
    }

    /// One element of the sum of `tensor`'s rows that a query's `factors` weigh.
    fn over_keys(&self, index: usize, tensor: &str, depth: usize, factors: fn(&Row) -> &[f64]) -> f64 {
        let (query, values) = (index / depth, self.inputs.get(tensor));
        let terms = factors(self.row(query)).iter().zip(self.first_key(query)..);
        terms.map(|(factor, key)| factor * values[key * depth + index % depth]).sum()
    }

    /// The same for a key, over all the queries of the heads that share it.
    fn over_queries(&self, index: usize, tensor: &str, depth: usize, factors: fn(&Row) -> &[f64]) -> f64 {
        let (key, values) = (index / depth, self.inputs.get(tensor));
        let count = self.of.heads / self.of.key_heads * self.of.positions;
        let queries = (key / self.of.keys * count..).take(count);
        queries.map(|query| factors(self.row(query))[key % self.of.keys] * values[query * depth + index % depth]).sum()
    }
}

pub fn reference<'a>(of: &'a Attention, inputs: &'a HostTensors) -> Reference<'a> {
    let rows = (0..of.batches * of.heads * of.positions).map(|_| OnceCell::new()).collect();
    let definition = Rc::new(Definition { of, inputs, rows });
    let [y, statistics, dq, dk, dv] = [(); 5].map(|()| definition.clone());
    Reference::default()
        .each("y", move |index| y.over_keys(index, "v", of.value_depth, |row| &row.weights))
        .each("statistics", move |index| {
            let row = statistics.row(index / 2);
            [row.largest, row.total][index % 2]
        })
        .each("dq", move |index| dq.over_keys(index, "k", of.key_depth, |row| &row.slopes))
        .each("dk", move |index| dk.over_queries(index, "q", of.key_depth, |row| &row.slopes))
        .each("dv", move |index| dv.over_queries(index, "dy", of.value_depth, |row| &row.weights))
}
