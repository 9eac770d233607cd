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

random_problems!(copy: 4, fill: 2, reduce: 4);
