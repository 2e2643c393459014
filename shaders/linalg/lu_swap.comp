// Moves rows of a column-major matrix as a panel chose. The p.seats threads of a column make one move each.

void run(index_t group) {
    int seats = int(p.seats), seat = THREAD & (seats - 1);
    index_t team = group * (THREADS >> findLSB(seats)) + (THREAD >> findLSB(seats));
    index_t column, matrix = divmod(team, p.columns, column);
    index_t start = matrix * p.matrix_stride + column * p.pitch;

    ivec2 move = ivec2(0);
    if (matrix < p.matrices && seat < p.count) move = ivec2(load_moves(matrix * seats + seat));
    a_t value;
    if (move.x != move.y) value = load_a(start + move.x);
    groupMemoryBarrier();
    barrier();
    if (move.x != move.y) store_a(start + move.y, value);
}
