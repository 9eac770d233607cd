//! The plain definition of a matrix product and its gradients.

use std::rc::Rc;

use super::Gemm;
use crate::ops::shared::fused::FusedReference;
use crate::plan::{HostTensors, Problem, Reference};
use crate::shape::{ravel, unravel};

/// Finds the elements of one factor, which may be transposed and broadcast.
#[derive(Clone, Copy)]
struct Matrices<'a> {
    shape: &'a [usize],
    transposed: bool,
}

impl Matrices<'_> {
    /// Which of this factor's matrices the product at `batch` uses.
    fn matrix(self, batch: &[usize]) -> usize {
        let own = &self.shape[..self.shape.len() - 2];
        let position: Vec<_> = batch[batch.len() - own.len()..].iter().zip(own).map(|(at, size)| at % size).collect();
        ravel(&position, own)
    }

    fn index(self, matrix: usize, row: usize, column: usize) -> usize {
        let (height, width) = (self.shape[self.shape.len() - 2], self.shape[self.shape.len() - 1]);
        matrix * height * width + if self.transposed { column * width + row } else { row * width + column }
    }

    /// The inverse of `index`.
    fn locate(self, index: usize) -> (usize, usize, usize) {
        let (height, width) = (self.shape[self.shape.len() - 2], self.shape[self.shape.len() - 1]);
        let (matrix, row, column) = (index / (height * width), index / width % height, index % width);
        if self.transposed { (matrix, column, row) } else { (matrix, row, column) }
    }
}

pub fn reference<'a>(gemm: &'a Gemm, problem: &'a Problem, inputs: &'a HostTensors) -> Reference<'a> {
    let &Gemm { ref fields, ref batch, rows, columns, depth } = gemm;
    let left = Matrices { shape: &fields.a, transposed: fields.trans_a };
    let right = Matrices { shape: &fields.b, transposed: fields.trans_b };
    let (a, b, alpha) = (inputs.get("a"), inputs.get("b"), fields.alpha);
    let matrices_at = move |product: usize| {
        let position = unravel(product, batch);
        (left.matrix(&position), right.matrix(&position))
    };
    let sum = move |index: usize| {
        let ((of_a, of_b), row, column) =
            (matrices_at(index / (rows * columns)), index / columns % rows, index % columns);
        alpha * (0..depth).map(|k| a[left.index(of_a, row, k)] * b[right.index(of_b, k, column)]).sum::<f64>()
    };
    let fused =
        FusedReference { inputs, activation: fields.activation, beta: fields.beta.unwrap_or(0.0), bias_step: 1 };
    if !problem.settings().is_backward() {
        return fused.forward(sum);
    }
    let (reference, for_a) = fused.backward(sum);
    let (for_b, products) = (Rc::clone(&for_a), batch.iter().product());
    let da = move |index| {
        let (matrix, row, k) = left.locate(index);
        let terms =
            (0..products).map(|product| (product, matrices_at(product))).filter(|(_, (of_a, _))| *of_a == matrix);
        let for_a = &for_a;
        let terms = terms.flat_map(|(product, (_, of_b))| {
            (0..columns)
                .map(move |column| for_a[(product * rows + row) * columns + column] * b[right.index(of_b, k, column)])
        });
        alpha * terms.sum::<f64>()
    };
    let db = move |index| {
        let (matrix, k, column) = right.locate(index);
        let terms =
            (0..products).map(|product| (product, matrices_at(product))).filter(|(_, (_, of_b))| *of_b == matrix);
        let for_b = &for_b;
        let terms = terms.flat_map(|(product, (of_a, _))| {
            (0..rows).map(move |row| for_b[(product * rows + row) * columns + column] * a[left.index(of_a, row, k)])
        });
        alpha * terms.sum::<f64>()
    };
    reference.each("da", da).each("db", db)
}
