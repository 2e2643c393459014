// Unrolled, so that the arrays which such a loop indexes can stay in registers.
#define EACH(i, count) [[unroll]] for (int i = 0; i < (count); ++i)
