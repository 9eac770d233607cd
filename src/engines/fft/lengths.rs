//! The arithmetic of lengths: factors, radices, passes and padding.

/// No schedule has a butterfly for a larger prime.
pub const LARGEST_PRIME: usize = 61;

/// The prime factors of `length`, smallest first, if none is over `largest`.
pub fn factors_up_to(largest: usize, mut length: usize) -> Option<Vec<usize>> {
    let mut factors = Vec::new();
    for factor in 2..=largest {
        while length > 1 && length.is_multiple_of(factor) {
            factors.push(factor);
            length /= factor;
        }
    }
    (length == 1).then_some(factors)
}

/// The least length from `least` up that is a power of two times one of `odd_parts`.
fn least_multiple(least: usize, odd_parts: impl IntoIterator<Item = usize>) -> Option<usize> {
    odd_parts.into_iter().filter_map(|odd| least.div_ceil(odd).checked_next_power_of_two()?.checked_mul(odd)).min()
}

/// The least even length from `length` up whose prime factors are at most 7; 1 for 0 and 1.
pub fn next_fast_len(length: usize) -> usize {
    if length <= 1 {
        return 1;
    }
    let mut odd_parts = vec![1usize];
    for prime in [3, 5, 7] {
        let multiples = |odd| std::iter::successors(Some(odd), move |odd: &usize| odd.checked_mul(prime));
        odd_parts = odd_parts.into_iter().flat_map(|odd| multiples(odd).take_while(|&odd| odd <= length)).collect();
    }
    least_multiple(length.div_ceil(2), odd_parts).and_then(|half| half.checked_mul(2)).unwrap_or(length)
}

/// The size of the convolution by which Bluestein's algorithm transforms `length` points.
pub fn bluestein_size(length: usize) -> usize {
    least_multiple(2 * length, [1, 3, 5]).unwrap_or(length)
}

/// The fewest and most even radices whose product is `size`, largest first: primes, and `allowed` up to `largest`.
pub fn radices(size: usize, allowed: &[usize], largest: usize) -> Vec<usize> {
    fn search(size: usize, allowed: &[usize]) -> Option<Vec<usize>> {
        if size == 1 {
            return Some(Vec::new());
        }
        let dividing = allowed.iter().enumerate().filter(|&(_, &radix)| size.is_multiple_of(radix));
        let choices = dividing
            .filter_map(|(index, &radix)| Some([vec![radix], search(size / radix, &allowed[..=index])?].concat()));
        choices.min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
    }
    let mut allowed: Vec<_> = allowed.iter().copied().filter(|&radix| radix <= largest).collect();
    allowed.extend(factors_up_to(LARGEST_PRIME, size).unwrap_or_default());
    allowed.sort_unstable();
    allowed.dedup();
    search(size, &allowed).filter(|radices| !radices.is_empty()).unwrap_or(vec![1])
}

/// The lengths of the fewest passes, at least two and about equal, that each `fit` and whose product is `size`.
pub fn passes(size: usize, fits: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
    let factors = factors_up_to(LARGEST_PRIME, size)?;
    (2..=factors.len()).find_map(|count| {
        let mut lengths = vec![1; count];
        for factor in factors.iter().rev() {
            *lengths.iter_mut().min()? *= factor;
        }
        lengths.iter().all(|&length| fits(length)).then_some(lengths)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fast_length_is_the_next_even_one_with_small_factors() {
        let is_fast = |n: usize| n.is_multiple_of(2) && factors_up_to(7, n).is_some();
        for length in 2..3000 {
            assert_eq!(Some(next_fast_len(length)), (length..).find(|&n| is_fast(n)));
        }
        assert_eq!([0, 1, usize::MAX].map(next_fast_len), [1, 1, usize::MAX]);
    }

    #[test]
    fn radices_are_few_and_even() {
        let all: Vec<_> = (2..=16).collect();
        assert_eq!(radices(1024, &all, 16), [16, 8, 8]);
        assert_eq!(radices(1000, &all, 16), [10, 10, 10]);
        assert_eq!(radices(13 * 16, &all, 4), [13, 4, 4]);
    }

    #[test]
    fn a_long_transform_takes_as_few_passes_as_fit() {
        assert_eq!(passes(1 << 20, |length| length <= 1024).unwrap(), [1024, 1024]);
        assert_eq!(passes(1 << 26, |length| length <= 1024).unwrap(), [512, 512, 256]);
    }
}
