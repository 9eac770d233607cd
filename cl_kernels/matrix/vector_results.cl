// Takes the CPU core's sums through the epilogue, a row of its block at a time. Columns that are neighbours in memory form
// a run, which goes in whole vectors; the others go one by one.
//
// RESULT_RUNS    whether neighbouring columns suit `finish_run`

#define LINE_REALS (64 / (int)sizeof(real))

// Asks for the lines of one row of a tile.
FUNCTION void prefetch_results(const Results* results, const Spot first) {
    UNROLL for (int lane = 0; lane < TILE_COLUMNS; lane += LINE_REALS) {
        PREFETCH(results->y + first.y + lane);
        if (HAS_RESIDUAL) PREFETCH(results->residual + first.residual + lane);
    }
}

// Notes each column's spot. For a vector whose lanes are a whole run, `run_ends` has the column at which the run ends.
FUNCTION void locate_columns(local Spot* spots, local index_t* run_ends, const Sizes* s, const Share* share, const int columns) {
    ROLLED for (int column = 0; column < columns; column += WIDTH) {
        index_t number = share->column + column;
        const index_t left_in_digit = s->radix[FIRST_COLUMN_DIGIT].value - take_digit(&number, s->radix[FIRST_COLUMN_DIGIT]);
        const int run = RESULT_RUNS ? min(left_in_digit, (index_t)(columns - column)) / WIDTH * WIDTH : 0;
        run_ends[column / WIDTH] = column + run;
        ROLLED for (int lane = 0; lane < (run ? 1 : WIDTH); lane++)
            spots[column + lane] = spot_at(ORIGIN, s, COLUMNS, share->column + min(column + lane, columns - 1));
    }
}

// The same tensors, starting at `first`.
FUNCTION Results results_from(const Results* all, const Spot first) {
    return (Results){all->y + first.y, all->c + first.c, all->bias + first.bias, all->residual + first.residual, all->kept + first.kept,
                     all->alpha, all->beta};
}

FUNCTION void finish_row(const Results* results, const Spot row, const local Spot* spots, const local index_t* run_ends,
                         const local realv* sums, const int columns) {
    ROLLED for (long column = 0; column < columns;) {
        const long end = run_ends[(uint)column / WIDTH];
        if (RESULT_RUNS && column < end) {
            const Results run = results_from(results, joined(row, spots[column]));
            const local realv* sum = sums + (uint)column / WIDTH;
            ROLLED for (long at = 0; at < end - column; at += WIDTH)
                finish_run(&run, (Spot){at, at, BIAS_ALONG_LANES * at, at, at}, *sum++);
            column = end;
            continue;
        }
        ROLLED for (int lane = column; lane < min((int)column + WIDTH, columns); lane++)
            finish_one(results, joined(row, spots[lane]), ((const local real*)sums)[lane]);
        column += WIDTH;
    }
}
