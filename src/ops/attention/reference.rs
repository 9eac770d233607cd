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
    /// After dropout.
    weights: Vec<f64>,
    /// The gradient of each score.
    slopes: Vec<f64>,
}

struct Definition<'a> {
    of: &'a Attention,
    has_bool_mask: bool,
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
        let length =
            self.inputs.get("lengths").get(query / of.positions / of.heads).map_or(of.keys, |&length| length as usize);
        let horizon = (query % of.positions) as i64 + of.reach - (of.keys - length) as i64;
        let is_forgotten = of.window.is_some_and(|window| ((key + window) as i64) < horizon);
        if key >= length || key as i64 >= horizon || is_forgotten {
            return f64::NEG_INFINITY;
        }
        let bias = of.mask.as_ref().map_or(0.0, |mask| {
            let place = unravel(query * of.keys + key, &[of.batches, of.heads, of.positions, of.keys]);
            let index = mask.iter().zip(&place[4 - mask.len()..]).fold(0, |index, (size, at)| index * size + at % size);
            let element = self.inputs.get("mask")[index];
            // A logarithm takes true to 0, and false to negative infinity.
            if self.has_bool_mask { element.ln() } else { element }
        });
        of.scale * self.dot(of.key_depth, ("q", query), ("k", self.first_key(query) + key)) + bias
    }

    /// What dropout multiplies a weight by.
    fn gain(&self, query: usize, key: usize) -> f64 {
        let Some((chance, seed)) = self.of.dropout else { return 1.0 };
        let (chance, [low, high]) = (f64::from(chance as f32), [seed as u32, (seed >> 32) as u32]);
        let query_salt = mixed(low.wrapping_add(mixed(high.wrapping_add(0x9e37_79b9))));
        let key_salt = mixed(query_salt.wrapping_add(high).wrapping_add(0x7f4a_7c15));
        let bits = mixed(mixed(query as u32 ^ query_salt).wrapping_add(mixed(key as u32 ^ key_salt)));
        if f64::from(bits >> 8) / f64::from(1 << 24) < chance { 0.0 } else { 1.0 / (1.0 - chance) }
    }

    fn row(&self, query: usize) -> &Row {
        self.rows[query].get_or_init(|| {
            let scores: Vec<_> = (0..self.of.keys).map(|key| self.score(query, key)).collect();
            let largest = scores.iter().copied().filter(|score| score.is_finite()).reduce(f64::max).unwrap_or(0.0);
            let total: f64 = scores.iter().map(|score| (score - largest).exp()).sum();
            let weight = |score: &f64| if total == 0.0 { 0.0 } else { (score - largest).exp() / total };
            let weights: Vec<_> = scores.iter().map(weight).collect();
            let keys = if self.inputs.0.contains_key("dy") { self.of.keys } else { 0 };
            let pull = |key| {
                self.gain(query, key) * self.dot(self.of.value_depth, ("dy", query), ("v", self.first_key(query) + key))
            };
            let pulls: Vec<_> = (0..keys).map(pull).collect();
            let mean: f64 = weights.iter().zip(&pulls).map(|(weight, pull)| weight * pull).sum();
            let slopes =
                weights.iter().zip(&pulls).map(|(weight, pull)| self.of.scale * weight * (pull - mean)).collect();
            let weights = weights.iter().enumerate().map(|(key, weight)| weight * self.gain(query, key)).collect();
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

/// MurmurHash3's finaliser.
fn mixed(bits: u32) -> u32 {
    let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

pub fn reference<'a>(of: &'a Attention, has_bool_mask: bool, inputs: &'a HostTensors) -> Reference<'a> {
    let rows = (0..of.batches * of.heads * of.positions).map(|_| OnceCell::new()).collect();
    let definition = Rc::new(Definition { of, has_bool_mask, inputs, rows });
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
