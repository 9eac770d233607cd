// Which lane of a wave holds which element, for each kind of matrix unit.
//
// A wave is the LANES work-items that issue one matrix instruction together. Whatever the unit, kernels see one
// product, of blocks. A word is 32 bits along the depth: two 16-bit numbers, the lower depth in the low half, or one tf32.
//
//            LEFT                  RIGHT                 sums
//        +-----------+         +-----------+         +-----------+
//     16 |           |      16 |           |      16 |           |      sums[row][column] +=
//   rows |           | columns |           |    rows |           |          left[row] . right[column]
//        +-----------+         +-----------+         +-----------+
//           8 words               8 words             16 columns
//
// A lane holds LEFT_WORDS, RIGHT_WORDS and LANE_SUMS of them in registers. Its sums lie in just one or two rows, so
// work along a row, such as a softmax, needs few exchanges. On AMD's and Intel's units that makes LEFT the second
// operand of the instruction.
//
// UNIT        MMA (NVIDIA), WMMA11, WMMA12 or MFMA (AMD), DPAS8 or DPAS16 (Intel)
// BLOCK_ROWS  16, or 8 for DPAS8, whose 8 lanes have room for no more
// UNIT_TYPE   F16, BF16 or TF32
// UNIT_MODE   NATIVE, the default, or one of the stand-ins of emulated.cl

#define MMA 1
#define WMMA11 2
#define WMMA12 3
#define MFMA 4
#define DPAS8 5
#define DPAS16 6
#if UNIT < MMA || UNIT > DPAS16
#error "unknown UNIT"
#endif
#define IS_INTEL (UNIT >= DPAS8)

#define F16 1
#define BF16 2
#define TF32 3
#define WORD_DEPTH (UNIT_TYPE == TF32 ? 1 : 2)

#define NATIVE 1
#define EXACT 2
#define LONE 3
#ifndef UNIT_MODE
#define UNIT_MODE NATIVE
#endif

// Registers need constant indices. The stand-ins need short code instead, since each of their barriers is slow to compile.
#if UNIT_MODE == NATIVE
#define EACH(i, count) UNROLL for (int i = 0; i < (count); i++)
#else
#define EACH(i, count) ROLLED for (int i = 0; i < (count); i++)
#endif

#define LEFT 0
#define RIGHT 1
#define BLOCK 16
#define LANE_SUMS (BLOCK_ROWS * BLOCK / LANES)
#define BLOCK_WORDS(side) ((side) == LEFT ? LEFT_WORDS : RIGHT_WORDS)

// The row or column of a lane's word `r`.
FUNCTION uint word_outer(const int side, const uint lane, const int r) {
    if (UNIT == MMA) return lane / 4 + 8 * (side == LEFT ? r % 2 : r / 2);
    return UNIT == DPAS8 && side == RIGHT ? r : lane % 16;
}

// Which of the 8 words along the depth it is. WMMA12 numbers them otherwise, but any order serves if both sides share it.
FUNCTION uint word_depth(const int side, const uint lane, const int r) {
    if (UNIT == MMA) return lane % 4 + 4 * (side == LEFT ? r / 2 : r % 2);
    if (IS_INTEL) return side == RIGHT ? lane : r;
    return UNIT == WMMA11 ? r : lane / 16 * LEFT_WORDS + r;
}

// The place of one number in a word, as (outer, depth). Only the right words of DPAS16 pair columns, not depths.
FUNCTION uint2 number_place(const int side, const uint lane, const int r, const int upper) {
    if (UNIT == DPAS16 && side == RIGHT) return (uint2)(2 * r + upper, lane);
    return (uint2)(word_outer(side, lane, r), word_depth(side, lane, r) * WORD_DEPTH + upper);
}

// A lane's sums lie in LANE_ROWS rows. This is the one of them that sum `r` is in.
#define LANE_ROWS (UNIT == MMA ? 2 : 1)
FUNCTION int held_row(const int r) { return UNIT == MMA ? r / 2 % 2 : 0; }

FUNCTION uint sum_row(const uint lane, const int held) { return (UNIT == MMA ? lane / 4 : lane % 16) + 8 * held; }

FUNCTION uint sum_column(const uint lane, const int r) {
    if (UNIT == MMA) return 8 * (r / 4) + 2 * (lane % 4) + r % 2;
    if (UNIT == WMMA11) return 2 * r + lane / 16;
    return IS_INTEL ? r : lane / 16 * LANE_SUMS + r;
}

// How many of a lane's sums are neighbours in a row, up to 4.
#if UNIT == MMA
#define SUM_RUN 2
#elif UNIT == WMMA11
#define SUM_RUN 1
#else
#define SUM_RUN 4
#endif

// The lanes that share a row differ in ROW_BITS bits of their numbers, from FIRST_ROW_BIT up.
#define FIRST_ROW_BIT (UNIT == MMA ? 0 : 4)
#define ROW_BITS (IS_INTEL ? 0 : UNIT == MMA || UNIT == MFMA ? 2 : 1)
