// Operands pass through shared memory in panels of DEPTH terms for each line of the tile: each row
// of a, and each column of b. There are STAGES pairs of panels. kernels/matmul/tiling.py lays them out.
#include "matmul/tile.glsl"

#define A_LINES ROWS
#define B_LINES COLUMNS
#define A_FIRST_LINE tile.row
#define B_FIRST_LINE tile.column
// A step of the product takes K terms.
#define STEPS (DEPTH / K)
// With CHANNELS, a team of threads works on each. Its panels lie A_APART and B_APART from the last.
#if CHANNELS
#define TEAMS 4
#else
#define TEAMS 1
#endif
#define TEAM (TEAMS > 1 ? THREAD >> findLSB(THREADS / TEAMS) : 0)

#if FRAGMENTS
// A run is eight float16 values, and a panel lies as its operand does.
#define RUN 8
#define Run uvec4
// Textures arrive a word at a time, and some drivers store a whole vector for one component.
#if CHANNELS
#define PER_RUN 4
shared uint panels[4 * SHARED];
void put_run(int at, uvec4 run) { EACH(j, 4) panels[4 * at + j] = run[j]; }
#else
#define PER_RUN 1
shared uvec4 panels[SHARED];
void put_run(int at, uvec4 run) { panels[at] = run; }
#endif
#if INT4
uvec4 interleave(uvec4 run);
#endif
#else
// A run is four values, and a panel has a row for each term.
#define RUN 4
#define Run Sum[4]
shared Sum panels[SHARED];
#endif
