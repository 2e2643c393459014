// A bit for each byte that is not zero. The sum carries into the high bit of each such byte, and
// the product gathers those four bits at the top of the word.
uint nonzero_bytes(uint bytes) {
    uint high_bits = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
    return high_bits * 0x00204081u >> 28;
}

uint nonzero_bytes(uvec4 words) {
    return nonzero_bytes(words.x) | nonzero_bytes(words.y) << 4 | nonzero_bytes(words.z) << 8 |
           nonzero_bytes(words.w) << 12;
}
