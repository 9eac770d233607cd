// Reports a target that is no class, for the backward pass. In the forward pass, pick.cl does.
//
// A work-item takes one row, so the targets coalesce.
//
// IGNORES  whether a target equal to `ignored` is allowed

KERNEL check_targets(INPUT(long, target), OUTPUT(long, fault), const long ignored, const Sizes s) {
    OPEN(target); OPEN(fault);
    const index_t row = global_index();
    if (row >= s.rows) return;
    const long label = target[row * s.target_stride];
    if ((label < 0 || label >= s.classes) && !(IGNORES && label == ignored)) {
        fault[0] = 1;
        fault[1] = label;
    }
}
