// Runs a formula's BODY at every index. See operands.cl for the operands.
//
// Tiled (GROUP_SIZE > 1): a piece is one vector, and a work-item takes BATCH of them, GROUP_SIZE apart. The axes are
// in the order of the output's strides, so neighbouring items touch neighbouring vectors and accesses coalesce.
// Vector (GROUP_SIZE 1): a work-item sweeps `run` consecutive pieces.

#if GROUP_SIZE == 1 && WIDTH == 1
// This stops Intel's CPU compiler from vectorising across items, where it crashes on a built-in function of a constant.
__attribute__((vec_type_hint(float4)))
#endif
KERNEL map(PARAMETERS) {
    BEGIN
#if GROUP_SIZE == 1
    const index_t first = group_index() * s.run, end = min(first + s.run, s.tasks);
    for (index_t task = first; task < end; task++) {
        const Place place = locate(origin(), 0, RANK, task, &s);
        const index_t offset = 0;
        FIXED_INPUTS(DECLARE) FIXED_INPUTS(READ)
        SWEEP(INPUTS, BODY, OUTPUTS)
    }
#else
    const index_t first = group_index() * (GROUP_SIZE * BATCH) + local_index(), offset = 0;
    if (first >= s.tasks) return;
    Place places[BATCH];
    INPUTS(DECLARE_BATCH)
    UNROLL for (int turn = 0; turn < BATCH; turn++) {
        places[turn] = locate(origin(), 0, RANK, batch_index(first, turn * GROUP_SIZE, s.tasks), &s);
        const Place place = places[turn];
        INPUTS(READ_BATCH)
    }
    UNROLL for (int turn = 0; turn < BATCH; turn++) {
        const Place place = places[turn];
        INPUTS(TAKE_FROM_BATCH) OUTPUTS(DECLARE)
        { BODY }
        if (first + turn * GROUP_SIZE < s.tasks) { OUTPUTS(WRITE) }
    }
#endif
}
