// What both passes of a product share. A thread works on one of its workgroup's WIDTH columns, and
// LANE numbers the threads of that column. LOGICAL is set for bool, whose sum is an OR.

#define LANES (THREADS / WIDTH)
#define LANE (THREAD / WIDTH)

#if LOGICAL
#define PLUS(a, b) ((a) || (b))
#else
#define PLUS(a, b) ((a) + (b))
#endif

// The columns of the result are cut into p.strips strips of WIDTH. Returns the tile of a piece of
// work, and sets this thread's column, which may be past the last one.
index_t tile_and_column(index_t work, out index_t column) {
#if WIDTH == 1
    column = 0;
    return work;
#else
    index_t strip, tile = divmod(work, p.strips, strip);
    column = strip * WIDTH + THREAD % WIDTH;
    return tile;
#endif
}

// The index of an element of x, the result or the carries.
index_t element_at(index_t row, index_t column) {
    return WIDTH == 1 ? row : row * p.columns + column;
}

// The row in which a tile starts.
index_t first_row(index_t tile) { return clamp(index_t(load_path(tile)), 0, p.rows); }
