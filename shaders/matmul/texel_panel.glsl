// Brings the texture NAME to its panels, one for each channel of a texel.
#include "matmul/staging.glsl"

#define PITCH JOIN(SIDE, _PITCH)
// A thread takes as many neighbouring texels as a word of a panel has elements.
#define TOGETHER (FRAGMENTS + 1)
#define ACROSS ((ALONG_TERMS != 0 ? DEPTH : JOIN(SIDE, _LINES)) / TOGETHER)
#define WORDS (JOIN(SIDE, _LINES) * DEPTH / TOGETHER)
#define LOADS ((WORDS + THREADS - 1) / THREADS)

uvec4 OWN(fetched_)[LOADS][TOGETHER];

// The (term, line) of texel j of a thread's load i.
ivec2 OWN(cell_)(int i, int j) {
    int n = (i * THREADS + THREAD) & (WORDS - 1);
    ivec2 cell = ivec2(TOGETHER * (n & (ACROSS - 1)) + j, n >> findLSB(ACROSS));
    return bool(ALONG_TERMS) ? cell : cell.yx;
}

// Lines and terms past the end are as in panel.glsl.
void OWN(fetch_)(int first, bool ragged) {
    REPEAT(i, LOADS) EACH(j, TOGETHER) {
        ivec2 cell = OWN(cell_)(i, j);
        index_t line = min(JOIN(SIDE, _FIRST_LINE) + cell.y, OWN_CONSTANT(_lines) - 1);
        ivec3 texel = texel_at(tile.at.NAME + line * OWN_CONSTANT(_stride), OWN_CONSTANT(_sides));
        texel[TERM_AXIS] += min(first + cell.x, tile.terms - 1);
        uvec4 words = OWN(load_texel_words_)(texel);
        OWN(fetched_)[i][j] = ragged && first + cell.x >= tile.terms ? uvec4(0) : words;
    }
}

void OWN(publish_)(int stage) {
    if (WORDS < THREADS && THREAD >= WORDS) return;
    REPEAT(i, LOADS) EACH(channel, 4) {
        int start = stage * STAGE_SIZE + JOIN(SIDE, _START) + channel * JOIN(SIDE, _APART);
        ivec2 cell = OWN(cell_)(i, 0);
#if FRAGMENTS
        if (!bool(ALONG_TERMS)) cell = cell.yx;
        uint word = OWN(fetched_)[i][0][channel] | OWN(fetched_)[i][1][channel] << 16;
        panels[PER_RUN * (start + cell.y * PITCH) + (cell.x >> 1)] = word;
#else
        panels[start + cell.x * PITCH + cell.y] = Sum(DECODE(OWN(fetched_)[i][0][channel]));
#endif
    }
}

#undef PITCH
#undef TOGETHER
#undef ACROSS
#undef WORDS
#undef LOADS
