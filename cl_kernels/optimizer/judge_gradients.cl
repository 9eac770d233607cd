// Turns the pieces' sums of squares into the global norm, and decides what the optimiser's step is to do.
//
// One work-group adds the sums, with neighbouring items reading neighbouring ones. Its first item does the rest.
//
// HAS_LOSS_SCALE  whether there are `scale` and `good_steps`, which change as in PyTorch's GradScaler
// COUNTS_STEPS    whether there are `steps` and `step`

// The sums that an item adds on their own, which keeps rounding from growing with their number.
#define BLOCK 64

KERNEL judge_gradients(INPUT(float, sums), OUTPUT(float, norm), OUTPUT(float, skip), OUTPUT(float, gradient_scale),
                       OUTPUT(float, scale), OUTPUT(int, good_steps), OUTPUT(long, steps), OUTPUT(long, step_number),
                       const float max_norm, const float growth, const float backoff, const Sizes s) {
    local float shared[GROUP_SIZE];
    OPEN(sums); OPEN(norm); OPEN(skip); OPEN(gradient_scale);
    OPEN(scale); OPEN(good_steps); OPEN(steps); OPEN(step_number);
    float total = 0;
    for (index_t first = local_index(); first < s.pieces; first += BLOCK * GROUP_SIZE) {
        const index_t end = min(first + BLOCK * GROUP_SIZE, s.pieces);
        float block = 0;
        for (index_t at = first; at < end; at += GROUP_SIZE) block += sums[at];
        total += block;
    }
    total = group_sum(total, shared);
    if (local_index() != 0) return;

    const bool is_good = isfinite(total);
    const float length = sqrt(total), used_scale = HAS_LOSS_SCALE ? *scale : 1.0f;
    *norm = length;
    *skip = !is_good;
    // The 1e-6 is that of PyTorch's clip_grad_norm_.
    *gradient_scale = used_scale * (is_good ? max(1.0f, (length + 1e-6f) / max_norm) : 1.0f);
#if HAS_LOSS_SCALE
    const bool grows = is_good && *good_steps >= s.interval - 1;
    const float next_scale = used_scale * (grows ? growth : is_good ? 1.0f : backoff);
    // A scale of 0 or infinity could never recover.
    if (isnormal(next_scale)) *scale = next_scale;
    *good_steps = is_good && !grows ? *good_steps + 1 : 0;
#endif
#if COUNTS_STEPS
    *step_number = *steps + 1;
    *steps += is_good;
#endif
}
