// sums[part][i] is the sum of taps[k] * x[p.start + i - k] over the k of one part. Nothing is padded
// with zeros, since an infinite value would turn those into NaN.

#if COMPLEX
x_t times(x_t a, x_t b) { return x_t(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
#else
x_t times(x_t a, x_t b) { return a * b; }
#endif

// Adds the taps from k up to `end` to the results from `first` on, checking every position.
void add_checked(inout x_t sums[RUN], index_t first, index_t k, index_t end) {
    [[dont_unroll]] for (; k < end; ++k) {
        x_t tap = load_taps(k);
        [[unroll]] for (int j = 0; j < RUN; ++j) {
            index_t at = first + j - k;
            x_t term = times(tap, load_x(clamp(at, 0, p.size - 1)));
            sums[j] += at >= 0 && at < p.size ? term : x_t(0);
        }
    }
}

// The same for whole runs of taps that all meet x. Each loaded value serves RUN products.
void add_inside(inout x_t sums[RUN], index_t first, index_t k, index_t end) {
    x_t window[2 * RUN - 1];  // x from first - k - (RUN - 1) on
    [[unroll]] for (int j = 0; j < RUN - 1; ++j) window[j] = load_x(first - k + 1 + j);
    [[dont_unroll]] for (; k < end; k += RUN) {
        [[unroll]] for (int j = RUN - 2; j >= 0; --j) window[RUN + j] = window[j];
        [[unroll]] for (int j = 0; j < RUN; ++j) window[j] = load_x(first - k - (RUN - 1) + j);
        [[unroll]] for (int step = 0; step < RUN; ++step) {
            x_t tap = load_taps(k + step);
            [[unroll]] for (int j = 0; j < RUN; ++j) sums[j] += times(tap, window[RUN - 1 + j - step]);
        }
    }
}

void run(index_t group) {
    index_t number, part = divmod(group * THREADS + THREAD, p.runs, number);
    if (part >= p.parts) return;
    index_t first = p.start + number * RUN;
    // The taps of this part that meet x for any of the results.
    index_t begin = max(part * p.part, first - p.size + 1);
    index_t end = min(min((part + 1) * p.part, p.tap_count), first + RUN);

    x_t totals[RUN], sums[RUN];
    [[unroll]] for (int j = 0; j < RUN; ++j) totals[j] = x_t(0);
    [[dont_unroll]] for (index_t k = begin, next; k < end; k = next) {
        [[unroll]] for (int j = 0; j < RUN; ++j) sums[j] = x_t(0);
        index_t whole_runs = (min(end, first + 1) - k) & -RUN;
        if (first + RUN - k <= p.size && whole_runs > 0) {
            next = k + min(whole_runs, BLOCK);
            add_inside(sums, first, k, next);
        } else {
            next = min(k + RUN, end);
            add_checked(sums, first, k, next);
        }
        [[unroll]] for (int j = 0; j < RUN; ++j) totals[j] += sums[j];
    }
    [[unroll]] for (int j = 0; j < RUN; ++j) {
        if (number * RUN + j < p.count) store_sums(part * p.count + number * RUN + j, totals[j]);
    }
}
