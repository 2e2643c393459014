// A cursor's four elements of one operand, NAME, in the way that MODE names.
#include "elementwise/cursor.glsl"

#if MODE == TEXEL
// Clamping broadcasts an axis of size 1.
ivec3 OWN(texel_)(Cursor c) {
    index_t size[4] = OWN_CONSTANT(_nchw);
    index_t x = c.at[RANK - 1], y = min(c.at[RANK - 2], size[2] - 1);
#if PACKS_CHANNELS
    index_t z = min(c.at[0], size[0] - 1) * ((size[1] + 3) >> 2) + (c.at[1] >> 2);
    return ivec3(min(x, size[3] - 1), y, z);
#else
    return ivec3(x >> 2, y, 0);
#endif
}
#endif

#if WRITTEN
void OWN(put_)(Cursor c, ELEMENT x[4]) {
#if MODE == TEXEL
    OWN(store_texel_)(OWN(texel_)(c), x);
#else
#if MODE == VECTOR
    if (c.lanes == 4) {
        OWN(store4_)(offset_of(c, OWN_CONSTANT(_strides)), x);
        return;
    }
#endif
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        if (lane < c.lanes) OWN(store_)(offset_of(c, OWN_CONSTANT(_strides), lane), x[lane]);
    }
#endif
}
#else
ELEMENT[4] OWN(fetch_)(Cursor c) {
#if MODE == TEXEL
    return OWN(load_texel_)(OWN(texel_)(c));
#elif MODE == VECTOR
    return OWN(load4_)(offset_of(c, OWN_CONSTANT(_strides)));
#elif MODE == SPLAT
    ELEMENT x = OWN(load_)(offset_of(c, OWN_CONSTANT(_strides)));
    return ELEMENT[4](x, x, x, x);
#else
    ELEMENT x[4];
    [[unroll]] for (int lane = 0; lane < 4; ++lane) {
        x[lane] = OWN(load_)(offset_of(c, OWN_CONSTANT(_strides), lane));
    }
    return x;
#endif
}
#endif
