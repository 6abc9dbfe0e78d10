/* The logarithm of a softmax over the vocabulary, in vectors that every processor has. */
#include "search.h"

enum { LANES = 4 };
typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t ints __attribute__((vector_size(LANES * sizeof(float))));

/* Lanes past the end are -inf. */
static floats load(const float *x, size_t count) {
    floats v = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
    if (count >= LANES)
        memcpy(&v, x, sizeof v);
    else
        memcpy(&v, x, count * sizeof *x);
    return v;
}

static floats blend(ints mask, floats yes, floats no) {
    return (floats)((mask & (ints)yes) | (~mask & (ints)no));
}

/* For x <= 0, within 3e-7: 2^n times Taylor's series for the rest. Keeps NaN. */
static floats exponential(floats x) {
    const float rounder = 0x1.8p23F; /* adding it leaves an integer in the low bits */
    const floats lowest = {-80, -80, -80, -80};
    x = blend(x < lowest, lowest, x);
    floats shifted = x * (float)M_LOG2E + rounder, r = x - (shifted - rounder) * (float)M_LN2;
    floats series =
        1 + r * (1 + r * (1 / 2.F +
                          r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F))))));
    return series * (floats)((((ints)shifted + 127) & 255) << 23);
}

static void normalize_rows(void *arg, size_t begin, size_t end, int worker) {
    enum { RUN = 64 * LANES }; /* of terms that are summed in float32 */
    (void)worker;
    const search *s = arg;
    size_t count = s->vocabulary;
    for (float *x = s->scores + begin * count; x < s->scores + end * count; x += count) {
        floats tops = load(x, count);
        for (size_t i = LANES; i < count; i += LANES) {
            floats v = load(x + i, count - i);
            tops = blend(v > tops, v, tops);
        }
        float top = fmaxf(fmaxf(tops[0], tops[1]), fmaxf(tops[2], tops[3]));
        double total = 0;
        for (size_t first = 0; first < count; first += RUN) {
            floats sums = {0};
            for (size_t i = first; i < first + RUN && i < count; i += LANES)
                sums += exponential(load(x + i, count - i) - top);
            total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
        }
        float log_total = (float)log(total);
        for (size_t i = 0; i < count; i++) x[i] = x[i] - top - log_total;
    }
}

void search_log_softmax(search *s) {
    graft_parallel_for(s->c->cx, s->rows, 8192 / s->vocabulary + 1, normalize_rows, s);
}
