// y = W @ x for one row of x, where reading W is the cost. A workgroup takes `p.strip` rows of W.
// Each thread keeps one span of x in registers and walks down the strip, four rows a step, with the
// next step's loads in flight.
//
// LANES neighbours in a subgroup take neighbouring spans, and TEAMS such sets take different rows.
// The SPLITS of a workgroup lie side by side along K.
#include "int4/quad.glsl"
#include "int4/rows.glsl"
#include "int4/output.glsl"
#include "math/bits.glsl" float

#define SPLITS (THREADS / (LANES * TEAMS))

shared float partial[SPLITS][MOST_STRIP];
float x[4][8], x_total;

void take_span(index_t span) {
    vec4 totals = vec4(0.0);
    EACH(w, 4) {
        x[w] = load_eight(0, 32 * span + 8 * w);
        EACH(i, 8) totals[w] += x[w][i];
    }
    x_total = (totals.x + totals.y) + (totals.z + totals.w);
}

float decoded_dot(uvec4 words, vec2 pair) {
    vec2 sums = vec2(0.0);
    EACH(w, 4) EACH(i, 8) sums[i & 1] += x[w][i] * weight_at(words[w], i, pair);
    return sums.x + sums.y;
}

// scale * sum(q x) + offset * sum(x), which saves an instruction in four.
float factored_dot(uvec4 words, vec2 pair) {
    vec2 sums = vec2(0.0);
    EACH(w, 4) EACH(i, 8) sums[i & 1] += x[w][i] * level(words[w], i);
    return (sums.x + sums.y) * pair.x + x_total * pair.y;
}

vec4 dots(Quad quad, index_t n, index_t span) {
    vec4 sums;
#if FACTORED
    EACH(r, 4) sums[r] = factored_dot(quad.words[r], pair_of(quad, r));
    // With an infinity in x, the two factored terms can give NaN where the product has none.
    if (!is_finite((sums.x + sums.y) + (sums.z + sums.w))) {
        [[dont_unroll]] for (int r = 0; r < 4; ++r) {
            index_t row = min(n + r, p.outputs - 1);
            sums = vec4(sums.yzw, decoded_dot(load_span(row, span), load_pair(row, span)));
        }
    }
#else
    EACH(r, 4) sums[r] = decoded_dot(quad.words[r], pair_of(quad, r));
#endif
    return sums;
}

// The sum of component `lane % 4` over a team. The first two exchanges each halve what is kept.
float sum_across(vec4 sums, int lane) {
    bool upper = (lane & 2) != 0, odd = (lane & 1) != 0;
    vec2 two = (upper ? sums.zw : sums.xy) + subgroupShuffleXor(upper ? sums.xy : sums.zw, 2);
    float sum = (odd ? two.y : two.x) + subgroupShuffleXor(odd ? two.x : two.y, 1);
    [[unroll]] for (uint gap = 4; gap < LANES; gap *= 2) sum += subgroupShuffleXor(sum, gap);
    return sum;
}

void run(index_t group) {
    uint thread = gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID;
    int lane = int(thread % LANES), team = int(thread / LANES % TEAMS);
    int split = int(thread / (LANES * TEAMS)), strip = int(p.strip);
    index_t top = (p.first_tile + group) * strip;

    [[dont_unroll]] for (index_t start = split * LANES; start < span_count(); start += SPLITS * LANES) {
        // Lanes past the end of the row repeat its last span, since all must shuffle.
        index_t span = min(start + lane, span_count() - 1);
        Quad next = load_quad(top + 4 * team, span);
        take_span(span);
        [[dont_unroll]] for (int step = 0; step < strip; step += 4 * TEAMS) {
            int row = step + 4 * team;
            Quad quad = next;
            if (step + 4 * TEAMS < strip) next = load_quad(top + row + 4 * TEAMS, span);
            vec4 sums = dots(quad, top + row, span);
            float sum = sum_across(span == start + lane ? sums : vec4(0.0), lane);
            if (lane < 4) {
                partial[split][row + lane] = start < SPLITS * LANES ? sum : partial[split][row + lane] + sum;
            }
        }
    }
    barrier();
    for (int row = THREAD; row < strip; row += THREADS) {
        float sum = 0.0;
        EACH(s, SPLITS) if (s * LANES < span_count()) sum += partial[s][row];
        store_sum(0, top + row, sum);
    }
}
