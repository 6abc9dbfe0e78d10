#include "ops/sampling/sampler.h"

/* Points are located a batch at a time, then read a few channels at a time: that keeps the taps and
 * the lines of x and y in the first cache, and gives the adder independent chains. */
enum { BATCH_POINTS = 256, BATCH_TAPS = 1024, CHANNELS_AT_ONCE = 4 };

typedef struct job job;
typedef void read_fn(const job *j, const graft_point *points, size_t count, const graft_tap *taps);

struct job {
    const graft_sampler *sampler;
    const void *x;
    void *y;
    size_t size;  /* of an element */
    size_t parts; /* 2 for complex numbers */
    read_fn *read;
    graft_tap *taps; /* for each worker */
};

#define DEFINE_READ(name, T, WIDTH)                                                      \
    static void name(const job *j, size_t first, size_t part, const graft_point *points, \
                     size_t count, const graft_tap *tap) {                               \
        size_t parts = j->parts;                                                         \
        size_t xs = j->sampler->x_stride * parts, ys = j->sampler->y_stride * parts;     \
        const T *x = (const T *)j->x + first * xs + part;                                \
        for (const graft_point *p = points; p < points + count; p++) {                   \
            T sum[WIDTH] = {0};                                                          \
            for (const graft_tap *end = tap + p->taps; tap < end; tap++) {               \
                const T *at = x + (p->from + (size_t)tap->offset) * parts;               \
                _Pragma("GCC unroll 4") for (size_t k = 0; k < (WIDTH); k++) sum[k] +=   \
                    (T)tap->weight * at[k * xs];                                         \
            }                                                                            \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < (WIDTH); k++)(                \
                (T *)j->y)[(first + k) * ys + p->to * parts + part] = sum[k];            \
        }                                                                                \
    }
DEFINE_READ(read_several_f32, float, CHANNELS_AT_ONCE)
DEFINE_READ(read_one_f32, float, 1)
DEFINE_READ(read_one_f64, double, 1)

static void read_f32(const job *j, const graft_point *points, size_t count, const graft_tap *taps) {
    size_t channel = 0, channels = j->sampler->channels;
    for (; channel + CHANNELS_AT_ONCE <= channels; channel += CHANNELS_AT_ONCE)
        read_several_f32(j, channel, 0, points, count, taps);
    for (; channel < channels; channel++) read_one_f32(j, channel, 0, points, count, taps);
}

static void read_f64(const job *j, const graft_point *points, size_t count, const graft_tap *taps) {
    for (size_t channel = 0; channel < j->sampler->channels; channel++)
        for (size_t part = 0; part < j->parts; part++)
            read_one_f64(j, channel, part, points, count, taps);
}

static void copy(const job *j, const graft_point *points, size_t count, const graft_tap *taps) {
    const graft_sampler *s = j->sampler;
    for (size_t channel = 0; channel < s->channels; channel++) {
        const graft_tap *tap = taps;
        for (const graft_point *p = points; p < points + count; tap += p->taps, p++) {
            char *to = (char *)j->y + (p->to + channel * s->y_stride) * j->size;
            if (!p->taps) {
                memset(to, 0, j->size);
                continue;
            }
            size_t from = p->from + (size_t)tap->offset + channel * s->x_stride;
            memcpy(to, (const char *)j->x + from * j->size, j->size);
        }
    }
}

static void sample_points(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_sampler *s = j->sampler;
    graft_tap *taps = j->taps + (size_t)worker * (BATCH_TAPS + s->max_taps);
    graft_point points[BATCH_POINTS];
    while (begin < end) {
        size_t count = 0;
        for (size_t used = 0; begin < end && count < BATCH_POINTS && used < BATCH_TAPS; count++) {
            points[count] = s->locate(s->arg, begin++, taps + used);
            used += points[count].taps;
        }
        j->read(j, points, count, taps);
    }
}

graft_status graft_sample(graft_ctx *cx, const graft_sampler *sampler, const graft_tensor *x,
                          const graft_tensor *y) {
    job j = {sampler, x->data, y->data, graft_dtype_size(x->dtype), .parts = 1, .read = read_f64};
    graft_tensor real_x = graft_real_view(x), real_y = graft_real_view(y);
    if (sampler->copies) {
        j.read = copy;
    } else if (x->dtype == GRAFT_F32) {
        j.read = read_f32;
    } else {
        j.parts = j.size / graft_dtype_size(real_x.dtype);
        j.x = graft_widen(cx, &real_x, GRAFT_F64);
        j.y = graft_wide_output(cx, &real_y, GRAFT_F64);
    }
    j.taps = graft_scratch(cx, BATCH_TAPS + sampler->max_taps,
                           (size_t)graft_workers(cx) * sizeof *j.taps);
    GRAFT_TRY(graft_ctx_status(cx));
    double cost = (double)sampler->max_taps * (double)(sampler->channels + 8); /* and locating */
    size_t grain = cost * BATCH_POINTS > GRAFT_PATIENCE ? 1 : BATCH_POINTS;
    GRAFT_TRY(graft_parallel_slices(cx, sampler->points, grain, cost, sample_points, &j));
    if (j.read == read_f64) graft_narrow_rounded(&real_y, j.y);
    return GRAFT_OK;
}

graft_tensor graft_real_view(const graft_tensor *tensor) {
    int64_t count = (int64_t)graft_tensor_count(tensor);
    if (!graft_dtype_in(tensor->dtype, GRAFT_COMPLEX))
        return (graft_tensor){tensor->dtype, GRAFT_SHAPE(count), tensor->data};
    graft_dtype part = tensor->dtype == GRAFT_C64 ? GRAFT_F32 : GRAFT_F64;
    return (graft_tensor){part, GRAFT_SHAPE(2 * count), tensor->data};
}

void graft_narrow_rounded(const graft_tensor *tensor, double *wide) {
    if (!graft_dtype_is_float(tensor->dtype)) {
        double low = graft_dtype_lowest(tensor->dtype), high = graft_dtype_highest(tensor->dtype);
        for (size_t i = 0, n = graft_tensor_count(tensor); i < n; i++)
            wide[i] = fmin(fmax(nearbyint(wide[i]), low), high);
    }
    graft_narrow(tensor, GRAFT_F64, wide);
}
