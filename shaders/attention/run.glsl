// A run of eight neighbours along the depth of the operand NAME, with zeros past its end. Whole
// runs of float16 stay as words until they are used, which halves their registers.

#if WHOLE_RUNS && BYTES == 2
struct OWN(Run_) { uvec4 words; };

OWN(Run_) OWN(fetch_)(index_t line, index_t first, index_t depth, bool wanted) {
    uvec4 words = uvec4(0);
    if (wanted && first < depth) words = OWN(load_words_)(line + first);
    return OWN(Run_)(words);
}

real OWN(element_)(OWN(Run_) run, int i) { return real(unpackHalf2x16(run.words[i >> 1])[i & 1]); }
#else
struct OWN(Run_) { ELEMENT fours[2][4]; };

OWN(Run_) OWN(fetch_)(index_t line, index_t first, index_t depth, bool wanted) {
    OWN(Run_) run;
    [[unroll]] for (int i = 0; i < 8; ++i) run.fours[i >> 2][i & 3] = ELEMENT(0);
    if (wanted && first < depth) {
#if WHOLE_RUNS
        run.fours[0] = OWN(load4_)(line + first);
        run.fours[1] = OWN(load4_)(line + first + 4);
#else
        [[unroll]] for (int i = 0; i < 8; ++i) {
            ELEMENT x = OWN(load_)(line + min(first + i, depth - 1) * OWN_CONSTANT(_step));
            run.fours[i >> 2][i & 3] = first + i < depth ? x : ELEMENT(0);
        }
#endif
    }
    return run;
}

real OWN(element_)(OWN(Run_) run, int i) { return real(run.fours[i >> 2][i & 3]); }
#endif
