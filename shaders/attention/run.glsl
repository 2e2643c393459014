// A run of eight neighbours along the depth of the operand NAME, with zeros past its end or if it
// is not wanted. A run of float16 stays as words until it is used, which halves its registers.

#if BYTES == 2
struct OWN(Run_) { uvec4 words; };

real OWN(element_)(OWN(Run_) run, int i) { return real(unpackHalf2x16(run.words[i >> 1])[i & 1]); }
#else
struct OWN(Run_) { ELEMENT fours[2][4]; };

real OWN(element_)(OWN(Run_) run, int i) { return real(run.fours[i >> 2][i & 3]); }
#endif

OWN(Run_) OWN(run_of_)(ELEMENT fours[2][4]) {
#if BYTES == 2
    uvec4 words;
    [[unroll]] for (int i = 0; i < 8; i += 2) {
        words[i >> 1] = ENCODE(fours[i >> 2][i & 3]) | ENCODE(fours[i >> 2][(i & 3) + 1]) << 16;
    }
    return OWN(Run_)(words);
#else
    return OWN(Run_)(fours);
#endif
}

OWN(Run_) OWN(fetch_)(index_t line, index_t first, index_t depth, bool wanted) {
    ELEMENT fours[2][4];
    [[unroll]] for (int i = 0; i < 8; ++i) fours[i >> 2][i & 3] = ELEMENT(0);
    OWN(Run_) run = OWN(run_of_)(fours);
    if (wanted && first < depth) {
#if WHOLE_RUNS && BYTES == 2
        run.words = OWN(load_words_)(line + first);
#elif WHOLE_RUNS
        run.fours[0] = OWN(load4_)(line + first);
        run.fours[1] = OWN(load4_)(line + first + 4);
#else
        [[unroll]] for (int i = 0; i < 8; ++i) {
            ELEMENT x = OWN(load_)(line + min(first + i, depth - 1) * OWN_CONSTANT(_step));
            fours[i >> 2][i & 3] = first + i < depth ? x : ELEMENT(0);
        }
        run = OWN(run_of_)(fours);
#endif
    }
    return run;
}
