// The QR factors of a matrix that fits in shared memory. Q is wanted only with p.vectors.
#include "spectral/small_householder.glsl"

void run(index_t matrix) {
    load_matrix(matrix, true);
    factor_columns();
    EACH_ELEMENT(i, j, p.kept.value, p.columns) {
        scalar_t x = ZERO;
        if (i <= j) {
            x = i < j ? cells[int(j * PITCH + i)] : as_scalar(heads[int(i)], x);
            x = restored(x, sizes[int(j)]);
        }
        store_r((matrix * p.kept.value + i) * COLUMNS + j, x);
    }
    if (p.vectors != 0) store_basis(matrix, false);
}
