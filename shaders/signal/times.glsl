// Generic: the product of two real or complex numbers, with no care for overflow.
#if IS_COMPLEX
T times(T a, T b) { return T(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
#else
T times(T a, T b) { return a * b; }
#endif
