// What every kernel starts with: types, loads and stores of each dtype, and indexing.
//
// DATA            the problem's storage type: f32, f16, bf16 or f64
// REAL_IS_DOUBLE  whether `real`, the type of all arithmetic, is double
// WIDTH           the lanes of `realv`: 1 (the default), 2, 4, 8 or 16
// GROUP_SIZE      the work-items in a group; every launch is one-dimensional
// WIDE_INDICES    whether `index_t` has 64 bits
// FOR_CPU         whether the plan is for a CPU

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define FUNCTION static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

#if REAL_IS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define real double
typedef double f64, double1;
#else
#define real float
#endif

#if WIDE_INDICES
#define index_t long
#define uindex_t ulong
#else
#define index_t int
#define uindex_t uint
#endif

// Storage types. The 16-bit floats are only ever held as bits, so no extension is needed.
typedef float f32;
typedef ushort f16, bf16;
typedef uchar u8;
typedef char i8;
typedef int i32;
typedef long i64;

// Scalars as vectors of one lane, so that one kernel serves every width.
typedef float float1;
typedef int int1;
typedef uint uint1;
typedef long long1;
typedef ulong ulong1;
typedef ushort ushort1;
typedef uchar uchar1;
typedef short short1;
typedef char char1;
#define vload1(index, pointer) ((pointer)[index])
#define vstore1(value, index, pointer) ((pointer)[index] = (value))
#define vload_half1 vload_half
#define vstore_half1_rte vstore_half_rte
#define as_float1 as_float
#define as_double1 as_double
#define as_int1 as_int
#define as_uint1 as_uint
#define as_long1 as_long
#define as_ulong1 as_ulong
#define as_short1 as_short
#define as_ushort1 as_ushort
#define as_char1 as_char
#define as_uchar1 as_uchar
#define convert_float1 convert_float
#define convert_double1 convert_double
#define convert_int1 convert_int
#define convert_uint1 convert_uint
#define convert_long1 convert_long
#define convert_ulong1 convert_ulong
#define convert_short1 convert_short
#define convert_char1 convert_char
#define convert_ushort1 convert_ushort
#define convert_uchar1 convert_uchar

#ifndef WIDTH
#define WIDTH 1
#endif
// Names are pasted in one step, never from a VECTOR: Intel Macs define `float4` as `__float4`.
#define VECTOR(type, lanes) JOIN(type, lanes)
#define TYPED_(stem, type, lanes, suffix) stem##type##lanes##suffix
#define CONVERT(type, lanes, value) TYPED_(convert_, type, lanes, )(value)
#define REINTERPRET(type, lanes, value) TYPED_(as_, type, lanes, )(value)
#define realv VECTOR(real, WIDTH)

// A buffer is a pointer and an offset in bytes; OPEN joins them. Outputs may be exactly an input, so no `restrict`.
#define INPUT(type, name) const global type* name, const ulong name##_offset
#define OUTPUT(type, name) global type* name, const ulong name##_offset
#define OPEN(name) name += name##_offset / sizeof(*name)

// LOAD(type, lanes, pointer) gives `real` lanes from global memory, and STORE rounds them to nearest even.
// They need only an element's alignment. The _ALIGNED forms need the whole vector's, and are one access on a GPU.
#define LOAD(type, lanes, pointer) JOIN(load_, type)(lanes, pointer)
#define STORE(type, lanes, pointer, value) JOIN(store_, type)(lanes, pointer, value)
#define LOAD_ALIGNED(type, lanes, pointer) JOIN(load_aligned_, type)(lanes, pointer)
#define STORE_ALIGNED(type, lanes, pointer, value) JOIN(store_aligned_, type)(lanes, pointer, value)

// PoCL defines `vload` and its kin as macros, so JOIN(vload, 1) would paste the wrong name.
#define NAMED_(stem, lanes, suffix) v##stem##lanes##suffix
#define NAMED(stem, lanes, suffix) NAMED_(stem, lanes, suffix)
#define read_lanes(lanes, pointer) NAMED(load, lanes, )(0, pointer)
#define write_lanes(lanes, pointer, value) NAMED(store, lanes, )(value, 0, pointer)
#define whole_vector(type, lanes, pointer) (*(global VECTOR(type, lanes)*)(pointer))

#define load_plain(lanes, pointer) CONVERT(real, lanes, read_lanes(lanes, pointer))
#define load_f64 load_plain
#define load_u8 load_plain
#define load_i8 load_plain
#define load_i32 load_plain
#define load_i64 load_plain
#define store_f64(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(double, lanes, value))
#define store_u8(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(uchar, lanes, value))
#define store_i8(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(char, lanes, value))
#define store_i32(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(int, lanes, value))
#define store_i64(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(long, lanes, value))
#define load_aligned_f32(lanes, pointer) CONVERT(real, lanes, whole_vector(float, lanes, pointer))
#define load_aligned_f64(lanes, pointer) CONVERT(real, lanes, whole_vector(double, lanes, pointer))
#define load_aligned_u8(lanes, pointer) CONVERT(real, lanes, whole_vector(uchar, lanes, pointer))
#define load_aligned_i8(lanes, pointer) CONVERT(real, lanes, whole_vector(char, lanes, pointer))
#define store_aligned_f32(lanes, pointer, value) (whole_vector(float, lanes, pointer) = CONVERT(float, lanes, value))
#define store_aligned_f64(lanes, pointer, value) (whole_vector(double, lanes, pointer) = CONVERT(double, lanes, value))

#if FOR_CPU && defined(__clang__)
// CPU drivers build vloadN from scalar loads, which stay apart when shuffles follow. These types are one access.
typedef float loose1;
typedef float2 __attribute__((aligned(4))) loose2;
typedef float4 __attribute__((aligned(4))) loose4;
typedef float8 __attribute__((aligned(4))) loose8;
typedef float16 __attribute__((aligned(4))) loose16;
#define load_f32(lanes, pointer) CONVERT(real, lanes, whole_vector(loose, lanes, pointer))
#define store_f32(lanes, pointer, value) (whole_vector(loose, lanes, pointer) = CONVERT(float, lanes, value))
#define write_bits(lanes, pointer, bits)                                   \
    ({                                                                     \
        typedef VECTOR(ushort, lanes) __attribute__((aligned(2))) Loose;   \
        *(global Loose*)(pointer) = (bits);                                \
    })
#else
#define write_bits write_lanes
#define load_f32 load_plain
#define store_f32(lanes, pointer, value) write_lanes(lanes, pointer, CONVERT(float, lanes, value))
#endif

// from_f16_N and to_f16_N convert N lanes between bits and floats, in private memory.
#if defined(__x86_64__)
// PoCL's vload_half8 and vstore_half8 fault on an address that is not a multiple of 16, and its scalar forms are slow.
// So the bits pass through an aligned private vector, which costs nothing once compiled.
#define DEFINE_F16(lanes, held, first_lanes, filled)                           \
    FUNCTION float##lanes from_f16_##lanes(ushort##lanes bits) {               \
        const ushort##held aligned = filled(ushort, bits);                     \
        return vload_half##held(0, (const half*)&aligned) first_lanes;         \
    }                                                                          \
    FUNCTION ushort##lanes to_f16_##lanes(float##lanes value) {                \
        ushort##held aligned;                                                  \
        vstore_half##held##_rte(filled(float, value), 0, (half*)&aligned);     \
        return aligned first_lanes;                                            \
    }
#define FILLED_FROM_1(type, value) (type##4)(value)
#define FILLED_FROM_2(type, value) (type##4)(value, value)
#define FILLED(type, value) value
DEFINE_F16(1, 4, .s0, FILLED_FROM_1)
DEFINE_F16(2, 4, .s01, FILLED_FROM_2)
DEFINE_F16(4, 4, , FILLED)
DEFINE_F16(8, 8, , FILLED)
DEFINE_F16(16, 16, , FILLED)
#define load_f16(lanes, pointer) CONVERT(real, lanes, JOIN(from_f16_, lanes)(read_lanes(lanes, pointer)))
#define store_f16(lanes, pointer, value) write_bits(lanes, pointer, JOIN(to_f16_, lanes)(CONVERT(float, lanes, value)))
#else
#define DEFINE_F16(lanes)                                                                                        \
    FUNCTION float##lanes from_f16_##lanes(ushort##lanes bits) { return vload_half##lanes(0, (const half*)&bits); } \
    FUNCTION ushort##lanes to_f16_##lanes(float##lanes value) {                                                  \
        ushort##lanes bits;                                                                                      \
        vstore_half##lanes##_rte(value, 0, (half*)&bits);                                                        \
        return bits;                                                                                             \
    }
DEFINE_F16(1)
DEFINE_F16(2)
DEFINE_F16(4)
DEFINE_F16(8)
DEFINE_F16(16)
#define load_f16(lanes, pointer) CONVERT(real, lanes, NAMED(load_half, lanes, )(0, (const global half*)(pointer)))
#define store_f16(lanes, pointer, value) NAMED(store_half, lanes, _rte)(value, 0, (global half*)(pointer))
#endif

// Rounding could carry a NaN's low bits into infinity, so a NaN is made quiet instead.
#define DEFINE_TO_BF16(lanes)                                                            \
    FUNCTION ushort##lanes to_bf16_##lanes(float##lanes value) {                         \
        const uint##lanes bits = as_uint##lanes(value);                                  \
        const uint##lanes rounded = bits + 0x7fffu + ((bits >> 16) & 1u);                \
        return convert_ushort##lanes((value != value ? bits | 0x400000u : rounded) >> 16); \
    }
DEFINE_TO_BF16(1)
DEFINE_TO_BF16(2)
DEFINE_TO_BF16(4)
DEFINE_TO_BF16(8)
DEFINE_TO_BF16(16)
#define to_bf16(lanes, value) JOIN(to_bf16_, lanes)(CONVERT(float, lanes, value))
#define from_bf16(lanes, bits) CONVERT(real, lanes, REINTERPRET(float, lanes, CONVERT(uint, lanes, bits) << 16))
#define load_bf16(lanes, pointer) from_bf16(lanes, read_lanes(lanes, pointer))
#define store_bf16(lanes, pointer, value) write_bits(lanes, pointer, to_bf16(lanes, value))

#if FOR_CPU || REAL_IS_DOUBLE
#define vloada_half1 vload_half
#define vstorea_half1_rte vstore_half_rte
#define load_aligned_f16(lanes, pointer) CONVERT(real, lanes, NAMED(loada_half, lanes, )(0, (const global half*)(pointer)))
#define store_aligned_f16(lanes, pointer, value) NAMED(storea_half, lanes, _rte)(value, 0, (global half*)(pointer))
#define load_aligned_bf16(lanes, pointer) from_bf16(lanes, whole_vector(ushort, lanes, pointer))
#define store_aligned_bf16(lanes, pointer, value) (whole_vector(ushort, lanes, pointer) = to_bf16(lanes, value))
#else
// NVIDIA's compiler makes N accesses of vloada_halfN, so a GPU moves whole words. Each word is a pair of lanes, with the
// even one in its low half; unpack_f16_N and pack_f16_N, and the same for bf16, turn N / 2 words into N floats and back.
#define widen_low_f16(words, pairs) from_f16_##words(convert_ushort##words(pairs))
#define widen_high_f16(words, pairs) from_f16_##words(convert_ushort##words(pairs >> 16))
#define widen_low_bf16(words, pairs) as_float##words(pairs << 16)
#define widen_high_bf16(words, pairs) as_float##words(pairs & 0xffff0000u)
#define DEFINE_PAIRS(type, lanes, words)                                                   \
    FUNCTION float##lanes unpack_##type##_##lanes(const uint##words pairs) {               \
        float##lanes value = 0;                                                            \
        value.even = widen_low_##type(words, pairs);                                       \
        value.odd = widen_high_##type(words, pairs);                                       \
        return value;                                                                      \
    }                                                                                      \
    FUNCTION uint##words pack_##type##_##lanes(const float##lanes value) {                 \
        return convert_uint##words(to_##type##_##words(value.even))                        \
            | convert_uint##words(to_##type##_##words(value.odd)) << 16;                   \
    }                                                                                      \
    FUNCTION float##lanes load_words_##type##_##lanes(const global void* pointer) {        \
        return unpack_##type##_##lanes(*(const global uint##words*)pointer);               \
    }                                                                                      \
    FUNCTION void store_words_##type##_##lanes(global void* pointer, float##lanes value) { \
        *(global uint##words*)pointer = pack_##type##_##lanes(value);                      \
    }
#define DEFINE_WORDS(type) \
    DEFINE_PAIRS(type, 2, 1) DEFINE_PAIRS(type, 4, 2) DEFINE_PAIRS(type, 8, 4) DEFINE_PAIRS(type, 16, 8)
DEFINE_WORDS(f16)
DEFINE_WORDS(bf16)
#define load_words_f16_1(pointer) load_f16(1, pointer)
#define load_words_bf16_1(pointer) load_bf16(1, pointer)
// LLVM would cut a lone word into two loads.
#define load_words_f16_2(pointer) from_f16_2(whole_vector(ushort, 2, pointer))
#define store_words_f16_1(pointer, value) store_f16(1, pointer, value)
#define store_words_bf16_1(pointer, value) store_bf16(1, pointer, value)
#define load_aligned_f16(lanes, pointer) JOIN(load_words_f16_, lanes)(pointer)
#define load_aligned_bf16(lanes, pointer) JOIN(load_words_bf16_, lanes)(pointer)
#define store_aligned_f16(lanes, pointer, value) JOIN(store_words_f16_, lanes)(pointer, value)
#define store_aligned_bf16(lanes, pointer, value) JOIN(store_words_bf16_, lanes)(pointer, value)
#endif

// A long launch is split by its global offset, so kernels use these, never get_group_id or get_num_groups.
FUNCTION index_t group_index(void) { return (index_t)(get_group_id(0) + get_global_offset(0) / GROUP_SIZE); }
FUNCTION int local_index(void) { return GROUP_SIZE == 1 ? 0 : (int)get_local_id(0); }
FUNCTION index_t global_index(void) { return group_index() * GROUP_SIZE + local_index(); }

// Division of a non-negative index by a multiply and a shift, which the host has worked out.
typedef struct {
#if WIDE_INDICES
    index_t value;
#else
    index_t value, magic, shift;
#endif
} Divisor;

FUNCTION index_t quotient(index_t number, Divisor by) {
#if WIDE_INDICES
    return number / by.value;
#elif FOR_CPU
    return ((uint)((ulong)(uint)number * (uint)by.magic >> 32) + (uint)number) >> by.shift;
#else
    return (mul_hi((uint)number, (uint)by.magic) + (uint)number) >> by.shift;
#endif
}

// Takes the lowest digit off a mixed-radix number.
FUNCTION index_t take_digit(index_t* number, Divisor radix) {
    const index_t rest = quotient(*number, radix), digit = *number - rest * radix.value;
    *number = rest;
    return digit;
}
