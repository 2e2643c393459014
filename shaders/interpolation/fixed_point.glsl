// Signed fixed-point numbers with 32 whole bits in `w`, and 96 bits of fraction from `z` down to
// `x`. With `fixed_round` after each step, they give float64's results on any device.
#include "core/each.glsl"

#define Fixed uvec4

Fixed to_fixed(index_t whole) { return Fixed(0, 0, 0, whole); }
bool fixed_is_negative(Fixed a) { return int(a.w) < 0; }

Fixed fixed_add(Fixed a, Fixed b) {
    uvec4 carries, sum = uaddCarry(a, b, carries);
    uint carry = 0u;
    EACH(k, 3) sum[k + 1] = uaddCarry(sum[k + 1], carries[k] + carry, carry);
    return sum;
}

Fixed fixed_negate_if(bool negate, Fixed a) {
    return negate ? fixed_add(~a, Fixed(1, 0, 0, 0)) : a;
}

Fixed fixed_multiply(Fixed a, Fixed b) {
    bool is_negative = fixed_is_negative(a ^ b);
    a = fixed_negate_if(fixed_is_negative(a), a);
    b = fixed_negate_if(fixed_is_negative(b), b);
    uvec4 high, low, sum = uvec4(0);
    [[dont_unroll]] for (int k = 0; k < 3; ++k, b = b.yzwx) {
        umulExtended(a, b.xxxx, high, low);
        sum = fixed_add(high, fixed_add(uvec4(sum.yzw, 0), uvec4(low.yzw, 0)));
    }
    umulExtended(a, b.xxxx, high, low);
    return fixed_negate_if(is_negative, fixed_add(sum, fixed_add(low, uvec4(0, high.xyz))));
}

uvec4 lowest_bits(int count) {
    uvec4 mask;
    EACH(k, 4) mask[k] = count >= 32 * (k + 1) ? ~0u : (1u << clamp(count - 32 * k, 0, 31)) - 1u;
    return mask;
}

// Rounds to 53 significant bits, ties to even.
Fixed fixed_round(Fixed a) {
    uvec4 bits = fixed_is_negative(a) ? ~a : a;
    int excess = 0;
    EACH(k, 4) if (bits[k] != 0u) excess = 32 * k + findMSB(bits[k]) - 52;
    if (excess <= 0) return a;
    uvec4 dropped = lowest_bits(excess);
    bool is_odd = (a & lowest_bits(excess + 1) & ~dropped) != uvec4(0);
    uvec4 under_half = lowest_bits(excess - 1);
    return fixed_add(a, is_odd ? dropped ^ under_half : under_half) & ~dropped;
}
