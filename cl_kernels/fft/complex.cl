// Complex numbers of WIDTH lanes, with the real and imaginary parts in separate vectors.
//
//     in memory   [ r0 i0 r1 i1 r2 i2 r3 i3 ]   -- separate --->   re [ r0 r1 r2 r3 ]
//                                               <- interleave --   im [ i0 i1 i2 i3 ]

typedef VECTOR(real, 2) Pair;
typedef struct {
    realv re, im;
} Complex;

FUNCTION Complex complex_of(realv re, realv im) {
    const Complex z = {re, im};
    return z;
}

// The same number in every lane.
FUNCTION Complex from_pair(Pair pair) { return complex_of((realv)(pair.x), (realv)(pair.y)); }
FUNCTION Complex zero(void) { return complex_of((realv)(0), (realv)(0)); }
FUNCTION Complex conjugate(Complex z) { return complex_of(z.re, -z.im); }
FUNCTION Complex times(Complex a, Complex b) {
    return complex_of(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

// WIDTH numbers as they lie in memory, each real part before its imaginary part. No vector holds 16 of them.
#if WIDTH < 16
#if WIDTH == 1
#define INTERLEAVED 2
#define interleave(z) ((Pair)((z).re, (z).im))
#elif WIDTH == 4
#define INTERLEAVED 8
#define interleave(z) (((VECTOR(real, 8))((z).re, (z).im)).s04152637)
#else
#define INTERLEAVED 16
#define interleave(z) (((VECTOR(real, 16))((z).re, (z).im)).s08192a3b4c5d6e7f)
#endif
typedef VECTOR(real, INTERLEAVED) Interleaved;
FUNCTION Complex separate(Interleaved parts) { return complex_of(parts.even, parts.odd); }
#endif
