/* Stockham's self-sorting transform, for lengths with small factors. Other lengths become a
 * convolution of such a length (Bluestein). An even number of reals is transformed as half as many
 * complex numbers, and the two halves of the spectrum are then told apart by their symmetry. */
#include "cpu/kernels/fft.h"
#include <math.h>
#include <string.h>

enum { MAX_RADIX = 31 };
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 5")

struct graft_fft {
    size_t n, points, size; /* of the signal, the complex transform, and Stockham's */
    bool real;
    graft_complex *roots;          /* `size` roots of unity */
    graft_complex *chirp, *filter; /* if size > points */
    graft_complex *untangle;       /* if points < n */
};

INLINE graft_complex times_minus_i(graft_complex z) {
    return graft_conjugate((graft_complex){z[1], z[0]});
}

INLINE graft_complex times(graft_complex a, graft_complex b) {
    return a * b[0] - times_minus_i(a) * b[1];
}

/* exp(-2 pi i k / n), exact at the quarter turns. */
static graft_complex root(size_t k, size_t n) {
    double angle = M_PI_2 * (double)(4 * k % n) / (double)n;
    graft_complex z = {cos(angle), -sin(angle)};
    for (size_t turns = 4 * k / n; turns > 0; turns--) z = times_minus_i(z);
    return z;
}

/* Inputs j and radix - j meet conjugate roots, so their sum and difference need real factors only.
 */
INLINE void odd_butterfly(graft_complex *v, size_t radix, const graft_complex *roots, size_t step) {
    graft_complex sums[MAX_RADIX / 2 + 1], differences[MAX_RADIX / 2 + 1], first = v[0];
    UNROLL for (size_t j = 1; j <= radix / 2; j++) {
        sums[j] = v[j] + v[radix - j];
        differences[j] = times_minus_i(v[j] - v[radix - j]);
        v[0] += sums[j];
    }
    UNROLL for (size_t k = 1; k <= radix / 2; k++) {
        graft_complex even = first, odd = {0};
        UNROLL for (size_t j = 1; j <= radix / 2; j++) {
            graft_complex w = roots[j * k % radix * step];
            even += sums[j] * w[0];
            odd += differences[j] * w[1];
        }
        v[k] = even - odd;
        v[radix - k] = even + odd;
    }
}

INLINE void butterfly(graft_complex *v, size_t radix, const graft_complex *roots, size_t step) {
    if (radix == 2) {
        graft_complex difference = v[0] - v[1];
        v[0] += v[1], v[1] = difference;
    } else if (radix == 4) {
        graft_complex a = v[0] + v[2], b = v[0] - v[2];
        graft_complex c = v[1] + v[3], d = times_minus_i(v[1] - v[3]);
        v[0] = a + c, v[1] = b + d, v[2] = a - c, v[3] = b - d;
    } else {
        odd_butterfly(v, radix, roots, step);
    }
}

/* Splits each of `count` interleaved transforms into `radix` shorter ones. */
INLINE void stage(const graft_fft *fft, size_t radix, size_t count, const graft_complex *restrict x,
                  graft_complex *restrict y) {
    size_t step = fft->size / radix;
    for (size_t p = 0; p < step; p += count)
        for (size_t q = 0; q < count; q++) {
            graft_complex v[MAX_RADIX];
            v[0] = x[p + q];
            UNROLL for (size_t j = 1; j < radix; j++) v[j] = x[p + q + j * step];
            butterfly(v, radix, fft->roots, step);
            y[p * radix + q] = v[0];
            UNROLL for (size_t k = 1; k < radix; k++) y[p * radix + q + k * count] =
                p ? times(v[k], fft->roots[p * k]) : v[k];
        }
}

/* 0 if n has no small factor. */
static size_t next_radix(size_t n) {
    if (n % 4 == 0) return 4;
    for (size_t radix = 2; radix <= MAX_RADIX; radix++)
        if (n % radix == 0) return radix;
    return 0;
}

static bool has_small_factors(size_t n) {
    for (size_t radix; (radix = next_radix(n)) != 0;) n /= radix;
    return n == 1;
}

/* Returns x or y, whichever has the result. */
static graft_complex *stockham(const graft_fft *fft, graft_complex *x, graft_complex *y) {
    for (size_t count = 1, radix; (radix = next_radix(fft->size / count)) != 0; count *= radix) {
        switch (radix) {
        case 2: stage(fft, 2, count, x, y); break;
        case 3: stage(fft, 3, count, x, y); break;
        case 4: stage(fft, 4, count, x, y); break;
        case 5: stage(fft, 5, count, x, y); break;
        default: stage(fft, radix, count, x, y);
        }
        graft_complex *result = y;
        y = x, x = result;
    }
    return x;
}

static graft_complex *bluestein(const graft_fft *fft, graft_complex *x, graft_complex *y) {
    for (size_t i = 0; i < fft->points; i++) x[i] = times(x[i], fft->chirp[i]);
    memset(x + fft->points, 0, (fft->size - fft->points) * sizeof *x);
    const graft_complex *spectrum = stockham(fft, x, y);
    for (size_t i = 0; i < fft->size; i++)
        x[i] = graft_conjugate(times(spectrum[i], fft->filter[i]));
    graft_complex *result = stockham(fft, x, y);
    for (size_t i = 0; i < fft->points; i++)
        result[i] = times(graft_conjugate(result[i]), fft->chirp[i]);
    return result;
}

static void untangle(const graft_fft *fft, const graft_complex *z, graft_complex *y) {
    size_t half = fft->points;
    y[0] = (graft_complex){z[0][0] + z[0][1], 0};
    y[half] = (graft_complex){z[0][0] - z[0][1], 0};
    for (size_t k = 1; k < half; k++) {
        graft_complex a = z[k], b = graft_conjugate(z[half - k]);
        y[k] = (a + b + times(times_minus_i(a - b), fft->untangle[k])) * 0.5;
        y[fft->n - k] = graft_conjugate(y[k]);
    }
}

size_t graft_fft_workspace(const graft_fft *fft) {
    return 2 * fft->size + (fft->untangle ? fft->n : 0);
}

const graft_complex *graft_fft_run(const graft_fft *fft, graft_complex *workspace) {
    if (fft->real && !fft->untangle)
        for (size_t i = fft->n; i-- > 0;)
            workspace[i] = (graft_complex){workspace[i / 2][i % 2], 0};
    const graft_complex *z =
        (fft->chirp ? bluestein : stockham)(fft, workspace, workspace + fft->size);
    if (!fft->untangle) return z;
    untangle(fft, z, workspace + 2 * fft->size);
    return workspace + 2 * fft->size;
}

static graft_complex *list_roots(graft_call *c, graft_allocate_fn *allocate, size_t count,
                                 size_t n) {
    graft_complex *roots = allocate(c, count, sizeof *roots);
    for (size_t k = 0; roots && k < count; k++) roots[k] = root(k, n);
    return roots;
}

static bool plan_convolution(graft_call *c, graft_allocate_fn *allocate, graft_fft *fft) {
    size_t n = fft->points, size = fft->size;
    graft_complex *chirp = fft->chirp = allocate(c, n, sizeof *chirp);
    graft_complex *x = allocate(c, 2 * size, sizeof *x);
    if (!chirp || !x) return false;
    memset(x, 0, size * sizeof *x);
    for (size_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), k++) {
        chirp[k] = root(square, 2 * n);
        x[k] = x[k ? size - k : 0] = graft_conjugate(chirp[k]) / (double)size;
    }
    fft->filter = stockham(fft, x, x + size);
    return true;
}

const graft_fft *graft_fft_plan(graft_call *c, graft_allocate_fn *allocate, size_t n, bool real) {
    graft_fft *fft = allocate(c, 1, sizeof *fft);
    if (!fft) return NULL;
    size_t points = real && n % 2 == 0 ? n / 2 : n, size = points;
    if (!has_small_factors(points))
        for (size = 1; size < 2 * points - 1;) size *= 2;
    *fft = (graft_fft){n, points, size, real, .roots = list_roots(c, allocate, size, size)};
    if (points < n) fft->untangle = list_roots(c, allocate, points, n);
    if (graft_ctx_status(c->cx) != GRAFT_OK) return NULL;
    return size == points || plan_convolution(c, allocate, fft) ? fft : NULL;
}
