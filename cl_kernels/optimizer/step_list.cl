// One step of an optimiser on each tensor of a list. See list.cl for how the work is split.
//
// SCALARS   the rule's parameters, among which are `skip` and `gradient_scale`
// SETUP     statements that run once
// READS(X), WRITES(X)
//           lists of X(storage type, operand)
// STEP      statements that update `<operand>_value` for each of WRITES

#define READ_LANES(type, name) name##_value = READ_VECTOR(type, name + at);
#define WRITE_LANES(type, name) WRITE_VECTOR(type, name + at, name##_value);
#define READ_ONE(type, name) name##_value = LOAD(type, 1, name + at);
#define WRITE_ONE(type, name) STORE(type, 1, name + at, FIRST_LANE(name##_value));
#define DECLARE_VALUE(kind, type, name, n) realv name##_value;

KERNEL step_list(LIST_PARAMETERS SCALARS const Sizes s) {
    SETUP
    OPEN_PIECE
    OPERANDS(DECLARE_VALUE, 0)
    const int in_vectors = count - count % WIDTH;
    ROLLED for (int at = local_index() * WIDTH; at < in_vectors; at += TURN) {
        READS(READ_LANES) STEP WRITES(WRITE_LANES)
    }
#if WIDTH > 1
    ROLLED for (int at = in_vectors + local_index(); at < count; at += GROUP_SIZE) {
        READS(READ_ONE) STEP WRITES(WRITE_ONE)
    }
#endif
}
