// Brings the operand NAME to its panels. Threads take runs of neighbouring elements: ALONG_TERMS,
// or else along the lines. If ALIGNED, a run is one load; otherwise any strides will do.
#include "matmul/staging.glsl"

#define LINES JOIN(SIDE, _LINES)
#define PITCH JOIN(SIDE, _PITCH)
#define ACROSS ((ALONG_TERMS != 0 ? DEPTH : LINES) / RUN)
#define RUNS (LINES * DEPTH / RUN)
#if BY_TEAMS
#define LOADERS (THREADS / TEAMS)
#define LOADER (THREAD & (LOADERS - 1))
#define FIRST (tile.at.NAME + TEAM * OWN_CONSTANT(_channel))
#define START (JOIN(SIDE, _START) + TEAM * JOIN(SIDE, _APART))
#else
#define LOADERS THREADS
#define LOADER THREAD
#define FIRST tile.at.NAME
#define START JOIN(SIDE, _START)
#endif
#define LOADS ((RUNS + LOADERS - 1) / LOADERS)
#define STEP (ALIGNED * ALONG_TERMS != 0 ? index_t(1) : OWN_CONSTANT(_step))
#define STRIDE (ALIGNED > ALONG_TERMS ? index_t(1) : OWN_CONSTANT(_stride))

Run OWN(fetched_)[LOADS];

// The (term, line) at which a thread's run i starts.
ivec2 OWN(cell_)(int i) {
    int n = LOADER & (RUNS - 1);
    int row = n >> findLSB(ACROSS);
#if FRAGMENTS
    // Eight threads write two rows at once, and those four apart share no bank.
    if (ACROSS == 4 && LOADERS >= 32) row = row & -8 | (row & 1) << 2 | row >> 1 & 3;
#endif
    ivec2 cell = ivec2(RUN * (n & (ACROSS - 1)), row + i * (LOADERS / ACROSS));
    return bool(ALONG_TERMS) ? cell : cell.yx;
}

// Lines and terms past the end repeat the last. The sums of such lines are not stored.
index_t OWN(index_)(int term, int line) {
    int last_term = tile.terms - 1;
    index_t last_line = OWN_CONSTANT(_lines) - 1;
#if ALIGNED && ALONG_TERMS
    last_term &= -RUN;
#elif ALIGNED
    last_line &= -RUN;
#endif
    return FIRST + min(JOIN(SIDE, _FIRST_LINE) + line, last_line) * STRIDE + min(term, last_term) * STEP;
}

// In a `ragged` panel, terms past the end are zero on both sides:
// zero times infinity would be NaN.
Run OWN(load_run_)(int first, ivec2 cell, bool ragged) {
    const int TERM = ALONG_TERMS, LINE = 1 - TERM;
    int term = first + cell.x, line = cell.y;
#if ALIGNED
    // Of the whole panels only the start differs, so the rest of an index is worked out once.
    int whole = min(first, max((tile.terms - 1 & -DEPTH) - DEPTH, 0));
    index_t start = ragged ? OWN(index_)(term, line) : OWN(index_)(cell.x, line) + whole * STEP;
#endif
    Run run;
#if FRAGMENTS
#if ALIGNED
    run = OWN(load_words_)(start);
#else
    run = uvec4(0);
    REPEAT(j, 8) {
        index_t at = OWN(index_)(term + j * TERM, line + j * LINE);
        run[j / 2] |= read_2(OWN(address_)(at)) << 16 * (j % 2);
    }
#endif
    if (ragged) EACH(j, 8) if (term + j * TERM >= tile.terms) run[j / 2] &= 0xffff0000u >> 16 * (j % 2);
#else
#if ALIGNED
    ELEMENT four[4] = OWN(load4_)(start);
    EACH(j, 4) run[j] = Sum(four[j]);
#else
    EACH(j, 4) run[j] = Sum(OWN(load_)(OWN(index_)(term + j * TERM, line + j * LINE)));
#endif
    if (ragged) EACH(j, 4) run[j] = term + j * TERM < tile.terms ? run[j] : Sum(0);
#endif
    return run;
}

void OWN(fetch_)(int first, bool ragged) {
    REPEAT(i, LOADS) OWN(fetched_)[i] = OWN(load_run_)(first, OWN(cell_)(i), ragged);
}

void OWN(publish_)(int stage) {
    if (RUNS < LOADERS && LOADER >= RUNS) return;
    int start = stage * STAGE_SIZE + START;
    REPEAT(i, LOADS) {
        ivec2 cell = OWN(cell_)(i);
#if FRAGMENTS
        if (!bool(ALONG_TERMS)) cell = cell.yx;
        Run run = OWN(fetched_)[i];
#if INT4
        run = interleave(run);
#endif
        put_run(start + cell.y * PITCH + (cell.x >> 3), run);
#else
        EACH(j, 4) {
            Sum x = conjugate_if(JOIN(CONJUGATE_, SIDE), OWN(fetched_)[i][j]);
            panels[start + (cell.x + j * ALONG_TERMS) * PITCH + cell.y + j * (1 - ALONG_TERMS)] = x;
        }
#endif
    }
}

#undef LINES
#undef PITCH
#undef ACROSS
#undef RUNS
#undef LOADERS
#undef LOADER
#undef FIRST
#undef START
#undef LOADS
#undef STEP
#undef STRIDE
