// Generic over numbers: the race for the GREATEST value, or else the least. NaN beats every number,
// and complex numbers go by their real parts first, as in NumPy.

#if IS_FLOAT
bool is_unordered(T x) { return isnan(x); }
#elif IS_COMPLEX
bool is_unordered(T z) { return any(isnan(z)); }
#else
bool is_unordered(T x) { return false; }
#endif

#if IS_COMPLEX
bool is_less(T a, T b) { return a.x < b.x || (a.x == b.x && a.y < b.y); }
#else
bool is_less(T a, T b) { return a < b; }
#endif

bool beats(T a, T b) {
    return !is_unordered(b) && (is_unordered(a) || (GREATEST != 0 ? is_less(b, a) : is_less(a, b)));
}

// The value that beats no other.
T loser() {
#if IS_SIGNED
    T highest = T(~U(0) >> 1);
    return GREATEST != 0 ? ~highest : highest;
#elif IS_UNSIGNED
    return GREATEST != 0 ? T(0) : ~T(0);
#else
    return T(uintBitsToFloat(GREATEST != 0 ? 0xff800000u : 0x7f800000u));
#endif
}
