// Keeps uniform numbers from `low` up to but not including `high`, however they are then rounded to the result's type.

#define bits_of_f32(value) as_uint(value)
#define value_of_f32(bits) as_float(bits)
#define bits_of_f16(value) to_f16_1(value)
#define value_of_f16(bits) from_f16_1(bits)
#define bits_of_bf16(value) to_bf16_1(value)
#define value_of_bf16(bits) as_float(bits << 16)

// range_in_TYPE gives the first and last numbers of that type in the range, or no limits if it has none there.
// The bits of a float are a sign and a magnitude, so its neighbour below is one more if it is negative, else one less.
#define DEFINE_RANGE(type, sign)                                                                       \
    FUNCTION float below_in_##type(const uint bits) {                                                  \
        const uint below = bits == 0 ? sign + 1 : bits & sign ? bits + 1 : bits - 1;                   \
        return value_of_##type(below);                                                                 \
    }                                                                                                  \
    FUNCTION float2 range_in_##type(const float low, const float high) {                               \
        const uint low_bits = bits_of_##type(low), high_bits = bits_of_##type(high);                   \
        const float near_low = value_of_##type(low_bits), near_high = value_of_##type(high_bits);      \
        const float first = near_low >= low ? near_low : -below_in_##type(low_bits ^ sign);            \
        const float last = near_high < high ? near_high : below_in_##type(high_bits);                  \
        return first <= last ? (float2)(first, last) : (float2)(-INFINITY, INFINITY);                  \
    }
DEFINE_RANGE(f32, 0x80000000u)
DEFINE_RANGE(f16, 0x8000u)
DEFINE_RANGE(bf16, 0x8000u)
