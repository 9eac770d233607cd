// Copies blocks of the factors into the order in which the CPU core reads them:
//
//     a: [row][A_PITCH]                    b: [panel][depth][TILE_VECTORS vectors of columns]
//
//            depth -->                        panel 0     panel 1     the numbers are the order in memory
//     row 0  [ 0  1  2  3 ] gap    depth 0  [  0  1  ]  [  6  7  ]
//     row 1  [ 4  5  6  7 ] gap    depth 1  [  2  3  ]  [  8  9  ]
//     row 2  [ 8  9 10 11 ] gap    depth 2  [  4  5  ]  [ 10 11  ]
//
// A factor whose fast index is the other way round is transposed in squares of WIDTH x WIDTH.
//
// A_IN_RUNS, B_IN_RUNS    whether the fast index has long contiguous runs at one window position
// A_IN_PIECES             whether a suits `pack_pieces`
// STRIP_ROWS              the rows of a that are packed together: a multiple of TILE_ROWS
// PACKED                  the address space written: local, or global for the kernel that packs all of b beforehand

#define IN_RUNS(f) ((f) == A ? A_IN_RUNS : B_IN_RUNS)
#define LINES_AHEAD(f) ((f) == A ? STRIP_ROWS : 8)
#define TILE_COLUMNS (TILE_VECTORS * WIDTH)

// Where a packed block goes. Its lines are the rows of a, or the depths of b.
typedef struct {
    PACKED realv* vectors;
    index_t panel_pitch;
} Block;

FUNCTION PACKED realv* slot(const Block block, const int f, const int line, const uint vector) {
    if (f == A) return block.vectors + line * (A_PITCH / WIDTH) + vector;
    return block.vectors + vector / TILE_VECTORS * block.panel_pitch + line * TILE_VECTORS + vector % TILE_VECTORS;
}

FUNCTION void pack_runs(const Block to, const Factors* from, const Sizes* s, const int f, const Table fast,
                        const int vectors, const Table slow, const int first_line, const int lines) {
    ROLLED for (int line = 0; line < lines; line++) {
        const Place place = place_in(slow, f, first_line + line);
        const index_t ahead = OFFSETS(slow)[min(first_line + line + LINES_AHEAD(f), slow.length - 1)] - place.offset;
        ROLLED for (int vector = 0; vector < vectors;) {
            const int end = vector + SHAPES(fast)[vector] - ONE_PIECE;
            if (end <= vector) {
                const Lanes lanes = lanes_in(fast, f, vector * WIDTH);
                *slot(to, f, line, vector++) = fetch(from, s, f, &lanes, place);
                continue;
            }
            const Place start = place_in(fast, f, vector * WIDTH);
            const bool inside = is_inside(s, f, start, place);
            index_t offset = start.offset + place.offset;
            if (!inside) ROLLED for (; vector < end; vector++) *slot(to, f, line, vector) = 0;
            _Pragma("unroll 2") for (; vector < end; vector++, offset += WIDTH) {
                prefetch_factor(from, f, offset + ahead);
                *slot(to, f, line, vector) = load_piece(from, f, offset);
            }
        }
    }
}

FUNCTION void pack_lanes(const Block to, const Factors* from, const Sizes* s, const int f, const Table fast,
                         const int vectors, const Table slow, const int first_line, const int lines) {
    ROLLED for (int vector = 0; vector < vectors; vector++) {
        const Lanes lanes = lanes_in(fast, f, vector * WIDTH);
        ROLLED for (int line = 0; line < lines; line++)
            *slot(to, f, line, vector) = fetch(from, s, f, &lanes, place_in(slow, f, first_line + line));
    }
}

// For rows of a that are short contiguous pieces, as in a first layer's patches. Away from the padding, each piece is
// copied in whole vectors, and the next piece overwrites what was too much.
FUNCTION void pack_pieces(const Block to, const Factors* from, const Sizes* s, const Table fast, const int depths,
                          const index_t first_depth, const Table slow, const int first_line, const int lines) {
    index_t number = first_depth;
    const int first_length = s->piece.value - take_digit(&number, s->piece);
    const index_t reach = OFFSETS(fast)[depths - 1] + WIDTH;
    ROLLED for (int line = 0; line < lines; line++) {
        const Place place = place_in(slow, A, first_line + line);
        bool is_clear = place.offset + reach <= s->span[A];
        UNROLL for (int axis = 0; axis < WINDOW_AXES; axis++)
            if (HAS_WINDOW(A)) is_clear &= place.at[axis] >= 0 && place.at[axis] + s->patch_extent[axis] <= s->window_extent[axis];
        if (!is_clear) {
            const Block one_line = {slot(to, A, line, 0), 0};
            pack_lanes(one_line, from, s, A, fast, (depths + WIDTH - 1) / WIDTH, slow, first_line + line, 1);
            continue;
        }
        PACKED real* row = (PACKED real*)slot(to, A, line, 0);
        ROLLED for (int depth = 0, end = first_length; depth < depths; depth = end, end += s->piece.value) {
            const index_t start = place.offset + OFFSETS(fast)[depth] - depth;
            ROLLED for (int at = depth; at < min(end, depths); at += WIDTH) write_lanes(WIDTH, row + at, load_piece(from, A, start + at));
        }
    }
}

// Here the lines are the fast index. It writes whole squares, so up to WIDTH - 1 lines too many.
FUNCTION void pack_transposed(const Block to, const Factors* from, const Sizes* s, const int f, const Table slow,
                              const int vectors, const Table fast, const int first_line, const int lines) {
    ROLLED for (int vector = 0; vector < vectors; vector++) {
        const index_t next_vector = OFFSETS(slow)[min(vector + 1, vectors - 1) * WIDTH] - OFFSETS(slow)[vector * WIDTH];
        ROLLED for (int line = 0; line < lines; line += WIDTH) {
            const Lanes lanes = lanes_in(fast, f, first_line + line);
            realv square[WIDTH];
            if (!HAS_WINDOW(f) && lanes.shape > ONE_PIECE) {
                UNROLL for (int i = 0; i < WIDTH; i++) {
                    const index_t offset = lanes.first + OFFSETS(slow)[vector * WIDTH + i];
                    prefetch_factor(from, f, offset + (f == A ? STRIP_ROWS : next_vector));
                    square[i] = load_piece(from, f, offset);
                }
            } else {
                ROLLED for (int i = 0; i < WIDTH; i++)
                    *slot(to, f, line + i, vector) = fetch(from, s, f, &lanes, place_in(slow, f, vector * WIDTH + i));
                UNROLL for (int i = 0; i < WIDTH; i++) square[i] = *slot(to, f, line + i, vector);
            }
            transpose(square);
            UNROLL for (int i = 0; i < WIDTH; i++) *slot(to, f, line + i, vector) = square[i];
        }
    }
}

// Packs `lines` entries of `line_table`, from `first_line` on, by the first `across` entries of `across_table`.
FUNCTION void pack(const Block to, const Factors* from, const Sizes* s, const int f, const Table across_table,
                   const int across, const Table line_table, const int first_line, const int lines) {
    const int vectors = (across + WIDTH - 1) / WIDTH;
    if (ALONG_DEPTH(f) != (f == A)) pack_transposed(to, from, s, f, across_table, vectors, line_table, first_line, lines);
    else if (IN_RUNS(f)) pack_runs(to, from, s, f, across_table, vectors, line_table, first_line, lines);
    else pack_lanes(to, from, s, f, across_table, vectors, line_table, first_line, lines);

    // Stale bits in the last panel could be denormal, which is slow on some processors.
    ROLLED for (int vector = vectors; f == B && vector % TILE_VECTORS != 0; vector++)
        ROLLED for (int line = 0; line < lines; line++) *slot(to, f, line, vector) = 0;
}
