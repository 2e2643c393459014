// Turns LAPACK's pivots into a permutation of p.rows rows. Step i of the p.steps swaps row i with
// row pivots[i]. Each thread follows one row through all the swaps, and stores where it ends. With
// p.inverse it follows them backwards, which finds the row that ends there.

void run(index_t group) {
    index_t element = group * THREADS + THREAD, row, matrix = divmod(element, p.rows, row);
    if (matrix >= p.matrices) return;
    int position = int(row), steps = int(p.steps);
    for (int count = 0; count < steps; ++count) {
        int i = p.inverse != 0 ? steps - 1 - count : count;
        int other = load_pivots(matrix * p.steps + i);
        if (other < 0 || other >= p.rows.value) {
            if (row == 0) report(other, p.rows.value);
            other = i;
        }
        position = position == i ? other : position == other ? i : position;
    }
    store_result(element, position);
}
