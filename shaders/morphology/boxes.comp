// The bounding box of each label from 1 to p.count, in an image whose RANK axes have p.sizes.
// For each label and axis, `boxes` gets the maxima of size - coordinate and of coordinate + 1.
// It starts as zeros.

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Bound { uint value; };

void extend(index_t at, index_t value) {
    if (load_boxes(at) < uint(value)) atomicMax(Bound(address_boxes(at)).value, uint(value));
}

void run(index_t group) {
    index_t at = group * THREADS + THREAD;
    if (at >= p.total) return;
    labels_t label = load_labels(at);
    index_t number = index_t(label);
    if (number < 1 || number > p.count || labels_t(number) != label) return;
    index_t rest = at, stride = 1;
    [[unroll]] for (int axis = RANK - 1; axis >= 0; --axis) {
        index_t coordinate, size = p.sizes[axis].value, bounds = 2 * ((number - 1) * RANK + axis);
        rest = divmod(rest, p.sizes[axis], coordinate);
        // Only pixels on an object's edge can be extreme, which saves most of the atomics.
        if (coordinate == 0 || load_labels(at - stride) != label) extend(bounds, size - coordinate);
        if (coordinate == size - 1 || load_labels(at + stride) != label) {
            extend(bounds + 1, coordinate + 1);
        }
        stride *= size;
    }
}
