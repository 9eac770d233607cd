// Group norm of channels-last images in one launch, for CPUs. It follows elements.cl.
//
// A work-item takes a slice of whole groups of one image. A group may be narrower than a vector, so it first finds each
// channel's mean and squared deviations, then joins those by group, and then writes the slice while it is in cache.
// Means are kept as differences from the first pixel, so that a large mean costs no accuracy.
//
// RESULT, WEIGHT, BIAS  the storage types of y and the parameters
// HAS_WEIGHT, HAS_BIAS, KEEPS  whether there are those operands, and `statistics`
// MOST_CHANNELS         the widest slice, which is at least WIDTH wide

// Pixels are merged a batch at a time, and batches a block at a time, so that no sum is long.
#define BATCH_PIXELS 8
#define BLOCK_PIXELS 256

#define VECTORS (MOST_CHANNELS / WIDTH)
// The last vector overlaps the one before it.
#define EACH_VECTOR for (index_t number = 0, at = 0; number * WIDTH < s.slice; at = min(++number * WIDTH, last))

typedef struct {
    realv mean, squares;
} Moments;

// A value for each channel, with room for a group's last vector. It is aligned so that no vector spans two cache lines.
typedef real Channels[MOST_CHANNELS + WIDTH] __attribute__((aligned(64)));

FUNCTION real sum_of_lanes(const realv values) {
    real lanes[WIDTH];
    write_lanes(WIDTH, lanes, values);
    UNROLL for (int step = WIDTH / 2; step > 0; step /= 2) UNROLL for (int i = 0; i < step; i++) lanes[i] += lanes[i + step];
    return lanes[0];
}

// Chan's update, in which `b` has the share `part` of the pixels, and `a` has `before` of them.
FUNCTION Moments joined(const Moments a, const Moments b, const real before, const real part) {
    const realv gap = b.mean - a.mean, shift = gap * part;
    const Moments both = {a.mean + shift, a.squares + (b.squares + gap * before * shift)};
    return both;
}

#define ADD_PIXELS(count)                                                                                  \
    for (; pixel + count <= end; pixel += count) {                                                         \
        const real before = pixel - first, part = count / (before + count);                                \
        EACH_VECTOR {                                                                                      \
            const realv pivot = LOAD(DATA, WIDTH, x + at);                                                 \
            realv values[count];                                                                           \
            Moments batch = {0.0f, 0.0f};                                                                  \
            UNROLL for (int i = 0; i < count; i++) {                                                       \
                values[i] = LOAD(DATA, WIDTH, x + (pixel + i) * s.channels + at) - pivot;                  \
                batch.mean += values[i] * (1.0f / count);                                                  \
            }                                                                                              \
            UNROLL for (int i = 0; i < count; i++) batch.squares += (values[i] - batch.mean) * (values[i] - batch.mean); \
            block[number] = joined(block[number], batch, before, part);                                    \
        }                                                                                                  \
    }

#define EACH_OF_GROUP ROLLED for (index_t at = first; at < first + s.depth; at += WIDTH)
#define IN_GROUP(values) (CONVERT(mask_lane, WIDTH, LANE_NUMBERS < (int)(first + s.depth - at)) ? (values) : (realv)0.0f)
#define MEAN_AT(at) (read_lanes(WIDTH, means + at) + (read_lanes(WIDTH, pivots + at) - pivot))

#define RESULT_AT(number, at) \
    norm_result(LOAD(DATA, WIDTH, x + at), read_lanes(WIDTH, centres + at), weighted[number], 1.0f, shifts[number])

KERNEL group_norm_pixels(INPUT(DATA, x), INPUT(WEIGHT, weight), INPUT(BIAS, bias), OUTPUT(RESULT, y),
                         OUTPUT(float, statistics), const real eps, const Sizes s) {
    OPEN(x); OPEN(weight); OPEN(bias); OPEN(y); OPEN(statistics);
    index_t image = group_index();
    const index_t first_channel = take_digit(&image, s.slices) * s.slice, last = s.slice - WIDTH;
    x += image * s.pixels * s.channels + first_channel;
    y += image * s.pixels * s.channels + first_channel;

    const Moments none = {0.0f, 0.0f};
    Moments block[VECTORS], all[VECTORS];
    EACH_VECTOR all[number] = block[number] = none;
    for (index_t first = 0; first < s.pixels; first += BLOCK_PIXELS) {
        const index_t end = min(first + BLOCK_PIXELS, s.pixels);
        index_t pixel = first;
        ADD_PIXELS(BATCH_PIXELS)
        ADD_PIXELS(1)
        EACH_VECTOR {
            all[number] = joined(all[number], block[number], first, (real)(end - first) / end);
            block[number] = none;
        }
    }

    Channels means, variances, pivots, centres, scales;
    EACH_VECTOR {
        write_lanes(WIDTH, means + at, all[number].mean);
        write_lanes(WIDTH, variances + at, all[number].squares / (real)s.pixels);
        write_lanes(WIDTH, pivots + at, LOAD(DATA, WIDTH, x + at));
    }
    index_t statistic = group_index() * s.groups;
    for (index_t first = 0; first < s.slice; first += s.depth, statistic++) {
        const real pivot = pivots[first];
        realv sums = 0.0f, squares = 0.0f;
        EACH_OF_GROUP sums += IN_GROUP(MEAN_AT(at));
        const real mean = sum_of_lanes(sums) / s.depth;
        EACH_OF_GROUP squares += IN_GROUP(read_lanes(WIDTH, variances + at) + (MEAN_AT(at) - mean) * (MEAN_AT(at) - mean));
        const realv inverse = inverse_deviation(sum_of_lanes(squares) / s.depth, eps);
        // What runs past this group, the next one writes over.
        EACH_OF_GROUP write_lanes(WIDTH, centres + at, (realv)(pivot + mean)), write_lanes(WIDTH, scales + at, inverse);
        if (KEEPS) statistics[statistic] = pivot + mean, statistics[s.all_groups + statistic] = FIRST_LANE(inverse);
    }
    realv weighted[VECTORS], shifts[VECTORS];
    EACH_VECTOR {
        weighted[number] = read_lanes(WIDTH, scales + at);
        if (HAS_WEIGHT) weighted[number] *= LOAD(WEIGHT, WIDTH, weight + first_channel + at);
        shifts[number] = HAS_BIAS ? LOAD(BIAS, WIDTH, bias + first_channel + at) : (realv)0.0f;
    }

    for (index_t pixel = 0; pixel < s.pixels; pixel++, x += s.channels, y += s.channels) {
        // y may be x, so the last vector is read before the one that it overlaps is written.
        const realv at_end = RESULT_AT((s.slice - 1) / WIDTH, last);
        ROLLED for (index_t number = 0, at = 0; at < last; number++, at += WIDTH)
            STORE(RESULT, WIDTH, y + at, RESULT_AT(number, at));
        STORE(RESULT, WIDTH, y + last, at_end);
    }
}
