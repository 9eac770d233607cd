// What all FFT kernels share. A line is the points of one transform; a launch takes a batch of lines from a source
// to a target. Every kernel transforms forward: an inverse conjugates at both ends.
//
//               point 0       point 1       point 2
//     line 0    re . im . . . re . im . . . re . im . . .
//               |<-->|        |<----------->|
//                part              step
//     line 1    re . im . . . re . im . . . re . im . . .     starts where the batch's strides say (`line_at`)
//
// RANK            the axes of the batch, innermost first
// SOURCE, TARGET  their storage types
//
// On each side, point k of a line lies `k * step` from its start, and the imaginary part `part` further on. Only the
// first `reals` real parts and `imaginaries` imaginary parts exist; others read as zero and are not written. That
// covers padding, real data, and real samples taken two at a time as one point.

// The symmetry of a real transform. One of even length is a complex one of half the length.
#define PLAIN 1
#define UNFOLD 2  // real to complex, even length: the result becomes the spectrum's `length + 1` points
#define FOLD 3    // complex to real, even length: the reverse, before the transform
#define MIRROR 4  // complex to real, odd length: the upper half of the spectrum follows from the lower

// Where a line starts on each side, and its column if it is part of a longer transform.
typedef struct {
    index_t source, target, column;
} Line;

FUNCTION Line line_at(const Sizes* s, index_t number) {
    Line line = {0, 0, 0};
    UNROLL for (int axis = 0; axis < RANK; axis++) {
        const index_t digit = axis + 1 < RANK ? take_digit(&number, s->batch[axis]) : number;
        line.source += digit * s->source_strides[axis];
        line.target += digit * s->target_strides[axis];
        line.column += digit * s->column_strides[axis];
    }
    return line;
}

// Root of unity k of a long transform, as a product from two tables of about the square root of its length.
FUNCTION Pair long_root(const global Pair* roots, int fine_bits, index_t k) {
    const index_t fine_count = (index_t)1 << fine_bits;
    const Pair fine = roots[k & (fine_count - 1)], coarse = roots[fine_count + (k >> fine_bits)];
    return (Pair)(fine.x * coarse.x - fine.y * coarse.y, fine.x * coarse.y + fine.y * coarse.x);
}

// Folds or unfolds points k and `length - k`, given root k of the real length. Unfolding doubles the spectrum.
FUNCTION void fold(Complex* low, Complex* high, Complex root) {
    const Complex sum = complex_of(low->re + high->re, low->im - high->im);
    const Complex twiddled = times(complex_of(low->im + high->im, high->re - low->re), root);
    *low = complex_of(sum.re + twiddled.re, sum.im + twiddled.im);
    *high = complex_of(sum.re - twiddled.re, twiddled.im - sum.im);
}

// The arguments that every kernel starts with. `factors` multiply the points as they come in.
#define ENDS_ARGUMENTS                                                                       \
    INPUT(SOURCE, source), OUTPUT(TARGET, target), INPUT(Pair, roots), INPUT(Pair, factors), \
        const real source_sign, const real scale_re, const real scale_im

typedef struct {
    const global SOURCE* source;
    global TARGET* target;
    const global Pair *roots, *factors;
    real source_sign, scale_re, scale_im;
} Ends;

#define OPEN_ENDS(name) \
    OPEN(source);       \
    OPEN(target);       \
    OPEN(roots);        \
    OPEN(factors);      \
    const Ends name = {source, target, roots, factors, source_sign, scale_re, scale_im}
