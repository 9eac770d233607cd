//! Elementwise operations, reductions, pooling, norms, losses and optimisers.

use crate::common::check_random;

macro_rules! random_problems {
    ($($op:ident: $cases:literal),+ $(,)?) => {
        mod random_problems {$(
            #[test]
            fn $op() {
                super::check_random(stringify!($op), $cases);
            }
        )+}
    };
}

random_problems!(copy: 4, fill: 2, reduce: 4, unary: 2, binary: 2, select: 2, expression: 2, softmax: 2, batch_norm: 4, layer_norm: 2, rms_norm: 2, group_norm: 2, cross_entropy: 2, nll: 2, mse: 2, sgd: 2, adam: 2, max_pool: 4, avg_pool: 4, adaptive_avg_pool: 2);
