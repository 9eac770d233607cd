// The operands of a formula: how the elementwise and reduction kernels declare, find, read and write them.
//
// The index space has RANK axes and an inner one, along which a vector's lanes lie. The inner axis is cut into
// pieces, which count as axis PIECE_AXIS. Every operand has a stride on every axis, so any view is read in place.
//
// OPERANDS      how many tensors there are
// INPUTS, FIXED_INPUTS, OUTPUTS, RESULTS
//               lists of X(name, storage type, number, access). A fixed input does not change within a kernel's
//               inner loops; a result is written once for each reduction
// SCALARS       a list of X(name, type)
// SETUP         statements that run once
// BODY          statements that give each output from the inputs, all as vectors
//
// An access says how neighbouring lanes lie: DENSE (adjacent), ALIGNED (adjacent, and one access on a GPU), SAME (one
// element) or STRIDED. A POSITION is no tensor: its value is its own offset.
// The list macros use three names from their surroundings: the sizes `s`, a `place`, and an `offset` along the piece.

// Floats are worked on as `real`; integers as they are stored, so that they stay exact.
#define lane_f16 real
#define lane_bf16 real
#define lane_f32 real
#define lane_f64 real
#define lane_flag uchar
#define lane_char char
#define lane_uchar uchar
#define lane_ushort ushort
#define lane_int int
#define lane_long long
#define LANES_OF(type) VECTOR(JOIN(lane_, type), WIDTH)

#if FOR_CPU && defined(__clang__)
// PoCL builds vloadN from pairs of lanes, which stay apart. A loosely aligned vector is one access.
#define LOOSE(type, lanes) typedef VECTOR(type, lanes) __attribute__((aligned(sizeof(type)))) Loose
#define read_integers(type, lanes, pointer) ({ LOOSE(type, lanes); *(const global Loose*)(pointer); })
#define write_integers(type, lanes, pointer, value) ({ LOOSE(type, lanes); *(global Loose*)(pointer) = (value); })
#else
#define read_integers(type, lanes, pointer) read_lanes(lanes, pointer)
#define write_integers(type, lanes, pointer, value) write_lanes(lanes, pointer, value)
#endif

#define load_char(lanes, pointer) read_integers(char, lanes, pointer)
#define load_uchar(lanes, pointer) read_integers(uchar, lanes, pointer)
#define load_ushort(lanes, pointer) read_integers(ushort, lanes, pointer)
#define load_int(lanes, pointer) read_integers(int, lanes, pointer)
#define load_long(lanes, pointer) read_integers(long, lanes, pointer)
#define store_char(lanes, pointer, value) write_integers(char, lanes, pointer, value)
#define store_uchar(lanes, pointer, value) write_integers(uchar, lanes, pointer, value)
#define store_ushort(lanes, pointer, value) write_integers(ushort, lanes, pointer, value)
#define store_int(lanes, pointer, value) write_integers(int, lanes, pointer, value)
#define store_long(lanes, pointer, value) write_integers(long, lanes, pointer, value)
#define load_aligned_char(lanes, pointer) whole_vector(char, lanes, pointer)
#define load_aligned_uchar(lanes, pointer) whole_vector(uchar, lanes, pointer)
#define load_aligned_ushort(lanes, pointer) whole_vector(ushort, lanes, pointer)
#define load_aligned_int(lanes, pointer) whole_vector(int, lanes, pointer)
#define load_aligned_long(lanes, pointer) whole_vector(long, lanes, pointer)
#define store_aligned_char(lanes, pointer, value) (whole_vector(char, lanes, pointer) = (value))
#define store_aligned_uchar(lanes, pointer, value) (whole_vector(uchar, lanes, pointer) = (value))
#define store_aligned_ushort(lanes, pointer, value) (whole_vector(ushort, lanes, pointer) = (value))
#define store_aligned_int(lanes, pointer, value) (whole_vector(int, lanes, pointer) = (value))
#define store_aligned_long(lanes, pointer, value) (whole_vector(long, lanes, pointer) = (value))

// A bool is a `flag`. Any byte but 0 is true in memory, and is read as 1.
typedef uchar flag;
#define load_flag(lanes, pointer) min(load_uchar(lanes, pointer), (VECTOR(uchar, lanes))1)
#define load_aligned_flag(lanes, pointer) min(load_aligned_uchar(lanes, pointer), (VECTOR(uchar, lanes))1)
#define store_flag store_uchar
#define store_aligned_flag store_aligned_uchar

// For formulas: TO converts a vector, and ANY_LANE is whether a comparison holds anywhere.
#if WIDTH == 1
#define TO(type, value) CONVERT(type, 1, value)
#define ANY_LANE(comparison) (comparison)
#elif FOR_CPU && defined(__clang__) && !defined(__SPIR__)
// PoCL's own conversions work on pairs of lanes too, and its `any` branches on each pair. Drivers that compile to SPIR
// need no help, and Oclgrind, which is one, would get a comparison's 1 wrong.
#define TO(type, value) __builtin_convertvector(value, VECTOR(type, WIDTH))
#define ANY_LANE(comparison) JOIN(has_bits_, WIDTH)(TO(char, comparison))
#define has_bits_2(bytes) (as_ushort(bytes) != 0)
#define has_bits_4(bytes) (as_uint(bytes) != 0)
#define has_bits_8(bytes) (as_ulong(bytes) != 0)
FUNCTION int has_bits_16(char16 bytes) { return (as_ulong2(bytes).lo | as_ulong2(bytes).hi) != 0; }
#else
#define TO(type, value) CONVERT(type, WIDTH, value)
#define ANY_LANE(comparison) any(comparison)
#endif
// A comparison gives 1 on scalars and -1 on vectors, so TRUTH makes it 1 on both.
#define TRUTH(type, comparison) TO(type, TO(int, comparison) & 1)
#if WIDTH == 1
#define SATURATE(type, value) convert_##type##_sat(value)
#else
#define SATURATE(type, value) SATURATE_LANES(type, WIDTH, value)
#define SATURATE_LANES(type, lanes, value) TYPED_(convert_, type, lanes, _sat)(value)
#endif
// A real as an integer. Drivers disagree about NaN, which here gives 0.
#define WHOLE(type, value) SATURATE(type, zero_for_nan(value))
FUNCTION realv zero_for_nan(realv x) { return x != x ? (realv)0.0f : x; }

// A float with every bit set is a NaN. On a CPU, an OR with a mask makes one faster than a second select.
#if WIDTH > 1 && !REAL_IS_DOUBLE
FUNCTION realv or_nan(realv value, realv source) {
    return JOIN(as_float, WIDTH)(JOIN(as_int, WIDTH)(value) | (source != source));
}
#else
FUNCTION realv or_nan(realv value, realv source) { return source != source ? source : value; }
#endif
FUNCTION realv max_keeping_nan(realv a, realv b) { return or_nan(a > b ? a : b, a); }
FUNCTION realv min_keeping_nan(realv a, realv b) { return or_nan(a < b ? a : b, a); }

#define read_DENSE(into, type, data, at, step) into = LOAD(type, WIDTH, data + (at) + offset);
#define read_ALIGNED(into, type, data, at, step) into = LOAD_ALIGNED(type, WIDTH, data + (at) + offset);
#define read_SAME(into, type, data, at, step) into = (LANES_OF(type))(LOAD(type, 1, data + (at)));
#define read_POSITION(into, type, data, at, step) into = (int)((at) + offset * (step)) + LANE_NUMBERS * (int)(step);
#define read_STRIDED(into, type, data, at, step)                                                                 \
    {                                                                                                            \
        JOIN(lane_, type) each[WIDTH];                                                                           \
        UNROLL for (int i = 0; i < WIDTH; i++) each[i] = LOAD(type, 1, data + (at) + (offset + i) * (step));     \
        into = read_lanes(WIDTH, each);                                                                          \
    }
#define write_DENSE(from, type, data, at, step) STORE(type, WIDTH, data + (at) + offset, from);
#define write_ALIGNED(from, type, data, at, step) STORE_ALIGNED(type, WIDTH, data + (at) + offset, from);
#define write_SAME(from, type, data, at, step) STORE(type, 1, data + (at), FIRST_LANE(from));
#define write_STRIDED(from, type, data, at, step)                                                                \
    {                                                                                                            \
        JOIN(lane_, type) each[WIDTH];                                                                           \
        write_lanes(WIDTH, each, from);                                                                          \
        UNROLL for (int i = 0; i < WIDTH; i++) STORE(type, 1, data + (at) + (offset + i) * (step), each[i]);     \
    }

#define DECLARE(name, type, n, access) LANES_OF(type) name = 0;
#define READ(name, type, n, access) read_##access(name, type, name##_data, place.at[n], s.step[n])
#define WRITE(name, type, n, access) write_##access(name, type, name##_data, place.at[n], s.step[n])

// A GPU's work-item issues the loads of BATCH vectors before it uses one, to hide their latency.
#define DECLARE_BATCH(name, type, n, access) LANES_OF(type) name##_batch[BATCH];
#define READ_BATCH(name, type, n, access) read_##access(name##_batch[turn], type, name##_data, place.at[n], s.step[n])
#define TAKE_FROM_BATCH(name, type, n, access) const LANES_OF(type) name = name##_batch[turn];

// Past the end a work-item loads its first vector again, since loads in branches would not overlap.
FUNCTION index_t batch_index(index_t first, int steps, index_t end) {
    return first + steps < end ? first + steps : first;
}

#define INPUT_PARAMETER(name, type, n, access) INPUT(type, name##_data),
#define OUTPUT_PARAMETER(name, type, n, access) OUTPUT(type, name##_data),
#define SCALAR_PARAMETER(name, type) const type name,
#define PARAMETERS                                                                                               \
    INPUTS(INPUT_PARAMETER) FIXED_INPUTS(INPUT_PARAMETER) OUTPUTS(OUTPUT_PARAMETER) RESULTS(OUTPUT_PARAMETER)    \
    SCALARS(SCALAR_PARAMETER) const Sizes s
#define OPEN_ONE(name, type, n, access) OPEN(name##_data);
#define BEGIN INPUTS(OPEN_ONE) FIXED_INPUTS(OPEN_ONE) OUTPUTS(OPEN_ONE) RESULTS(OPEN_ONE) SETUP

// A point of the index space: each operand's offset there, and the number of the piece.
typedef struct {
    index_t at[OPERANDS], piece;
} Place;

FUNCTION Place origin(void) {
    const Place place = {{0}, 0};
    return place;
}

FUNCTION Place advance(Place place, const int axis, index_t steps, const Sizes* s) {
    UNROLL for (int n = 0; n < OPERANDS; n++) place.at[n] += steps * s->stride[axis * OPERANDS + n];
    if (axis == PIECE_AXIS) place.piece = steps;
    return place;
}

// Moves along the axes from `first` up to `end` by the digits of `index`.
FUNCTION Place locate(Place place, const int first, const int end, index_t index, const Sizes* s) {
    UNROLL for (int axis = 0; axis < RANK; axis++) {
        if (axis >= first && axis < end) {
            const index_t steps = axis == end - 1 ? index : take_digit(&index, s->extent[axis]);
            place = advance(place, axis, steps, s);
        }
    }
    return place;
}

// The last piece takes what is left, which is never less than a vector.
FUNCTION index_t piece_length(Place place, const Sizes* s) {
    return place.piece == s->extent[PIECE_AXIS].value - 1 ? s->last_piece : s->piece;
}

// Runs STATEMENTS along the piece at `place`. The last vector overlaps the one before it rather than pass the end, so
// each vector is stored only after the next is loaded, which keeps work in place correct.
#define SWEEP(READS, STATEMENTS, WRITES)                                          \
    {                                                                             \
        const index_t last = piece_length(place, &s) - WIDTH;                     \
        READS(DECLARE) WRITES(DECLARE)                                            \
        { const index_t offset = 0; READS(READ) }                                 \
        ROLLED for (index_t done = 0;; done += WIDTH) {                           \
            { STATEMENTS }                                                        \
            if (done >= last) break;                                              \
            { const index_t offset = min(done + WIDTH, last); READS(READ) }       \
            { const index_t offset = done; WRITES(WRITE) }                        \
        }                                                                         \
        { const index_t offset = last; WRITES(WRITE) }                            \
    }
