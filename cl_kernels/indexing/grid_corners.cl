// The pixels that one point of a sampling grid reads, and their weights.
//
// AXES      the spatial axes. Axis 0 is the innermost, as a point's coordinates are
// TAPS      the pixels along each: 1 (nearest), 2 (linear) or 4 (cubic)
// CORNERS   TAPS to the power of AXES
// PADDING   ZEROS, BORDER or REFLECTION

#define ZEROS 1
#define BORDER 2
#define REFLECTION 3
#if PADDING < ZEROS || PADDING > REFLECTION
#error "unknown PADDING"
#endif

// A corner outside x has a bit in `outside`, no weight, and a pixel that is still safe to read.
typedef struct {
    index_t pixel[CORNERS];
    real weight[CORNERS];
    // The derivatives of the weights by each coordinate.
    real slope[AXES * CORNERS];
    uint outside;
} Corners;

// Brings a position into an axis that ends at `last`, and multiplies `slope` by the derivative of that.
FUNCTION real padded(real position, real* slope, const real last, const bool aligns_corners) {
    if (PADDING == ZEROS) return position;
    if (PADDING == REFLECTION) {
        const real margin = aligns_corners ? 0.0f : 0.5f, span = fmax(last + 2 * margin, 1.0f);
        const real from_edge = position + margin, distance = fabs(from_edge);
        const real in_period = distance - 2 * span * floor(distance / (2 * span));
        if ((from_edge < 0) != (in_period > span)) *slope = -*slope;
        position = fmin(in_period, 2 * span - in_period) - margin;
    }
    if (!(position > 0 && position < last)) *slope = 0;
    return fmin(fmax(position, 0.0f), last);
}

// The weight of a tap that is `fraction` before the position, if it is the middle two's first, and its derivative.
FUNCTION float2 weight_and_slope(const int tap, const real fraction) {
    if (TAPS == 1) return (float2)(1.0f, 0.0f);
    if (TAPS == 2) return tap == 0 ? (float2)(1 - fraction, -1.0f) : (float2)(fraction, 1.0f);
    // Keys' cubic convolution, with PyTorch's coefficient.
    const real a = -0.75f, d = tap < 2 ? fraction + (1 - tap) : (tap - 1) - fraction, sign = tap < 2 ? 1 : -1;
    if (tap == 1 || tap == 2) return (float2)(((a + 2) * d - (a + 3)) * d * d + 1, sign * (3 * (a + 2) * d - 2 * (a + 3)) * d);
    return (float2)(a * (d - 1) * (d - 2) * (d - 2), sign * a * (3 * d - 4) * (d - 2));
}

FUNCTION void find_corners(Corners* corners, const global ELEMENT* point, const Sizes* s) {
    corners->outside = 0;
    UNROLL for (int corner = 0; corner < CORNERS; corner++) {
        corners->pixel[corner] = 0, corners->weight[corner] = 1;
        UNROLL for (int by = 0; by < AXES; by++) corners->slope[by * CORNERS + corner] = 1;
    }
    index_t stride = 1;
    UNROLL for (int axis = 0, period = 1; axis < AXES; axis++, period *= TAPS) {
        const real last = s->size[axis] - 1;
        real slope = 0.5f * (s->aligns_corners ? last : last + 1), unused = 0;
        real position = fma(LOAD(ELEMENT, 1, point + axis), slope, 0.5f * last);
        // As in PyTorch, the cubic pads each tap, and the others pad the position.
        if (TAPS != 4) position = padded(position, &slope, last, s->aligns_corners);
        const real whole = TAPS == 1 ? rint(position) : floor(position);
        UNROLL for (int corner = 0; corner < CORNERS; corner++) {
            const int tap = corner / period % TAPS;
            const real place = TAPS == 4 ? padded(whole + (tap - 1), &unused, last, s->aligns_corners) : whole + tap;
            const bool is_inside = place >= 0 && place <= last;
            const float2 factor = is_inside ? weight_and_slope(tap, position - whole) : (float2)0.0f;
            corners->outside |= (uint)!is_inside << corner;
            corners->pixel[corner] += (index_t)fmin(fmax(place, 0.0f), last) * stride;
            corners->weight[corner] *= factor.x;
            UNROLL for (int by = 0; by < AXES; by++) corners->slope[by * CORNERS + corner] *= by == axis ? factor.y * slope : factor.x;
        }
        stride *= s->size[axis];
    }
}
