// A product with at most eight columns, such as matrix x vector, for GPUs. Its time is that of reading `a`, which it
// does once, in vectors of A_LANES that go straight to registers.
//
// A group is a grid of ROW_ITEMS x DEPTH_ITEMS. Vectors, and neighbouring items, lie along whichever index is
// contiguous in `a`. In one step, items 0 to 3 of a grid of 2 x 2 read:
//
//           A_ALONG_DEPTH                      otherwise
//           depth ->                           rows ->
//     rows  [ 0 ][ 1 ]  \ ITEM_ROWS     depth  [ 0 ][ 1 ]  \ DEPTH_LANES
//       |   [ 0 ][ 1 ]  /                 |    [ 0 ][ 1 ]  /
//       v   [ 2 ][ 3 ]                    v    [ 2 ][ 3 ]
//           [ 2 ][ 3 ]                         [ 2 ][ 3 ]          [   ] is one vector
//
// An item multiplies what it has read by DEPTH_LANES depths of each of the THIN_COLUMNS columns of `b`. At the end its
// sums meet those of the other depths in local memory, as [sum][item]: a TEAM adds up each result, in a fixed order.
//
// A_ALIGNED        whether every vector of `a` is aligned
// SLICE_STEPS      0 if `b` is read in aligned vectors along the depth. If it cannot be, the group copies it to local
//                  memory in its own order, for this many steps at a time
// B_ALONG_DEPTH    whether that order is along the depth or along the columns
// SUM_PITCH, SLICE_PITCH   the distances between rows of local memory, which put neighbouring items on different banks

#define ROW_ITEMS (GROUP_SIZE / DEPTH_ITEMS)
#define ROW_LANES (A_ALONG_DEPTH ? 1 : A_LANES)
#define OWN_ROWS (ITEM_ROWS * ROW_LANES)
#define GROUP_ROWS (ROW_ITEMS * OWN_ROWS)
#define SUMS (THIN_COLUMNS * OWN_ROWS)
#define STEP_DEPTH (DEPTH_ITEMS * DEPTH_LANES)
#define SLICE_DEPTH (SLICE_STEPS * STEP_DEPTH)
#define FOR_EACH_SUM UNROLL for (int c = 0; c < THIN_COLUMNS; c++) UNROLL for (int r = 0; r < OWN_ROWS; r++)

#if A_ALIGNED
#define LOAD_A(pointer) LOAD_ALIGNED(A_TYPE, A_LANES, pointer)
#else
#define LOAD_A(pointer) LOAD(A_TYPE, A_LANES, pointer)
#endif

// Where an item's row `own` is among the group's rows.
FUNCTION int row_in_group(const int row_item, const int own) {
    if (A_ALONG_DEPTH) return row_item * ITEM_ROWS + own;
    return (own / ROW_LANES * ROW_ITEMS + row_item) * ROW_LANES + own % ROW_LANES;
}

// Past the edge, the last row or column is read again, and its results are never stored.
FUNCTION index_t offset_of(const Sizes* s, const Share* share, const int factor, const index_t outer) {
#if QUANTIZED
    if (factor == A) return padded_row(s, outer);
#endif
    const index_t last = s->count[OUTER(factor)] - (factor == A ? ROW_LANES : 1);
    return advanced(batch_place(s, factor, share->batch), s, factor, OUTER(factor), min(outer, last)).offset;
}

// Where lane `lane` of the first vector of a column lies in a slice. Its later vectors follow it.
FUNCTION int slice_row(const uint column, const uint lane) {
    return (B_ALONG_DEPTH ? column * DEPTH_LANES + lane : lane * THIN_COLUMNS + column) * SLICE_PITCH;
}

#if SLICE_STEPS
FUNCTION void copy_slice(local real* slice, const global B_TYPE* b, const Sizes* s, const Share* share, const index_t first_depth) {
    _Pragma("unroll 4") for (uint at = local_index(); at < SLICE_DEPTH * THIN_COLUMNS; at += GROUP_SIZE) {
        const uint column = B_ALONG_DEPTH ? at / SLICE_DEPTH : at % THIN_COLUMNS;
        const uint in_slice = B_ALONG_DEPTH ? at % SLICE_DEPTH : at / THIN_COLUMNS;
        const index_t depth = first_depth + (index_t)in_slice;
        // Codes are multiplied a whole step at a time, so the last step ends in zeros.
        if (depth >= share->end_depth + (QUANTIZED ? DEPTH_LANES : 0)) continue;
        const index_t offset = offset_of(s, share, B, share->column + (index_t)column) + depth * stride_of(s, B, FIRST_DEPTH_DIGIT);
        slice[slice_row(column, in_slice % DEPTH_LANES) + in_slice / DEPTH_LANES] = depth < share->end_depth ? LOAD(B_TYPE, 1, b + offset) : 0;
    }
}
#endif

// The offsets of an item's vectors of rows in `a`, and of the columns in `b`.
typedef struct {
    index_t rows[ITEM_ROWS], columns[THIN_COLUMNS];
} Offsets;

// Adds DEPTH_LANES depths. `slice` points at this item's vector in it.
#if QUANTIZED
// The offset of a row of codes is its number.
FUNCTION void add_step(real (*sums)[OWN_ROWS], const Weights* a, const global B_TYPE* b, const local real* slice, const Sizes* s,
                       const Offsets* offsets, const index_t depth) {
    UNROLL for (int r = 0; r < ITEM_ROWS; r++) {
        weightv own[THIN_COLUMNS];
        UNROLL for (int c = 0; c < THIN_COLUMNS; c++) own[c] = read_lanes(A_LANES, sums[c] + r * A_LANES);
        add_quantized(own, a, s, offsets->rows[r], depth, slice);
        UNROLL for (int c = 0; c < THIN_COLUMNS; c++) write_lanes(A_LANES, sums[c] + r * A_LANES, own[c]);
    }
}
#else
FUNCTION void add_step(real (*sums)[OWN_ROWS], const global A_TYPE* a, const global B_TYPE* b, const local real* slice,
                       const Sizes* s, const Offsets* offsets, const index_t depth) {
    real block[OWN_ROWS * DEPTH_LANES];
    UNROLL for (int r = 0; r < ITEM_ROWS; r++) {
#if A_ALONG_DEPTH
        const index_t along = A_LANES > 1 ? depth : depth * stride_of(s, A, FIRST_DEPTH_DIGIT);
        write_lanes(A_LANES, block + r * DEPTH_LANES, LOAD_A(a + (offsets->rows[r] + along)));
#else
        UNROLL for (int d = 0; d < DEPTH_LANES; d++) {
            const index_t along = (depth + d) * stride_of(s, A, FIRST_DEPTH_DIGIT);
            write_lanes(A_LANES, block + d * OWN_ROWS + r * A_LANES, LOAD_A(a + (offsets->rows[r] + along)));
        }
#endif
    }
    UNROLL for (int c = 0; c < THIN_COLUMNS; c++) {
        real factors[DEPTH_LANES];
#if SLICE_STEPS
        UNROLL for (int d = 0; d < DEPTH_LANES; d++) factors[d] = slice[slice_row(c, d)];
#else
        write_lanes(DEPTH_LANES, factors, LOAD_ALIGNED(B_TYPE, DEPTH_LANES, b + (offsets->columns[c] + depth)));
#endif
        UNROLL for (int d = 0; d < DEPTH_LANES; d++)
            UNROLL for (int r = 0; r < OWN_ROWS; r++) sums[c][r] += block[A_ALONG_DEPTH ? r * DEPTH_LANES + d : d * OWN_ROWS + r] * factors[d];
    }
}

FUNCTION void add_one_depth(real (*sums)[OWN_ROWS], const global A_TYPE* a, const global B_TYPE* b, const Sizes* s,
                            const Offsets* offsets, const index_t depth) {
    a += depth * stride_of(s, A, FIRST_DEPTH_DIGIT);
    b += depth * stride_of(s, B, FIRST_DEPTH_DIGIT);
    UNROLL for (int r = 0; r < OWN_ROWS; r++) {
        const real element = LOAD(A_TYPE, 1, a + offsets->rows[r / ROW_LANES] + r % ROW_LANES);
        UNROLL for (int c = 0; c < THIN_COLUMNS; c++) sums[c][r] += element * LOAD(B_TYPE, 1, b + offsets->columns[c]);
    }
}
#endif

// One member's part in adding up one result, whose shares start at `first` and are SHARE_STEP apart.
typedef struct {
    int row, column, member, first;
} Task;

#define SHARE_STEP (A_ALONG_DEPTH ? 1 : ROW_ITEMS)
#define FOR_EACH_TASK                                                                                          \
    ROLLED for (uint number = A_ALONG_DEPTH ? depth_item : item; number < SUMS * TEAM * SHARE_STEP; number += DEPTH_ITEMS * SHARE_STEP)

// Neighbouring tasks have neighbouring rows, so that stores coalesce.
FUNCTION Task task_at(const uint number, const int row_item) {
    if (A_ALONG_DEPTH) {
        const int sum = number / TEAM;
        return (Task){row_in_group(row_item, sum % OWN_ROWS), sum / OWN_ROWS, number % TEAM, sum * SUM_PITCH + row_item * DEPTH_ITEMS};
    }
    const uint row = number % GROUP_ROWS, column = number / GROUP_ROWS % THIN_COLUMNS, vector = row / ROW_LANES;
    const int sum = column * OWN_ROWS + vector / ROW_ITEMS * ROW_LANES + row % ROW_LANES;
    return (Task){row, column, number / (GROUP_ROWS * THIN_COLUMNS), sum * SUM_PITCH + vector % ROW_ITEMS};
}

KERNEL matrix_thin(FACTOR_PARAMETERS, RESULT_PARAMETERS, const Sizes given) {
    local real shared[LOCAL_REALS];
    const Sizes sizes = known(given), *s = &sizes;
    OPEN(a);
    OPEN(b);
#if QUANTIZED
    const Weights weights = OPEN_WEIGHTS(a), *large = &weights;
#else
    const global A_TYPE* large = a;
#endif
    const Share share = share_of(s, GROUP_ROWS, THIN_COLUMNS);
    const uint item = local_index();
    const int row_item = A_ALONG_DEPTH ? item / DEPTH_ITEMS : item % ROW_ITEMS;
    const int depth_item = A_ALONG_DEPTH ? item % DEPTH_ITEMS : item / ROW_ITEMS;

    Offsets offsets;
    real sums[THIN_COLUMNS][OWN_ROWS], totals[THIN_COLUMNS][OWN_ROWS];
    UNROLL for (int r = 0; r < ITEM_ROWS; r++) offsets.rows[r] = offset_of(s, &share, A, share.row + row_in_group(row_item, r * ROW_LANES));
    UNROLL for (int c = 0; c < THIN_COLUMNS; c++) {
        offsets.columns[c] = offset_of(s, &share, B, share.column + c);
        UNROLL for (int r = 0; r < OWN_ROWS; r++) sums[c][r] = totals[c][r] = 0;
    }

    index_t depth = share.first_depth + depth_item * DEPTH_LANES;
#if SLICE_STEPS
    // An empty depth takes one turn, so that no barrier is conditional.
    index_t first_depth = share.first_depth;
    do {
        copy_slice(shared, b, s, &share, first_depth);
        barrier(CLK_LOCAL_MEM_FENCE);
        first_depth += SLICE_DEPTH;
        const index_t end_depth = min(first_depth, share.end_depth);
        UNROLL_STEPS for (int vector = depth_item; depth + (QUANTIZED ? 1 : DEPTH_LANES) <= end_depth; depth += STEP_DEPTH, vector += DEPTH_ITEMS)
            add_step(sums, large, b, shared + vector, s, &offsets, depth);
        if (LONG_SUMS) FOR_EACH_SUM CARRY(real, totals[c][r], sums[c][r]);
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (first_depth < share.end_depth);
#if !QUANTIZED
    // At most one depth item is left inside the depth, with less than a vector to go. An aligned `b` leaves none.
    ROLLED for (; DEPTH_LANES > 1 && depth < share.end_depth; depth++) add_one_depth(sums, a, b, s, &offsets, depth);
#endif
#else
    // With a plain count of steps, NVIDIA's compiler keeps all the unrolled loads in flight.
    const index_t steps = (uindex_t)max(share.end_depth - DEPTH_LANES - depth + STEP_DEPTH, (index_t)0) / STEP_DEPTH;
    UNROLL_STEPS for (index_t step = 0; step < steps; step++, depth += STEP_DEPTH) {
        add_step(sums, large, b, shared, s, &offsets, depth);
        if (LONG_SUMS && (step + 1) % (CARRY_TERMS / DEPTH_LANES) == 0) FOR_EACH_SUM CARRY(real, totals[c][r], sums[c][r]);
    }
#endif
    if (LONG_SUMS) FOR_EACH_SUM sums[c][r] += totals[c][r];

    UNROLL for (int sum = 0; sum < SUMS; sum++) shared[sum * SUM_PITCH + item] = sums[sum / OWN_ROWS][sum % OWN_ROWS];
    barrier(CLK_LOCAL_MEM_FENCE);
#if TEAM > 1
    FOR_EACH_TASK {
        const Task task = task_at(number, row_item);
        real sum = 0;
        for (int other = task.member; other < DEPTH_ITEMS; other += TEAM) sum += shared[task.first + other * SHARE_STEP];
        shared[task.first + task.member * SHARE_STEP] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    const Results results = OPEN_RESULTS;
    FOR_EACH_TASK {
        const Task task = task_at(number, row_item);
        const index_t row = share.row + task.row, column = share.column + task.column;
        if (task.member > 0 || row >= s->count[ROWS] || column >= s->count[COLUMNS]) continue;
        real sum = 0;
        for (int other = 0; other < (TEAM > 1 ? TEAM : DEPTH_ITEMS); other++) sum += shared[task.first + other * SHARE_STEP];
        finish_one(&results, spot_at(spot_at(share.spot, s, COLUMNS, column), s, ROWS, row), sum);
    }
}
