// Integer arithmetic that is defined for all operands: `add_int`, `add_long` and so on, on vectors of WIDTH lanes.
//
// Results wrap. C leaves signed overflow undefined, so whatever can overflow works on unsigned numbers.

#define UNSIGNED(type, value) REINTERPRET(u##type, WIDTH, value)
#define SIGNED(type, value) REINTERPRET(type, WIDTH, value)

#define DEFINE_INTEGERS(type, Lanes, bits)                                                                          \
    FUNCTION Lanes add_##type(Lanes a, Lanes b) { return SIGNED(type, UNSIGNED(type, a) + UNSIGNED(type, b)); }     \
    FUNCTION Lanes sub_##type(Lanes a, Lanes b) { return SIGNED(type, UNSIGNED(type, a) - UNSIGNED(type, b)); }     \
    FUNCTION Lanes mul_##type(Lanes a, Lanes b) { return SIGNED(type, UNSIGNED(type, a) * UNSIGNED(type, b)); }     \
    FUNCTION Lanes neg_##type(Lanes a) { return sub_##type((Lanes)0, a); }                                          \
    FUNCTION Lanes abs_##type(Lanes a) { return SIGNED(type, abs(a)); }                                             \
    FUNCTION Lanes max_##type(Lanes a, Lanes b) { return max(a, b); }                                               \
    FUNCTION Lanes min_##type(Lanes a, Lanes b) { return min(a, b); }                                               \
    FUNCTION Lanes clamp_##type(Lanes a, Lanes low, Lanes high) { return min_##type(max_##type(a, low), high); }    \
    FUNCTION Lanes sign_##type(Lanes a) { return clamp_##type(a, (Lanes)-1, (Lanes)1); }                            \
                                                                                                                    \
    /* A processor traps on a divisor of 0, and on -1 with the least number, so neither reaches its divider. */     \
    FUNCTION Lanes div_trunc_##type(Lanes a, Lanes b) {                                                             \
        const Lanes is_unsafe = b == 0 || b == -1;                                                                  \
        return (is_unsafe ? mul_##type(a, b) : a) / (is_unsafe ? (Lanes)1 : b);                                     \
    }                                                                                                               \
    FUNCTION Lanes fmod_##type(Lanes a, Lanes b) {                                                                  \
        return b == 0 ? b : sub_##type(a, mul_##type(div_trunc_##type(a, b), b));                                   \
    }                                                                                                               \
    FUNCTION Lanes div_floor_##type(Lanes a, Lanes b) {                                                             \
        const Lanes rest = fmod_##type(a, b);                                                                       \
        return div_trunc_##type(a, b) - TRUTH(type, rest != 0 && (rest ^ b) < 0);                                   \
    }                                                                                                               \
    FUNCTION Lanes remainder_##type(Lanes a, Lanes b) {                                                             \
        const Lanes rest = fmod_##type(a, b);                                                                       \
        return rest + (rest != 0 && (rest ^ b) < 0 ? b : (Lanes)0);                                                 \
    }                                                                                                               \
                                                                                                                    \
    /* OpenCL takes a count modulo the width. Here one outside it shifts every bit out. */                          \
    FUNCTION Lanes shift_left_##type(Lanes a, Lanes count) {                                                        \
        return (count & -bits) != 0 ? (Lanes)0 : SIGNED(type, UNSIGNED(type, a) << UNSIGNED(type, count));          \
    }                                                                                                               \
    FUNCTION Lanes shift_right_##type(Lanes a, Lanes count) {                                                       \
        return a >> ((count & -bits) != 0 ? (Lanes)(bits - 1) : count);                                             \
    }                                                                                                               \
                                                                                                                    \
    /* Mesa 22 miscompiles a widened int's comparison with 0, so these two read the sign from its bit. */           \
    FUNCTION Lanes prelu_##type(Lanes a, Lanes slope) { return bitselect(a, mul_##type(a, slope), a >> (bits - 1)); } \
                                                                                                                    \
    /* By squaring. A negative power is a fraction, and so 0, unless the base is 1 or -1. */                        \
    FUNCTION Lanes pow_##type(Lanes base, Lanes exponent) {                                                         \
        const Lanes if_negative = exponent >> (bits - 1);                                                           \
        Lanes result = TRUTH(type, (if_negative & (abs_##type(base) ^ 1)) == 0);                                    \
        for (exponent &= ~if_negative | 1; ANY_LANE(exponent != 0); exponent >>= 1) {                               \
            result = (exponent & 1) != 0 ? mul_##type(result, base) : result;                                       \
            base = mul_##type(base, base);                                                                          \
        }                                                                                                           \
        return result;                                                                                              \
    }

DEFINE_INTEGERS(int, intv, 32)
DEFINE_INTEGERS(long, longv, 64)
