// Uses every instruction of a unit, on small whole numbers, so that the host can compare the results exactly.
//
// The two factors, l and r, are LINES lines of one plane each. Each wave takes one block of each result:
//
//     0   l r'
//     1   l' r, by transposed reads
//     2   its own block of result 0, times that block's lines of r
//     3   the sum of each row of its own block of result 0

#define LINES 32

FUNCTION void report(const Wave* wave, global float* results, local float* square, const uint2 corner, float* sums) {
    write_sums(wave, square + corner.x * LINES + corner.y, LINES, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (int i = local_index(); i < LINES * LINES; i += GROUP_SIZE) results[i] = square[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(r, LANE_SUMS) sums[r] = 0;
}

UNIT_KERNEL unit_self_test(const global uint4* factors, global float* results) {
    local uint4 chunks[3 * 4 * LINES];
    local float4 square[LINES * LINES / 4];
    DECLARE_WAVE(wave);
    const Stage l = {chunks, LINES, SWIZZLED}, r = {chunks + 4 * LINES, LINES, SWIZZLED};
    const Stage r_for_rows = {chunks + 8 * LINES, LINES, RIGHT_ORDER};
    ROLLED for (uint i = local_index(); i < 4 * LINES; i += GROUP_SIZE) {
#if UNIT == MMA
        start_copy(&wave, l.chunks + slot_of(&l, i / 4, i % 4), factors + i, true);
#else
        l.chunks[slot_of(&l, i / 4, i % 4)] = factors[i];
#endif
        r.chunks[slot_of(&r, i / 4, i % 4)] = r_for_rows.chunks[slot_of(&r_for_rows, i / 4, i % 4)] = factors[4 * LINES + i];
    }
#if UNIT == MMA
    end_batch(&wave);
    await_batches(&wave, 0);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint2 corner = (uint2)(local_index() / LANES / 2, local_index() / LANES % 2) * (uint2)(BLOCK_ROWS, BLOCK);
    uint left[LEFT_WORDS], right[RIGHT_WORDS];
    float product[LANE_SUMS], sums[LANE_SUMS];
    EACH(i, LANE_SUMS) product[i] = 0;
    EACH(step, 2) {
        read_block(&wave, left, LEFT, &l, false, corner.x, 0, step);
        read_block(&wave, right, RIGHT, &r_for_rows, false, corner.y, 0, step);
        multiply_blocks(&wave, product, left, right);
    }
    EACH(i, LANE_SUMS) sums[i] = product[i];
    report(&wave, results, (local float*)square, corner, sums);

#if UNIT_TYPE != TF32
    EACH(step, 2) {
        read_block(&wave, left, LEFT, &l, true, corner.x, 0, step);
        read_block(&wave, right, RIGHT, &r, true, corner.y, 0, step);
        multiply_blocks(&wave, sums, left, right);
    }
    report(&wave, results + LINES * LINES, (local float*)square, corner, sums);

    sums_as_left(&wave, left, product);
    read_block(&wave, right, RIGHT, &r, true, corner.y, 0, corner.y / BLOCK);
    multiply_blocks(&wave, sums, left, right);
    report(&wave, results + 2 * LINES * LINES, (local float*)square, corner, sums);

    EACH(held, LANE_ROWS) {
        float total = 0;
        EACH(i, LANE_SUMS) total += held_row(i) == held ? product[i] : 0;
        total = across_row(&wave, total, true);
        EACH(i, LANE_SUMS) if (held_row(i) == held) sums[i] = total;
    }
    report(&wave, results + 3 * LINES * LINES, (local float*)square, corner, sums);
#endif
}
