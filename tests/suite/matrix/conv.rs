use crate::common::check_random;

#[test]
fn random_convolutions_match_the_reference() {
    check_random("conv", 12);
}

#[test]
fn random_transposed_convolutions_match_the_reference() {
    check_random("conv_transpose", 4);
}
