// The sums of a tile on the matrix units, and their storing. Each subgroup has HEIGHT x WIDTH of
// them in float32, as fragments of the device's own shape, M x N x K.
#include "matmul/cooperative.glsl"
#include "matmul/results.glsl"

#define DOWN (HEIGHT / M)
#define ACROSS (WIDTH / N)
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

Sums sums[DOWN][ACROSS];

// Subgroups are numbered along the rows of each team's tile in turn.
#define ABREAST (COLUMNS / WIDTH)
#define MEMBERS (ROWS / HEIGHT * ABREAST)
int team() { return TEAMS > 1 ? int(gl_SubgroupID / MEMBERS) : 0; }
int row_of(int i) { return int(gl_SubgroupID % MEMBERS / ABREAST) * HEIGHT + i * M; }
int column_of(int j) { return int(gl_SubgroupID % ABREAST) * WIDTH + j * N; }

void clear_sums() { EACH(i, DOWN) EACH(j, ACROSS) sums[i][j] = Sums(0.0); }

// Which lane holds which sum is up to the driver, so a row of fragments passes through the panels.
const int FOURS = WIDTH / 4, ROW_PITCH = FOURS + 1, ROW_SIZE = M * ROW_PITCH;

void hand_over(int i) {
    int start = int(gl_SubgroupID) * ROW_SIZE;
    EACH(j, ACROSS) coopMatStore(sums[i][j], panels, PER_RUN * (start + j * N / 4), PER_RUN * ROW_PITCH, BY_ROWS);
}

#if CHANNELS
const int TEXELS = MEMBERS * M * WIDTH, ROUNDS = (TEXELS + THREADS - 1) / THREADS;
float addends[ROUNDS];

// The (subgroup of a team, row, column) that a thread stores in a round.
ivec3 cell_of(int round) {
    uvec2 cell = in_patches(uint(round * THREADS + THREAD) % TEXELS, WIDTH);
    return ivec3(cell.x / M, cell.x % M, cell.y);
}

int tile_column(ivec3 cell) { return (cell.x & (ABREAST - 1)) * WIDTH + cell.z; }

void load_addends() { REPEAT(round, ROUNDS) addends[round] = addend_of(tile_column(cell_of(round))); }

// A texel takes a sum from each team.
void store_row(int i) {
    barrier();
    hand_over(i);
    barrier();
    REPEAT(round, ROUNDS) {
        ivec3 cell = cell_of(round);
        int at = PER_RUN * (cell.x * ROW_SIZE + cell.y * ROW_PITCH) + cell.z;
        float four[4];
        EACH(j, 4) four[j] = uintBitsToFloat(panels[at + j * PER_RUN * MEMBERS * ROW_SIZE]);
#ifdef addend_t
        EACH(j, 4) four[j] += addends[round];
#endif
        store_channels(cell.x / ABREAST * HEIGHT + i * M + cell.y, tile_column(cell), four);
    }
}
#else
const int ROUNDS = (M * FOURS + SUBGROUP - 1) / SUBGROUP;
// A lane comes back to the same columns after this many rounds.
const int TURNS = (FOURS + SUBGROUP - 1) / SUBGROUP;
vec4 addends[TURNS];

// The (row, column / 4) that a lane stores in a round.
ivec2 cell_of(int round) {
    uint at = (round * SUBGROUP + gl_SubgroupInvocationID) % (M * FOURS);
    return ivec2(at / FOURS, at % FOURS);
}

void load_addends() {
    EACH(turn, TURNS) EACH(j, 4) addends[turn][j] = addend_of(column_of(0) + 4 * cell_of(turn).y + j);
}

void store_row(int i) {
    subgroupBarrier();
    hand_over(i);
    subgroupBarrier();
    REPEAT(round, ROUNDS) {
        ivec2 cell = cell_of(round);
        vec4 bits = uintBitsToFloat(panels[int(gl_SubgroupID) * ROW_SIZE + cell.x * ROW_PITCH + cell.y]);
#ifdef addend_t
        bits += addends[round % TURNS];
#endif
        float four[4] = {bits.x, bits.y, bits.z, bits.w};
        int m = row_of(i) + cell.x, n = column_of(0) + 4 * cell.y;
#if UPDATES
        update_four(m, n, four);
#endif
        if (gl_SubgroupInvocationID < M * FOURS) store_four(m, n, four);
    }
}
#endif

// Drivers may not unroll a loop with a barrier in it, and would then keep the sums in memory.
#define STORE_ROW(i) if (i < DOWN) store_row(i % DOWN)

void store_sums() {
#ifdef addend_t
    load_addends();
#endif
    barrier();
    STORE_ROW(0); STORE_ROW(1); STORE_ROW(2); STORE_ROW(3);
    STORE_ROW(4); STORE_ROW(5); STORE_ROW(6); STORE_ROW(7);
}
