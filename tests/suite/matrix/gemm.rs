use crate::common::check_random;

#[test]
fn random_products_match_the_reference() {
    check_random("gemm", 16);
}
