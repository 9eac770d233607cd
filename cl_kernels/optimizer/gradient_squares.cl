// Sums the squares of each piece of a list of gradients. See list.cl for how the work is split.
//
// HAS_LOSS_SCALE  whether the gradients are first divided by `scale`
// BATCH           the vectors that an item loads before it uses one
//
// An infinity or a NaN anywhere stays in its sum, so this is the check for overflow too.

KERNEL gradient_squares(LIST_PARAMETERS INPUT(float, scale), OUTPUT(float, sums), const Sizes s) {
    local float shared[GROUP_SIZE];
    OPEN(scale); OPEN(sums);
    OPEN_PIECE
    const float unscale = HAS_LOSS_SCALE ? 1.0f / *scale : 1.0f;
    const int in_vectors = count - count % WIDTH;

    realv squares = 0;
    int at = local_index() * WIDTH;
    ROLLED for (; at + (BATCH - 1) * TURN < in_vectors; at += BATCH * TURN) {
        realv block = 0;
        UNROLL for (int turn = 0; turn < BATCH; turn++) {
            const realv value = READ_VECTOR(DATA, gradient + at + turn * TURN) * unscale;
            block += value * value;
        }
        squares += block;
    }
    ROLLED for (; at < in_vectors; at += TURN) {
        const realv value = READ_VECTOR(DATA, gradient + at) * unscale;
        squares += value * value;
    }

    float lanes[WIDTH], sum = 0;
    write_lanes(WIDTH, lanes, squares);
    UNROLL for (int lane = 0; lane < WIDTH; lane++) sum += lanes[lane];
    ROLLED for (at = in_vectors + local_index(); at < count; at += GROUP_SIZE) {
        const float value = LOAD(DATA, 1, gradient + at) * unscale;
        sum += value * value;
    }
    sum = group_sum(sum, shared);
    if (local_index() == 0) sums[group] = sum;
}
