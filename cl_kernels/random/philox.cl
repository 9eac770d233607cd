// Random numbers as pure functions of a seed and an element's row-major position, for the elementwise engine, which
// splits the work. So they depend on neither the launch nor the layout.
//
// The generator is Philox-2x32 with ten rounds (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
// 1, 2, 3", 2011). Its counter is the position and the seed's high half; its key is the seed's low half.

#define uintv VECTOR(uint, WIDTH)

// Gives the first 32 random bits, and leaves 32 more in `second`.
FUNCTION uintv philox(const intv position, const ulong seed, uintv* second) {
    uintv left = CONVERT(uint, WIDTH, position), right = (uint)(seed >> 32);
    UNROLL for (uint turn = 0; turn < 10; turn++) {
#if FOR_CPU && WIDTH > 1
        const uintv high = CONVERT(uint, WIDTH, CONVERT(ulong, WIDTH, left) * 0xd256d193ul >> 32);
#else
        const uintv high = mul_hi(left, (uintv)0xd256d193u);
#endif
        const uintv low = left * 0xd256d193u;
        left = high ^ right ^ ((uint)seed + turn * 0x9e3779b9u);
        right = low;
    }
    *second = right;
    return left;
}

// One of the 2^24 evenly spaced numbers from 0 up to, but not including, 1.
FUNCTION realv fraction_of(const uintv bits) { return CONVERT(real, WIDTH, CONVERT(int, WIDTH, bits >> 8)) * 0x1p-24f; }

FUNCTION realv draw_uniform(const intv position, const ulong seed) {
    uintv unused;
    return fraction_of(philox(position, seed, &unused));
}

// The Box-Muller transform. The radius takes all 32 bits, so the tails reach 6.6 deviations.
FUNCTION realv draw_normal(const intv position, const ulong seed) {
    uintv angle;
    const realv tail = CONVERT(real, WIDTH, philox(position, seed, &angle) | 1u) * 0x1p-32f;
    return sqrt(-2.0f * log(tail)) * cospi(2.0f * fraction_of(angle));
}
