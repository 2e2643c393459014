// Writes the scale and offset of each group, fitted to the weights `x` or, unless FIT, given in it.
// `status` gets the count of rows from the first invalid one on, and whether precision was lost.
#include "int4/weight.glsl"

// Past this, a range or a decoded weight could overflow. NaN fails the test on bits too.
bool in_range(float x) { return (floatBitsToUint(x) & 0x7fffffffu) < floatBitsToUint(exp2(126.0)); }

float stored(float x) { return COEFFICIENT_BYTES == 2 ? decode_float16(encode_float16(x)) : x; }

#if REFINED
// More rounds than this do a model no good.
#define FITS 3

// Takes turns at rounding a group to its levels and fitting the levels to that by weighted least
// squares, and gives the best pair that it met. It counts in steps of `plain` from its offset, so
// that no square overflows.
vec2 refined(vec2 plain, index_t start, index_t column, index_t count) {
    index_t heaviest = 0;
    for (index_t i = 1; i < count; ++i)
        if (load_importance(column + i) > load_importance(column + heaviest)) heaviest = i;
    float most = load_importance(column + heaviest);
    if (!(most > 0.0 && plain.x > 0.0)) return plain;

    // Moments are taken about the heaviest column, whose share would else cancel out the others'.
    float pivot = (load_x(start + heaviest) - plain.y) / plain.x, least = 0.0;
    vec2 best = plain, pair = plain;
    [[dont_unroll]] for (int fit = 0; fit <= FITS; ++fit) {
        float scale = pair.x / plain.x, offset = (pair.y - plain.y) / plain.x;
        float pivot_level = clamp(roundEven((pivot - offset) / scale), -8.0, 7.0);
        float error = 0.0, total = 0.0;
        vec4 moments = vec4(0.0);
        for (index_t i = 0; i < count; ++i) {
            float share = load_importance(column + i) / most, x = (load_x(start + i) - plain.y) / plain.x;
            float q = clamp(roundEven((x - offset) / scale), -8.0, 7.0), miss = scale * q + offset - x;
            float dq = q - pivot_level, dx = x - pivot;
            error += share * miss * miss;
            total += share;
            moments += share * vec4(dq, dx, dq * dq, dq * dx);
        }
        if (fit == 0 || error < least) {
            best = pair;
            least = error;
        }
        moments /= total;
        float spread = moments.z - moments.x * moments.x;
        if (spread > 0.0) scale = (moments.w - moments.x * moments.y) / spread;
        offset = pivot + moments.y - scale * (pivot_level + moments.x);
        pair = vec2(stored(scale * plain.x), stored(offset * plain.x + plain.y));
        if (!(pair.x > 0.0 && in_range(4.0 * pair.x) && in_range(pair.y))) break;
    }
    return best;
}
#endif

#if FIT
vec2 coefficients_of(index_t row, index_t span, out bool valid, out bool adequate) {
    index_t start = row * p.features + 32 * span;
    index_t count = min(index_t(32) << p.group_shift, p.features - 32 * span);
    float low = load_x(start), high = low;
    valid = true;
    for (index_t i = 0; i < count; ++i) {
        float x = load_x(start + i);
        valid = valid && in_range(x);
        low = min(low, x);
        high = max(high, x);
    }
    float step = (high - low) / 15.0, scale = step;
#if COEFFICIENT_BYTES == 2
    // Round down, so that no weight is further than half a step from a level. The slack of a few
    // ULP keeps a step that is exact, whichever way the division erred.
    uint bits = encode_float16(step);
    scale = decode_float16(bits - uint(decode_float16(bits) > step * 1.000001));
#endif
    float offset = stored(0.5 * (low + high) + 0.5 * scale);
    // The levels must still reach both ends of the group.
    float gap = max(high - (offset + 7.0 * scale), (offset - 8.0 * scale) - low);
    adequate = in_range(offset) && gap <= 0.5 * step;
#if REFINED
    return refined(vec2(scale, offset), start, 32 * span, count);
#else
    return vec2(scale, offset);
#endif
}
#else
vec2 coefficients_of(index_t row, index_t span, out bool valid, out bool adequate) {
    index_t at = 2 * ((span >> p.group_shift) * p.outputs + row);
    vec2 pair = vec2(load_x(at), load_x(at + 1));
    valid = in_range(pair.x) && in_range(pair.y);
    valid = valid && in_range(abs(pair.x) * 4.0);
    adequate = floatBitsToUint(vec2(stored(pair.x), stored(pair.y))) == floatBitsToUint(pair);
    return pair;
}
#endif

void run(index_t group) {
    index_t row, span = divmod(group * THREADS + THREAD, p.padded_outputs, row) << p.group_shift;
    if (span >= span_count()) return;
    bool valid = true, adequate = true;
    vec2 pair = row < p.outputs ? coefficients_of(row, span, valid, adequate) : vec2(0.0);
    store_coefficients(coefficient_index(row, span), pair.x);
    store_coefficients(coefficient_index(row, span) + 1, pair.y);
    if (!valid) atomicMax(Bits32(address_status(0)).bits, uint(p.outputs - row));
    if (!adequate) atomicOr(Bits32(address_status(1)).bits, 1u);
}
