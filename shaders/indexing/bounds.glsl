// Generic over integers: the check of an index. It is made before any narrowing to index_t.
// With FROM_END, a negative index counts from the end of its axis.

#if BITS == 64 || WIDE
#define SIGNED int64_t
#else
#define SIGNED int
#endif

// The position that an index means on an axis. One out of range is reported, and gives -1.
index_t position_of(T index, index_t size) {
    SIGNED position = SIGNED(index);
#if IS_SIGNED && FROM_END
    if (position < 0) position += size;
#endif
    if (position >= 0 && position < size) return index_t(position);
#if HAS_INT64
    report(int64_t(index), int64_t(size));
#else
    report(int(index), size);
#endif
    return -1;
}

#undef SIGNED
