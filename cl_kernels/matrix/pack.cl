// Copies blocks of the factors into the order in which the CPU core reads them:
//
//     a: [row][A_PITCH]                   b: [panel][depth][TILE_VECTORS vectors of columns]
//
// A factor whose fast index is the other way round is transposed in squares of WIDTH x WIDTH.
//
// A_IN_RUNS, B_IN_RUNS    whether the fast index has long contiguous runs at one window position
// PACKED                  the address space written: local, or global for the kernel that packs all of b beforehand

#define IN_RUNS(f) ((f) == A ? A_IN_RUNS : B_IN_RUNS)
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
            ROLLED for (; vector < end; vector++, offset += WIDTH)
                *slot(to, f, line, vector) = inside ? load_piece(from, f, offset) : (realv)0;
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

// Here the lines are the fast index. It writes whole squares, so up to WIDTH - 1 lines too many.
FUNCTION void pack_transposed(const Block to, const Factors* from, const Sizes* s, const int f, const Table slow,
                              const int vectors, const Table fast, const int first_line, const int lines) {
    ROLLED for (int vector = 0; vector < vectors; vector++) {
        ROLLED for (int line = 0; line < lines; line += WIDTH) {
            const Lanes lanes = lanes_in(fast, f, first_line + line);
            realv square[WIDTH];
            if (!HAS_WINDOW(f) && lanes.shape > ONE_PIECE) {
                UNROLL for (int i = 0; i < WIDTH; i++)
                    square[i] = load_piece(from, f, lanes.first + OFFSETS(slow)[vector * WIDTH + i]);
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
