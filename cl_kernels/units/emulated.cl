// Stand-ins for the functions of native.cl, for devices that lack the unit.
//
// EXACT   Lanes publish their registers in local memory, between barriers, and each works out its own part. This file
//         goes by the vendors' documents, from an element to its lane, while layout.cl goes from a lane to its
//         elements, so a slip in either gives wrong results.
// LONE    Those barriers would hide a kernel's own races from a simulator. So this has none: it makes the same accesses
//         to memory, and its sums mean nothing.

#if UNIT_MODE != NATIVE

#define UNIT_KERNEL KERNEL
#define quick_exp2 exp2
#define LANE_SPARE 16
#define MOST_COPIES 48

typedef struct {
    uint4 data;
    local uint4* to;
    int batch;
} Copy;

typedef struct {
    uint lane;
    local uint* published;
    int copies, batches;
    Copy pending[UNIT == MMA ? MOST_COPIES : 1];
} Wave;

#define DECLARE_WAVE(name)                                                 \
    local uint name##_spare[UNIT_MODE == EXACT ? GROUP_SIZE * LANE_SPARE : 1]; \
    Wave name;                                                             \
    name.lane = (uint)local_index() % LANES, name.copies = name.batches = 0; \
    name.published = name##_spare + (UNIT_MODE == EXACT) * (local_index() - name.lane) * LANE_SPARE

#define HELD(lane, r) wave->published[(lane) * LANE_SPARE + (r)]

// One instruction is c += a b', where a has A_ROWS rows and b has B_ROWS.
#define A_ROWS (IS_INTEL ? 8 : 16)
#define B_ROWS (UNIT == MMA || UNIT == DPAS8 ? 8 : 16)
#define A_HELD (UNIT == DPAS16 ? 4 : IS_INTEL ? 8 : LEFT_WORDS)
#define B_HELD (UNIT == MMA ? 2 : IS_INTEL ? 8 : LEFT_WORDS)
#define FIRST_OF_B 8

// Word `w` of a row of a, or of b if `first` is FIRST_OF_B.
FUNCTION uint published_word(const Wave* wave, const int first, const int row, const int w) {
    if (UNIT == MMA) return HELD(row % 8 * 4 + w % 4, first + (first ? w / 4 : row / 8 + w / 4 * 2));
    // Each half of the wave multiplies its own copy.
    if (UNIT == WMMA11) return HELD(row + wave->lane / 16 * 16, first + w);
    if (UNIT == WMMA12) return HELD(row + w / 2 % 2 * 16, first + w / 4 * 2 + w % 2);
    if (UNIT == MFMA) return HELD(row + w / 2 * 16, first + w % 2);
    if (first) return HELD(row, first + w);
    if (UNIT == DPAS8) return HELD(w, row);
    return (HELD(2 * w, row / 2) >> row % 2 * 16 & 0xffff) | HELD(2 * w + 1, row / 2) >> row % 2 * 16 << 16;
}

FUNCTION float16 published_row(const Wave* wave, const int first, const int row) {
    uint words[8];
    UNROLL for (int w = 0; w < 8; w++) words[w] = published_word(wave, first, row, w);
    const uint8 bits = vload8(0, words);
    if (UNIT_TYPE == TF32) return (float16)(as_float8(bits & 0xffffe000u), (float8)0);
    const ushort16 numbers = as_ushort16(bits);
    return UNIT_TYPE == BF16 ? from_bf16(16, numbers) : vload_half16(0, (const half*)&numbers);
}

// The lane and the register that hold c[i][j].
FUNCTION uint owner_of(const int i, const int j) {
    return UNIT == MMA ? i % 8 * 4 + j / 2 : j + 16 * (UNIT == WMMA11 ? i % 2 : UNIT == MFMA ? i / 4 : i / 8);
}
FUNCTION int register_of(const int i, const int j) {
    return UNIT == MMA ? i / 8 * 2 + j % 2 : UNIT == WMMA11 ? i / 2 : UNIT == MFMA ? i % 4 : i % 8;
}

// Not inlined, which saves the compiler a copy at every call.
static __attribute__((noinline)) void add_own_sums(const Wave* wave, float* c) {
    EACH(j, B_ROWS) {
        if (owner_of(0, j) != wave->lane % (UNIT == MMA ? 4 : 16)) continue;
        const float16 b = published_row(wave, FIRST_OF_B, j);
        EACH(i, A_ROWS) {
            if (owner_of(i, j) != wave->lane) continue;
            const float16 terms = published_row(wave, 0, i) * b;
            const float4 four = terms.lo.lo + terms.lo.hi + terms.hi.lo + terms.hi.hi;
            c[register_of(i, j)] += four.x + four.y + four.z + four.w;
        }
    }
}

FUNCTION void instruction(Wave* wave, float* c, const uint* a, const uint* b) {
#if UNIT_MODE == LONE
    UNROLL for (int r = 0; r < 8; r++) c[r % (A_ROWS * B_ROWS / LANES)] += (a[r % A_HELD] ^ b[r % B_HELD]) % 2;
#else
    UNROLL for (int r = 0; r < A_HELD; r++) HELD(wave->lane, r) = a[r];
    UNROLL for (int r = 0; r < B_HELD; r++) HELD(wave->lane, FIRST_OF_B + r) = b[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    add_own_sums(wave, c);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

FUNCTION void load_matrices(Wave* wave, uint* words, const local uint4* row, const bool transposed) {
#if UNIT_MODE == LONE
    vstore4(*row, 0, words);
#else
    vstore4(*row, 0, &HELD(wave->lane, 0));
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint line = wave->lane / 4, pair = wave->lane % 4, shift = line % 2 * 16;
    UNROLL for (int m = 0; m < 4; m++) {
        const uint lower = HELD(8 * m + 2 * pair, line / 2) >> shift, upper = HELD(8 * m + 2 * pair + 1, line / 2) >> shift;
        words[m] = transposed ? (lower & 0xffff) | upper << 16 : HELD(8 * m + line, pair);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

FUNCTION void load_rows(Wave* wave, uint* words, const local uint4* rows) {
    const local ushort* numbers = (const local ushort*)rows + wave->lane;
    UNROLL for (int r = 0; r < A_HELD; r++)
        words[r] = UNIT == DPAS8 ? ((const local uint*)rows)[8 * r + wave->lane] : numbers[32 * r] | (uint)numbers[32 * r + 16] << 16;
}

// A copy may land at any time before its wait. So this writes NaN at once, and the data as late as is allowed.
FUNCTION void start_copy(Wave* wave, local uint4* to, const global void* from, const bool wanted) {
    Copy* copy = wave->pending + wave->copies++;
    copy->data = 0, copy->to = to, copy->batch = wave->batches;
    if (wanted) copy->data = *(const global uint4*)from;
    *to = 0x7fff7fff;
}

FUNCTION void end_batch(Wave* wave) { wave->batches++; }

FUNCTION void await_batches(Wave* wave, const int pending) {
    int kept = 0;
    EACH(i, wave->copies) {
        const Copy* copy = wave->pending + i;
        if (copy->batch < wave->batches - pending) *copy->to = copy->data;
        else wave->pending[kept].data = copy->data, wave->pending[kept].to = copy->to, wave->pending[kept++].batch = copy->batch;
    }
    wave->copies = kept;
}

FUNCTION uint rounded_to_tf32(const uint bits) { return isnan(as_float(bits)) ? 0x7fffe000 : (bits + 0x1000) & 0xffffe000; }

FUNCTION uint exchanged(Wave* wave, uint value, const uint mask) {
#if UNIT_MODE == EXACT
    HELD(wave->lane, 0) = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = HELD(wave->lane ^ mask, 0);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

#endif
