// Keys: unsigned integers of KEY_BITS bits that compare as the values do. 64 bits are a uvec2, with
// the low word first. Unlike a sort's keys, these give back the value. NaNs come last.
//
// IS_SIGNED_KEY and IS_FLOAT_KEY describe the values. INFINITY_BITS is the top word of infinity.

#define Key keys_t

#if KEY_BITS == 64
#define TOP(key) key.y
#define SIGN 0x80000000u
#define MAX_KEY uvec2(0xffffffffu)

bool is_below(Key a, Key b) { return a.y < b.y || (a.y == b.y && a.x < b.x); }
Key lesser(Key a, Key b) { return is_below(a, b) ? a : b; }
Key greater(Key a, Key b) { return is_below(a, b) ? b : a; }
Key midpoint(Key a, Key b) {
    Key both = a & b, either = a ^ b;
    uint carry, low = uaddCarry(both.x, either.x >> 1 | either.y << 31, carry);
    return Key(low, both.y + (either.y >> 1) + carry);
}
bool is_nan_bits(Key bits) { return ((bits.y & ~SIGN) | uint(bits.x != 0u)) > INFINITY_BITS; }
uint byte_of(Key key, int shift) { return (shift < 32 ? key.x : key.y) >> (shift & 31) & 255u; }
Key at_shift(uint bits, int shift) {
    return (shift < 32 ? Key(bits, 0u) : Key(0u, bits)) << (shift & 31);
}
#else
#define TOP(key) key
#define SIGN (1u << (KEY_BITS - 1))
#define MAX_KEY (0xffffffffu >> (32 - KEY_BITS))

bool is_below(Key a, Key b) { return a < b; }
Key lesser(Key a, Key b) { return min(a, b); }
Key greater(Key a, Key b) { return max(a, b); }
Key midpoint(Key a, Key b) { return a + (b - a) / 2u; }
bool is_nan_bits(Key bits) { return (bits & ~SIGN) > INFINITY_BITS; }
uint byte_of(Key key, int shift) { return key >> shift & 255u; }
Key at_shift(uint bits, int shift) { return bits << shift; }
#endif

Key key_of(Key bits) {
#if IS_FLOAT_KEY
    if (TOP(bits) >= SIGN && !is_nan_bits(bits)) return bits ^ MAX_KEY;
    TOP(bits) |= SIGN;
#elif IS_SIGNED_KEY
    TOP(bits) ^= SIGN;
#endif
    return bits;
}

Key bits_of(Key key) {
#if IS_FLOAT_KEY
    if (TOP(key) < SIGN) return key ^ MAX_KEY;
#endif
#if IS_FLOAT_KEY || IS_SIGNED_KEY
    TOP(key) ^= SIGN;
#endif
    return key;
}
