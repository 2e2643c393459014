// A tile of a float16 product as one cooperative matrix of the whole workgroup, whose operands the
// driver stages. Every tile is whole, and every operand ALIGNED in the sense of panel.glsl.
#include "matmul/cooperative.glsl"
#include "matmul/tile.glsl"
#extension GL_NV_cooperative_matrix2 : require

#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, use>
#define Tiled(type) Matrix(type, ROWS, COLUMNS, gl_MatrixUseAccumulator)
#define TRANSPOSED createTensorViewNV(2, false, 1, 0)

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Words { uvec4 words[]; };

// A block of a row-major matrix. The mask changes no stride, but shows that wide loads are safe.
#define BLOCK(rows, columns, stride, row, height, column, width) sliceTensorLayoutNV( \
    setTensorLayoutStrideNV( \
        setTensorLayoutDimensionNV(createTensorLayoutNV(2), uint(rows), uint(columns)), \
        uint(stride) & ~7u, 1), \
    uint(row), height, uint(column), width)

#if A_ALONG_TERMS
#define A_BLOCK(k) BLOCK(p.a_lines, tile.terms, p.a_stride, tile.row, ROWS, k, DEPTH)
#else
#define A_BLOCK(k) BLOCK(tile.terms, p.a_lines, p.a_step, k, DEPTH, tile.row, ROWS), TRANSPOSED
#endif
#if B_ALONG_TERMS
#define B_BLOCK(k) BLOCK(p.b_lines, tile.terms, p.b_stride, tile.column, COLUMNS, k, DEPTH), TRANSPOSED
#else
#define B_BLOCK(k) BLOCK(tile.terms, p.b_lines, p.b_step, k, DEPTH, tile.column, COLUMNS)
#endif

void run(index_t group) {
    find_tile(group);
    Words a_words = Words(address_a(tile.at.a)), b_words = Words(address_b(tile.at.b));
    Tiled(float) sums = Tiled(float)(0.0);
    // The driver overlaps loads with products only within one pass through the outer loop.
    [[dont_unroll]] for (int first = 0; first < tile.terms; first += UNROLL * DEPTH) {
        EACH(i, UNROLL) {
            Matrix(float16_t, ROWS, DEPTH, gl_MatrixUseA) a;
            Matrix(float16_t, DEPTH, COLUMNS, gl_MatrixUseB) b;
            coopMatLoadTensorNV(a, a_words.words, 0, A_BLOCK(first + i * DEPTH));
            coopMatLoadTensorNV(b, b_words.words, 0, B_BLOCK(first + i * DEPTH));
            sums = coopMatMulAdd(a, b, sums);
        }
    }
    Words result = Words(address_result(tile.at.result));
    coopMatStoreTensorNV(Tiled(float16_t)(sums), result.words, 0,
        BLOCK(p.a_lines, p.b_lines, p.result_steps[0], tile.row, ROWS, tile.column, COLUMNS));
}
