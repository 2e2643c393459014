// A condensed matrix holds the elements above the diagonal of a square one, row after row.

// Where the element (i, j) lies, for i < j < n.
index_t condensed_index(index_t i, index_t j, index_t n) {
    return (i * (2 * n - i - 3) >> 1) + j - 1;
}

// Gives each number below n (n - 1) / 2 a different pair i < j < n. Rows i and n - 2 - i have n
// elements together, so the triangle folds into a rectangle, and no square root is needed.
void pair_above_diagonal(index_t number, Divisor n, out index_t i, out index_t j) {
    i = divmod(number, n, j);
    if (j < n.value - 1 - i) j += i + 1;
    else i = n.value - 2 - i;
}
