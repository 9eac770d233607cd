// Reads and multiplies the blocks of layout.cl, alike on every unit.
//
// Blocks are read from a stage in local memory: `lines` lines of 16-byte chunks, cut into planes 4 chunks wide.
//
//               plane 0     plane 1          A line is one row of LEFT or one column of RIGHT, and runs along the depth.
//     line 0   | 0 1 2 3 | | 4 5 6 7 |       A `transposed` read takes a line as one depth instead.
//     line 1   | 0 1 2 3 | | 4 5 6 7 |
//     line 2   | 1 0 3 2 | | 5 4 7 6 |       Local memory serves 8 chunks at a time, if they lie in different banks. So
//     line 3   | 1 0 3 2 | | 5 4 7 6 |       the chunks are swizzled: one chunk of 8 lines, 4 chunks of 2 lines and 8 chunks
//     line 4   | 2 3 0 1 | | 6 7 4 5 |       of one line all cover every bank. In odd planes, pairs of lines change places.

#define CHUNK_DEPTH (4 * WORD_DEPTH)
#define BLOCK_DEPTH (8 * WORD_DEPTH)

// How a stage is laid out.
#define SWIZZLED 0
// Swizzled further, so that one chunk of 8 lines that are 2 or 4 apart covers every bank too.
#define SPREAD 1
// Planes of 2 chunks with no swizzle, which is what Intel's `load_rows` reads.
#define PLAIN 2

typedef struct {
    local uint4* chunks;
    int lines, order;
} Stage;

FUNCTION uint slot_of(const Stage* stage, const uint line, const uint chunk) {
    if (stage->order == PLAIN) return (chunk / 2 * stage->lines + line) * 2 + chunk % 2;
    const uint swizzle = stage->order == SPREAD ? line / 2 % 8 ^ line / 16 % 2 : line / 2 % 4;
    return ((chunk / 4 * stage->lines + line) * 4 + chunk % 4) ^ swizzle ^ chunk / 4 % 2 * 4;
}

// The chunk at `own + shared`, each a (line, chunk) with no bit in common with the other. `shared` is a constant in
// unrolled code, so a few addresses that are worked out from `own` serve all of a wave's blocks.
FUNCTION local uint4* chunk_at(const Stage* stage, const uint2 own, const uint2 shared) {
    const uint mine = slot_of(stage, own.x, own.y), step = slot_of(stage, shared.x, shared.y);
    return stage->chunks + (mine ^ step % 8) + step / 8 * 8;
}

// Reads block `block` from the wave's `first` row or column on, at `step` blocks along the depth. `first` must be a
// multiple of a power of two that is more than the wave's last block starts at.
FUNCTION void read_block(Wave* wave, uint* words, const int side, const Stage* stage, const bool transposed,
                         const uint first, const int block, const int step) {
    const uint lane = wave->lane;
    const uint skipped = block * (side == LEFT ? BLOCK_ROWS : BLOCK);
    const uint2 shared = transposed ? (uint2)(BLOCK * step, skipped / 8) : (uint2)(skipped, 2 * step);
#if UNIT == MMA
    // Lanes 8m to 8m + 7 give the lines of the 8 x 8 matrix that word m comes from.
    const uint outer = first + word_outer(side, 0, lane / 8), deep = word_depth(side, 0, lane / 8) / 4;
    const uint2 own = transposed ? (uint2)(8 * deep + lane % 8, outer / 8) : (uint2)(outer + lane % 8, deep);
    load_matrices(wave, words, chunk_at(stage, own, shared), transposed);
    if (UNIT_TYPE == TF32) UNROLL for (int r = 0; r < 4; r++) words[r] = rounded_to_tf32(words[r]);
#else
#if IS_INTEL
    if (side == RIGHT && !transposed && stage->order == PLAIN) {
        UNROLL for (int part = 0; part < 2; part++)
            load_rows(wave, words + part * RIGHT_WORDS / 2, chunk_at(stage, (uint2)(first + 8 * part, 0), shared));
        return;
    }
#endif
    if (transposed || (IS_INTEL && side == RIGHT)) {
        UNROLL for (int r = 0; r < BLOCK_WORDS(side); r++) {
            ushort numbers[2];
            UNROLL for (int upper = 0; upper < 2; upper++) {
                const uint2 place = number_place(side, lane, r, upper) + (uint2)(first, 0);
                const uint2 at = transposed ? place.yx : place;
                numbers[upper] = ((const local ushort*)chunk_at(stage, (uint2)(at.x, at.y / 8), shared))[at.y % 8];
            }
            words[r] = as_uint((ushort2)(numbers[0], numbers[1]));
        }
        return;
    }
    UNROLL for (int r = 0; r < BLOCK_WORDS(side); r += 4) {
        const uint word = word_depth(side, lane, r);
        const local uint4* chunk = chunk_at(stage, (uint2)(first + word_outer(side, lane, r), word / 4), shared);
#if UNIT == MFMA
        const uint2 read = ((const local uint2*)chunk)[word % 4 / 2];
#else
        const uint4 read = *chunk;
        words[r + 2] = read.z, words[r + 3] = read.w;
#endif
        words[r] = read.x, words[r + 1] = read.y;
    }
#endif
}

FUNCTION void multiply_blocks(Wave* wave, float* sums, const uint* left, const uint* right) {
#if UNIT == MMA
    EACH(part, 2) instruction(wave, sums + 4 * part, left, right + 2 * part);
#elif IS_INTEL
    EACH(part, 2) instruction(wave, sums + 8 * part, right + part * RIGHT_WORDS / 2, left);
#else
    instruction(wave, sums, right, left);
#endif
}

#if UNIT != MMA || UNIT_MODE != NATIVE
FUNCTION uint packed_pair(const float lower, const float upper) {
    if (UNIT_TYPE == BF16) return as_uint(to_bf16(2, (float2)(lower, upper)));
#if UNIT_MODE == NATIVE && !IS_INTEL
    return as_uint((half2)((half)lower, (half)upper));
#else
    uint2 words;
    vstore_half4_rte((float4)(lower, upper, 0, 0), 0, (half*)&words);
    return words.x;
#endif
}
#endif

// Rounds a block of sums to 16 bits, as the LEFT of another product whose depth is their columns.
FUNCTION void sums_as_left(Wave* wave, uint* left, const float* sums) {
#if UNIT == WMMA11
    // This lane has every other column, and needs them all.
    EACH(r, 4) {
        const uint mine = packed_pair(sums[2 * r], sums[2 * r + 1]), theirs = exchanged(wave, mine, 16);
        const uint even = wave->lane < 16 ? mine : theirs, odd = wave->lane < 16 ? theirs : mine;
        left[2 * r] = (even & 0xffff) | odd << 16, left[2 * r + 1] = even >> 16 | (odd & 0xffff0000);
    }
#else
    UNROLL for (int r = 0; r < LEFT_WORDS; r++) left[r] = packed_pair(sums[2 * r], sums[2 * r + 1]);
#endif
}

// The reverse of `read_block`, for a LEFT block that is not transposed.
FUNCTION void write_left(const Wave* wave, const uint* left, const Stage* stage, const uint first, const int block, const int step) {
    if (UNIT == WMMA11 && wave->lane >= 16) return;
    UNROLL for (int r = 0; r < LEFT_WORDS; r++) {
        const uint word = word_depth(LEFT, wave->lane, r);
        const uint2 own = (uint2)(first + word_outer(LEFT, wave->lane, r), word / 4);
        ((local uint*)chunk_at(stage, own, (uint2)(block * BLOCK_ROWS, 2 * step)))[word % 4] = left[r];
    }
}

// The sum, or the largest, of the values of all the lanes that share a row. Each of them gets the same bits.
FUNCTION float across_row(Wave* wave, float value, const bool by_sum) {
    EACH(bit, ROW_BITS) {
        const float theirs = as_float(exchanged(wave, as_uint(value), 1 << (FIRST_ROW_BIT + bit)));
        value = by_sum ? value + theirs : fmax(value, theirs);
    }
    return value;
}

// The lane's sums from `r` on that are neighbours in a row.
#define SumRun VECTOR(float, SUM_RUN)
FUNCTION SumRun sum_run(const float* sums, const int r) {
#if SUM_RUN == 1
    return sums[r];
#elif SUM_RUN == 2
    return (float2)(sums[r], sums[r + 1]);
#else
    return (float4)(sums[r], sums[r + 1], sums[r + 2], sums[r + 3]);
#endif
}

// Writes a block of sums to local memory, whose rows are `pitch` floats apart.
FUNCTION void write_sums(const Wave* wave, local float* corner, const int pitch, const float* sums) {
    UNROLL for (int r = 0; r < LANE_SUMS; r += SUM_RUN)
        *(local SumRun*)(corner + sum_row(wave->lane, held_row(r)) * pitch + sum_column(wave->lane, r)) = sum_run(sums, r);
}
