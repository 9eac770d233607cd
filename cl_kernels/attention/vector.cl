// Attention for CPUs. One work-item owns a few strips of rows, with a row in each lane. Its matrices are held
// transposed in local memory, so both products broadcast from the streamed rows, and softmax never crosses lanes.
//
//     for each block of streamed rows      copy it to local memory as f32
//       for each strip                     scores, weights, then sums, while the strip is in the first-level cache
//
//     The forward pass, with a strip's queries across the lanes:
//
//            depth            lanes          lanes                 keys             lanes           lanes
//          +-------+         +-----+        +-----+             +-------+          +-----+         +-----+
//     keys |   k   | x depth | q'  | = keys | p'  |       depth |  v'   |  x  keys | p'  | = depth | y'  |
//          +-------+         +-----+        +-----+             +-------+          +-----+         +-----+
//
// VECTORS     the vectors across a strip
// TILE        the rows of a product that are in registers together
//
// Depths and block sizes are arguments, so others cost no compile.

#define STRIP (VECTORS * WIDTH)
#define FOR_EACH_VECTOR UNROLL for (int v = 0; v < VECTORS; v++)
#define FOR_EACH_SUM UNROLL for (int r = 0; r < TILE; r++) FOR_EACH_VECTOR

// out[row] = factor * out[row] + sum over depth of a[row, depth] * b[depth]. With no factor, `out` is overwritten.
FUNCTION void multiply(local realv* out, const int rows, const realv* factor, const local real* a, const long row_step,
                       const long depth_step, const local realv* b, const int depths) {
    ROLLED for (int row = 0; row < rows; row += TILE, a += TILE * row_step, out += TILE * VECTORS) {
        realv tile[TILE][VECTORS];
        FOR_EACH_SUM tile[r][v] = 0;
        _Pragma("unroll 4") for (long depth = 0; depth < depths; depth++) {
            FOR_EACH_SUM tile[r][v] += a[r * row_step + depth * depth_step] * b[depth * VECTORS + v];
        }
        FOR_EACH_SUM out[r * VECTORS + v] = factor ? factor[v] * out[r * VECTORS + v] + tile[r][v] : tile[r][v];
    }
}

// The depth of a matrix in local memory: whole vectors and whole tiles.
FUNCTION int padded(const Share* share, const int tensor) {
    return HAS_VALUE_DEPTH(tensor) ? share->s->padded_value_depth : share->s->padded_key_depth;
}

// An odd number of cache lines keeps a column of the streamed block from falling into few cache sets.
FUNCTION int pitch(const Share* share, const int tensor) { return (padded(share, tensor) + 15) / 16 * 16 | 16; }

// Copies `count` rows as f32, and zeros up to `rows` and in the padding.
FUNCTION void copy_rows(local real* block, const Share* share, const int tensor, const index_t first, const int count,
                        const int rows) {
    ROLLED for (int row = 0; row < rows; row++, block += pitch(share, tensor)) {
        global void* source = element_at(share, tensor, first + (row < count ? row : 0), 0);
        const int depth = row < count ? depth_of(share, tensor) : 0;
        int at = 0;
        _Pragma("unroll 2") for (; at + WIDTH <= depth; at += WIDTH)
            *(local realv*)(block + at) = READ(tensor, LOAD, WIDTH, advanced(tensor, source, at));
        ROLLED for (int zero = at; zero < padded(share, tensor); zero += WIDTH) *(local realv*)(block + zero) = 0;
        ROLLED for (; at < depth; at++) block[at] = READ(tensor, LOAD, 1, advanced(tensor, source, at));
    }
}

// Transposes the strip that starts at `first` into `panel`, by way of WIDTH rows of `block`.
FUNCTION void load_strip(local realv* panel, local real* block, const Share* share, const int tensor,
                         const index_t first) {
    ROLLED for (int v = 0; v < VECTORS; v++) {
        const index_t row = first + v * WIDTH;
        copy_rows(block, share, tensor, min(row, share->own_end - 1), min(share->own_end - row, (index_t)WIDTH), WIDTH);
        ROLLED for (int at = 0; at < padded(share, tensor); at += WIDTH) {
            realv square[WIDTH];
            UNROLL for (int i = 0; i < WIDTH; i++) square[i] = *(local realv*)(block + i * pitch(share, tensor) + at);
            transpose(square);
            UNROLL for (int i = 0; i < WIDTH; i++) panel[(at + i) * VECTORS + v] = square[i];
        }
    }
}

// Stores the rows in one vector's lanes, by way of WIDTH rows of `block`.
FUNCTION void store_rows(const Share* share, const int tensor, const index_t first, const local realv* sums,
                         const realv factor, local real* block) {
    ROLLED for (int at = 0; at < padded(share, tensor); at += WIDTH) {
        realv square[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) square[i] = sums[(at + i) * VECTORS] * factor;
        transpose(square);
        UNROLL for (int i = 0; i < WIDTH; i++) *(local realv*)(block + i * pitch(share, tensor) + at) = square[i];
    }
    const bool adds = PASS != FORWARD && share->s->accumulate;
    ROLLED for (index_t row = first; row < min(first + WIDTH, share->own_end); row++, block += pitch(share, tensor)) {
        global void* target = element_at(share, tensor, row, 0);
        int at = 0;
        ROLLED for (; at + WIDTH <= depth_of(share, tensor); at += WIDTH) {
            global void* place = advanced(tensor, target, at);
            WRITE(tensor, STORE, WIDTH, place, *(local realv*)(block + at) + (adds ? READ(tensor, LOAD, WIDTH, place) : (realv)0));
        }
        ROLLED for (; at < depth_of(share, tensor); at++) {
            global void* place = advanced(tensor, target, at);
            WRITE(tensor, STORE, 1, place, block[at] + (adds ? READ(tensor, LOAD, 1, place) : 0));
        }
    }
}

// What a work-item holds for one strip. Lanes past the last row repeat it, and are never stored.
typedef struct {
    // Each row's largest score; its sum of weights (in backward passes, the reciprocal); and delta.
    local realv *largest, *total, *delta;
    // Each row's `word_of`, `first_met`, `end_met` and `mask_part`.
    local uint* words;
    local index_t *firsts, *ends, *mask_parts;
    local realv *own, *first_sums, *own_values, *second_sums;
} Strip;

FUNCTION Strip strip_at(local realv* start, const Share* share) {
    Strip strip = {start, start + VECTORS, start + 2 * VECTORS};
    strip.words = (local uint*)(start + 3 * VECTORS);
    strip.firsts = (local index_t*)(start + 4 * VECTORS);
    strip.ends = (local index_t*)(start + 6 * VECTORS);
    strip.mask_parts = (local index_t*)(start + 8 * VECTORS);
    strip.own = start + 10 * VECTORS;
    strip.first_sums = strip.own + padded(share, OWN) * VECTORS;
    strip.own_values = strip.first_sums + padded(share, FIRST) * VECTORS;
    strip.second_sums = strip.own_values + padded(share, OWN_VALUES) * VECTORS;
    return strip;
}

FUNCTION void start_strip(const Strip strip, local real* block, const Share* share, const index_t first) {
    ROLLED for (int lane = 0; lane < STRIP; lane++) {
        const index_t row = min(first + lane, share->own_end - 1);
        if (HAS_FIRST_MET) strip.firsts[lane] = first_met(share, row);
        if (HAS_END_MET) strip.ends[lane] = end_met(share, row);
        if (DROPS) strip.words[lane] = word_of(share, OWN, row);
        if (MASKED) strip.mask_parts[lane] = mask_part(share, OWN, row);
        const float4 summary = PASS == QUERIES ? summary_of(share, row) : (float4)(-INFINITY, 0, 0, 0);
        ((local real*)strip.largest)[lane] = summary.x;
        ((local real*)strip.total)[lane] = summary.y;
        ((local real*)strip.delta)[lane] = summary.z;
    }
    load_strip(strip.own, block, share, OWN, first);
    if (PASS != FORWARD) load_strip(strip.own_values, block, share, OWN_VALUES, first);
    ROLLED for (int at = 0; at < padded(share, FIRST); at++) FOR_EACH_VECTOR strip.first_sums[at * VECTORS + v] = 0;
    ROLLED for (int at = 0; PASS == KEYS && at < padded(share, SECOND); at++)
        FOR_EACH_VECTOR strip.second_sums[at * VECTORS + v] = 0;
}

// Turns a vector of dot products with the streamed `row` into scores.
FUNCTION realv score(const realv product, const float scale, const Strip strip, const int v, const Share* share,
                     const index_t row) {
    realv scores = product * scale;
#if MASKED
    const global MASK_TYPE* mask = mask_of(share) + mask_part(share, STREAM, row);
    if (share->s->mask_is_shared) {
        scores += bias_at(mask + strip.mask_parts[0]);
    } else {
        MASK_TYPE elements[WIDTH];
        UNROLL for (int lane = 0; lane < WIDTH; lane++) elements[lane] = mask[strip.mask_parts[v * WIDTH + lane]];
#if HAS_BOOL_MASK
        scores = CHOOSE(read_lanes(WIDTH, elements) != (uchar)0, scores, (realv)-INFINITY);
#else
        scores += WIDEN(MASK_TYPE, elements);
#endif
    }
#endif
    if (HAS_FIRST_MET) scores = CHOOSE(row >= read_lanes(WIDTH, strip.firsts + v * WIDTH), scores, (realv)-INFINITY);
    if (HAS_END_MET) scores = CHOOSE(row < read_lanes(WIDTH, strip.ends + v * WIDTH), scores, (realv)-INFINITY);
    return scores;
}

DEFINE_MIX(mixed_lanes, VECTOR(uint, WIDTH))

// As `if_kept`, for a vector of owned rows.
FUNCTION realv where_kept(const realv value, const Strip strip, const int v, const Share* share, const index_t row) {
    if (!DROPS) return value;
    const VECTOR(uint, WIDTH) bits = mixed_lanes(read_lanes(WIDTH, strip.words + v * WIDTH) + word_of(share, STREAM, row));
    return bits >> 8 >= share->dropout.threshold ? value : (realv)0;
}

// Turns products into weights against the strip's new maxima, and gives the factor for its earlier sums.
FUNCTION void weigh(local realv* weights, realv* factor, const float scale, const Strip strip, const Share* share,
                    const index_t first, const int count) {
    realv largest[VECTORS], shift[VECTORS], total[VECTORS];
    FOR_EACH_VECTOR largest[v] = strip.largest[v], total[v] = 0;
    ROLLED for (int row = 0; row < count; row++) FOR_EACH_VECTOR {
        const realv scores = score(weights[row * VECTORS + v], scale, strip, v, share, first + row);
        weights[row * VECTORS + v] = scores;
        largest[v] = scores > largest[v] ? scores : largest[v];
    }
    FOR_EACH_VECTOR shift[v] = shift_for(largest[v]);
    ROLLED for (int row = 0; row < count; row++) FOR_EACH_VECTOR {
        const realv weight = exp_nonpositive(weights[row * VECTORS + v] - shift[v]);
        total[v] += weight;
        weights[row * VECTORS + v] = where_kept(weight, strip, v, share, first + row);
    }
    FOR_EACH_VECTOR {
        factor[v] = exp_nonpositive(strip.largest[v] - shift[v]);
        strip.total[v] = strip.total[v] * factor[v] + total[v];
        strip.largest[v] = largest[v];
    }
}

// Turns the two products into p and ds.
FUNCTION void differentiate(local realv* weights, local realv* slopes, const float scale, const Strip strip,
                            const Share* share, const index_t first, const int count) {
    ROLLED for (int row = 0; row < count; row++) {
        const float4 summary = PASS == KEYS ? summary_of(share, first + row) : (float4)0;
        FOR_EACH_VECTOR {
            const int at = row * VECTORS + v;
            const realv scores = score(weights[at], scale, strip, v, share, first + row);
            const realv weight = exp_nonpositive(scores - (PASS == KEYS ? (realv)summary.x : strip.largest[v])) *
                                 (PASS == KEYS ? (realv)summary.y : strip.total[v]);
            const realv gain = where_kept((realv)share->dropout.gain, strip, v, share, first + row);
            weights[at] = weight * gain;
            slopes[at] = weight * (slopes[at] * gain - (PASS == KEYS ? (realv)summary.z : strip.delta[v]));
        }
    }
}

KERNEL attention_vector(ATTENTION_PARAMETERS, local realv* workspace, const Sizes s) {
    Share whole = SHARE(&s), *share = &whole;
    claim(share, s.strips * STRIP);
    clear_absent_keys(share, s.strips * STRIP);
    const int strips = (share->own_end - share->own + STRIP - 1) / STRIP;
    const int stream_pitch = pitch(share, STREAM), value_pitch = pitch(share, STREAM_VALUES);
    local realv *weights = workspace + s.strips * s.strip_vectors, *slopes = weights + s.block * VECTORS;
    local real *stream = (local real*)(slopes + s.block * VECTORS), *values = stream + s.block * stream_pitch;

    ROLLED for (int number = 0; number < strips; number++)
        start_strip(strip_at(workspace + number * s.strip_vectors, share), stream, share, share->own + number * STRIP);

    ROLLED for (index_t start = share->stream; start < share->stream_end; start += s.block) {
        const int rows = min(s.block, share->stream_end - start), whole_tiles = (rows + TILE - 1) / TILE * TILE;
        copy_rows(stream, share, STREAM, start, rows, whole_tiles);
        copy_rows(values, share, STREAM_VALUES, start, rows, whole_tiles);
        ROLLED for (int number = 0; number < strips; number++) {
            const Strip strip = strip_at(workspace + number * s.strip_vectors, share);
            // Only the rows that some lane of this strip meets.
            const int skipped = HAS_FIRST_MET ? clamp(strip.firsts[0] - start, (index_t)0, (index_t)rows) / TILE * TILE : 0;
            const int count = (HAS_END_MET ? clamp(strip.ends[STRIP - 1] - start, (index_t)0, (index_t)rows) : rows) - skipped;
            if (count <= 0) continue;
            const local real *met = stream + skipped * stream_pitch, *met_values = values + skipped * value_pitch;
            realv factor[VECTORS];
            multiply(weights, count, 0, met, stream_pitch, 1, strip.own, s.key_depth);
#if PASS == FORWARD
            weigh(weights, factor, scale, strip, share, start + skipped, count);
            multiply(strip.first_sums, s.value_depth, factor, met_values, 1, value_pitch, weights, count);
#else
            FOR_EACH_VECTOR factor[v] = 1;
            multiply(slopes, count, 0, met_values, value_pitch, 1, strip.own_values, s.value_depth);
            differentiate(weights, slopes, scale, strip, share, start + skipped, count);
            multiply(strip.first_sums, s.key_depth, factor, met, 1, stream_pitch, slopes, count);
            if (PASS == KEYS)
                multiply(strip.second_sums, s.value_depth, factor, met_values, 1, value_pitch, weights, count);
#endif
        }
    }

    ROLLED for (int vector = 0; vector < strips * VECTORS; vector++) {
        const Strip strip = strip_at(workspace + vector / VECTORS * s.strip_vectors, share);
        const int v = vector % VECTORS;
        const index_t row = share->own + vector * WIDTH;
        const realv factor = PASS == FORWARD ? reciprocal_of(strip.total[v]) * share->dropout.gain : (realv)slope_scale(share, scale);
        if (s.wanted[0]) store_rows(share, FIRST, row, strip.first_sums + v, factor, stream);
        if (PASS == KEYS && s.wanted[1]) store_rows(share, SECOND, row, strip.second_sums + v, 1, stream);
        if (PASS != FORWARD || !s.wanted[1]) continue;
        strip.largest[v] = shift_for(strip.largest[v]);
        ROLLED for (int lane = 0; lane < min(share->own_end - row, (index_t)WIDTH); lane++)
            keep_statistics(share, row + lane, ((local real*)(strip.largest + v))[lane],
                            ((local real*)(strip.total + v))[lane]);
    }
}
