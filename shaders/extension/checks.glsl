// A user's shader notes a bad index here, which costs no branch, and reports it once at its end.

uint noted_code = 0u;
uvec2 noted_index = uvec2(0u), noted_size = uvec2(0u);

uvec2 as_words(int n) { return uvec2(n, n >> 31); }
uvec2 as_words(uint n) { return uvec2(n, 0u); }
#if HAS_INT64
uvec2 as_words(int64_t n) { return unpackUint2x32(uint64_t(n)); }
uvec2 as_words(uint64_t n) { return unpackUint2x32(n); }
#define EACH_INTEGER(DEFINE) DEFINE(int) DEFINE(uint) DEFINE(int64_t) DEFINE(uint64_t)
#else
#define EACH_INTEGER(DEFINE) DEFINE(int) DEFINE(uint)
#endif

void note(bool bad, uint code, uvec2 index, uvec2 size) {
    bool first = bad && noted_code == 0u;
    noted_code = first ? code : noted_code;
    noted_index = first ? index : noted_index;
    noted_size = first ? size : noted_size;
}

// The whole of an index counts, so that one of 64 bits cannot wrap into range.
bool is_inside(uvec2 index, index_t size, uint code) {
    uvec2 end = as_words(size);
    bool inside = index.y < end.y || (index.y == end.y && index.x < end.x);
    note(!inside, code, index, end);
    return inside;
}

void report_words(uvec2 index, uvec2 size) { note(true, uint(p.fault_code), index, size); }

// A function for each pair of types, since a macro would read the `p` of the user's scope.
#define REPORT(I, S) void report_index(I index, S size) { report_words(as_words(index), as_words(size)); }
#if HAS_INT64
#define REPORTS(I) REPORT(I, int) REPORT(I, uint) REPORT(I, int64_t) REPORT(I, uint64_t)
#else
#define REPORTS(I) REPORT(I, int) REPORT(I, uint)
#endif
EACH_INTEGER(REPORTS)

layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Atomic_int { int n; };
layout(buffer_reference, std430, buffer_reference_align = 4) coherent buffer Atomic_uint { uint n; };
