// Lets any kernel take scalars from one-element tensors. plan/scalar_sources.rs adds this file after the prelude.
//
// A parameter such as `const float p` gives way to a pointer, and the body opens with `const float p = ...`. The
// preprocessor splits the parameter list, so that may be a macro. All items read one address, which is a broadcast.

#define WITH_PARAMETERS(macro, list) macro list
#define SCALAR_SOURCE(n) INPUT(uchar, source_of_##n)
#define STORED_SCALAR(type, n) (*(const global type*)(source_of_##n + source_of_##n##_offset))

#define scalar_in_f32(n) STORED_SCALAR(float, n)
#define scalar_in_f64(n) STORED_SCALAR(double, n)
#define scalar_in_f16(n) from_f16_1(STORED_SCALAR(ushort, n))
#define scalar_in_bf16(n) as_float((uint)STORED_SCALAR(ushort, n) << 16)
#define scalar_in_bool(n) (STORED_SCALAR(uchar, n) != 0)
#define scalar_in_u8(n) STORED_SCALAR(uchar, n)
#define scalar_in_i8(n) STORED_SCALAR(char, n)
#define scalar_in_i32(n) STORED_SCALAR(int, n)
#define scalar_in_i64(n) STORED_SCALAR(long, n)

#define scalar_is_finite(value) isfinite(value)
#define scalar_is_not_nan(value) !isnan(value)
#define scalar_is_share(value) (value >= 0 && value <= 1)
#define scalar_is_positive(value) (value > 0)
#define scalar_is_not_negative(value) (value >= 0 && isfinite(value))
#define scalar_is_count(value) (value >= 1)

// Kernels trust a scalar to be in its domain, as the host's check makes it. Here a value outside is a fault, whose
// report is 2 and then `code`, and the kernel goes on with `fallback`.
#define CHECKED_SCALAR(declaration, n, type, value, is_valid, fallback, code) \
    const type given_for_##n = value;                                         \
    if (get_global_id(0) == 0 && !is_valid(given_for_##n)) {                  \
        scalar_fault[0] = 2;                                                  \
        scalar_fault[1] = code;                                               \
    }                                                                         \
    declaration = is_valid(given_for_##n) ? given_for_##n : fallback;
