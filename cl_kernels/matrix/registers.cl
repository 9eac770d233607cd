// The matrix core for GPUs whose local memory is no faster than their cache. Nothing is staged and there is no barrier:
// each item loads its own squares of both factors, 4 x 4 at a time, and keeps ITEM_ROWS x ITEM_COLUMNS sums.
//
//                  +---+---+---+---+
//            b     | # |   |   |   | 4 depths      A group is a grid of items, ACROSS wide. The items of one row
//                  +---+---+---+---+               load the same square of a, and those of one column the same square
//       a  +---+   +---+---+---+---+               of b, so the cache does the sharing.
//          | # |   | # |   |   |   |
//          +---+   +---+---+---+---+               An item's squares are a whole grid apart, so that neighbouring items
//          |   |   |   |   |   |   |               load and store neighbouring quads.
//          +---+   +---+---+---+---+
//
// A_QUADS, B_QUADS                whether each load is an aligned vector of 4
// A_ALONG_DEPTH, B_ALONG_DEPTH    whether such vectors lie along the depth
// IN_HALF                         whether f16 factors are multiplied in f16, and summed in it for HALF_DEPTH at a time

#define DOWN (GROUP_SIZE / ACROSS)
#define real4 VECTOR(real, 4)
#define OF(f, name) ((f) == A ? A_##name : B_##name)
#define ROW_SQUARES (ITEM_ROWS / 4)
#define COLUMN_SQUARES (ITEM_COLUMNS / 4)
#define FOR_EACH_SUM UNROLL for (int r = 0; r < ITEM_ROWS; r++) UNROLL for (int c = 0; c < COLUMN_SQUARES; c++)

#if IN_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALF_DEPTH 32
typedef half4 Quad;
#define LOAD_ONE(type, pointer) (*(const global half*)(pointer))
#define LOAD_FOUR(type, pointer) as_half4(whole_vector(uint, 2, pointer))
#else
typedef real4 Quad;
#define LOAD_ONE(type, pointer) LOAD(type, 1, pointer)
#define LOAD_FOUR(type, pointer) LOAD_ALIGNED(type, 4, pointer)
#endif

typedef struct {
    const global A_TYPE* a;
    const global B_TYPE* b;
#if QUANTIZED
    Weights weights;
#endif
} Factors;

// Past the edge, the last row is read again: its results are never stored, and the loop needs no check.
FUNCTION void find_places(Place* places, const Sizes* s, const int f, const index_t batch, const index_t first) {
    const int lanes = OF(f, QUADS) && !OF(f, ALONG_DEPTH) ? 4 : 1;
    UNROLL for (int i = 0; i < 4; i++)
        places[i] = advanced(batch_place(s, f, batch), s, f, OUTER(f), min(first + i, s->count[OUTER(f)] - lanes));
#if QUANTIZED
    if (f == B) places[0].offset = padded_row(s, first);
#endif
}

// Gives `square[depth]`, with a lane for each of the 4 `places`. Depths from `end` on are zeros.
FUNCTION void load_square(Quad* square, const Factors* from, const Sizes* s, const int f, const Place* places,
                          const index_t depth, const index_t end) {
#if QUANTIZED
    if (f == B) {
        const index_t block = block_at(s, places[0].offset, depth);
        const uint4 words = load_codes(&from->weights, word_at(s, places[0].offset, depth)) >> ((uint)depth % WORD_CODES * CODE_BITS);
        const float4 scales = load_scales(&from->weights, block), zero_points = load_zero_points(&from->weights, block);
        UNROLL for (int i = 0; i < 4; i++) square[i] = centred(words, i, zero_points) * scales;
        return;
    }
#endif
    const bool along_depth = OF(f, QUADS) && OF(f, ALONG_DEPTH);
    Quad lines[4];
    UNROLL for (int i = 0; i < 4; i++) {
        const Place deep = advanced(NOWHERE, s, f, DEPTH, along_depth ? depth : depth + i);
        // A depth that either factor reads in quads has no ragged end.
        const bool is_there = (A_QUADS && A_ALONG_DEPTH) || (B_QUADS && B_ALONG_DEPTH) || depth + i < end;
        lines[i] = 0;
        UNROLL for (int lane = 0; lane < (OF(f, QUADS) ? 1 : 4); lane++) {
            const Place outer = places[along_depth ? i : lane];
            const index_t at = outer.offset + deep.offset;
            if (!(is_there & is_inside(s, f, outer, deep))) continue;
            if (OF(f, QUADS)) lines[i] = f == A ? LOAD_FOUR(A_TYPE, from->a + at) : LOAD_FOUR(B_TYPE, from->b + at);
            const Quad one = OF(f, QUADS) ? 0 : f == A ? LOAD_ONE(A_TYPE, from->a + at) : LOAD_ONE(B_TYPE, from->b + at);
            if (!OF(f, QUADS) && lane == 0) lines[i].x = one.x;
            if (lane == 1) lines[i].y = one.x;
            if (lane == 2) lines[i].z = one.x;
            if (lane == 3) lines[i].w = one.x;
        }
    }
    square[0] = along_depth ? (Quad)(lines[0].x, lines[1].x, lines[2].x, lines[3].x) : lines[0];
    square[1] = along_depth ? (Quad)(lines[0].y, lines[1].y, lines[2].y, lines[3].y) : lines[1];
    square[2] = along_depth ? (Quad)(lines[0].z, lines[1].z, lines[2].z, lines[3].z) : lines[2];
    square[3] = along_depth ? (Quad)(lines[0].w, lines[1].w, lines[2].w, lines[3].w) : lines[3];
}

typedef struct {
    Place rows[ROW_SQUARES][4], columns[COLUMN_SQUARES][4];
} Places;

FUNCTION void multiply(Quad (*sums)[COLUMN_SQUARES], const Factors* from, const Sizes* s, const Places* places,
                       const index_t first_depth, const index_t end) {
    ROLLED for (index_t depth = first_depth; depth < end; depth += 4) {
        Quad a[4], b[COLUMN_SQUARES][4];
        UNROLL for (int c = 0; c < COLUMN_SQUARES; c++) load_square(b[c], from, s, B, places->columns[c], depth, end);
        UNROLL for (int r = 0; r < ROW_SQUARES; r++) {
            load_square(a, from, s, A, places->rows[r], depth, end);
            UNROLL for (int k = 0; k < 4; k++) UNROLL for (int c = 0; c < COLUMN_SQUARES; c++) {
                sums[4 * r][c] += a[k].x * b[c][k];
                sums[4 * r + 1][c] += a[k].y * b[c][k];
                sums[4 * r + 2][c] += a[k].z * b[c][k];
                sums[4 * r + 3][c] += a[k].w * b[c][k];
            }
        }
    }
}

KERNEL matrix_registers(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    const Sizes sizes = in_own_phase(known(given)), *s = &sizes;
    Factors from;
    from.a = OPEN(a), from.b = OPEN(b);
#if QUANTIZED
    from.weights = OPEN_WEIGHTS(b);
#endif
    const Share share = share_of(s, DOWN * ITEM_ROWS, ACROSS * ITEM_COLUMNS);
    const index_t first_row = share.row + local_index() / ACROSS * 4, first_column = share.column + local_index() % ACROSS * 4;
    if (first_row >= s->count[ROWS] || first_column >= s->count[COLUMNS]) return;
    Places places;
    UNROLL for (int r = 0; r < ROW_SQUARES; r++) find_places(places.rows[r], s, A, share.batch, first_row + r * DOWN * 4);
    UNROLL for (int c = 0; c < COLUMN_SQUARES; c++) find_places(places.columns[c], s, B, share.batch, first_column + c * ACROSS * 4);

    real4 sums[ITEM_ROWS][COLUMN_SQUARES], totals[ITEM_ROWS][COLUMN_SQUARES];
    FOR_EACH_SUM sums[r][c] = totals[r][c] = 0;
#if IN_HALF
    for (index_t depth = share.first_depth; depth < share.end_depth; depth += HALF_DEPTH) {
        Quad partial[ITEM_ROWS][COLUMN_SQUARES];
        FOR_EACH_SUM partial[r][c] = 0;
        multiply(partial, &from, s, &places, depth, min(depth + HALF_DEPTH, share.end_depth));
        FOR_EACH_SUM sums[r][c] += convert_float4(partial[r][c]);
        if (LONG_SUMS) FOR_EACH_SUM CARRY(real4, totals[r][c], sums[r][c]);
    }
#elif LONG_SUMS
    ROLLED for (index_t depth = share.first_depth; depth < share.end_depth; depth += CARRY_TERMS) {
        multiply(sums, &from, s, &places, depth, min(depth + CARRY_TERMS, share.end_depth));
        FOR_EACH_SUM CARRY(real4, totals[r][c], sums[r][c]);
    }
#else
    multiply(sums, &from, s, &places, share.first_depth, share.end_depth);
#endif
    if (LONG_SUMS) FOR_EACH_SUM sums[r][c] += totals[r][c];

    const Results results = OPEN_RESULTS;
    ROLLED for (int turn = 0; turn < ITEM_ROWS; turn++) {
        const index_t row = first_row + turn / 4 * DOWN * 4 + turn % 4;
        const Spot in_row = spot_at(share.spot, s, ROWS, row);
        UNROLL for (int c = 0; c < COLUMN_SQUARES; c++) {
            // Shifting the sums along, where indexing by `turn` or `lane` would send them to memory.
            real4 run = sums[0][c];
            UNROLL for (int r = 1; r < ITEM_ROWS; r++) sums[r - 1][c] = sums[r][c];
            ROLLED for (int lane = 0; lane < 4; lane += WIDTH, run = run.yzwx) {
                const index_t column = first_column + c * ACROSS * 4 + lane;
                if (row >= s->count[ROWS] || column >= s->count[COLUMNS]) break;
#if WIDTH == 4
                finish_run(&results, spot_at(in_row, s, COLUMNS, column), run);
#else
                finish_run(&results, spot_at(in_row, s, COLUMNS, column), run.x);
#endif
            }
        }
    }
}
