// Generic over float and double. It works on bits alone, so subnormals survive on every device.
#include "math/bits.glsl" T

T op_nextafter(T x, T toward) {
    if (is_nan(x) || is_nan(toward)) return not_a_number(x);
    uvec2 size = uvec2(low_word(x), high_word(magnitude(x)));
    uvec2 goal = uvec2(low_word(toward), high_word(magnitude(toward)));
    bool zero = size == uvec2(0), same_side = zero || sign_bit(x) == sign_bit(toward);
    if (same_side && size == goal) return toward;
    bool outward = same_side && (goal.y != size.y ? goal.y > size.y : goal.x > size.x);
    uint sign = high_word(zero ? toward : x) & 0x80000000u;
#if BITS == 32
    return uintBitsToFloat((outward ? size.y + 1u : size.y - 1u) | sign);
#else
    uint low = outward ? size.x + 1u : size.x - 1u;
    uint high = outward ? size.y + uint(low == 0u) : size.y - uint(size.x == 0u);
    return packDouble2x32(uvec2(low, high | sign));
#endif
}
