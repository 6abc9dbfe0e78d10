#include "ops/conv/window.h"
#include <inttypes.h>

typedef enum padding { EXPLICIT, VALID, SAME_UPPER, SAME_LOWER, PADDINGS } padding;

static padding padding_named(const char *name) {
    static const char *const names[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
    if (!name || !*name) return EXPLICIT;
    padding mode = EXPLICIT;
    while (mode < PADDINGS && strcmp(name, names[mode]) != 0) mode++;
    return mode;
}

static graft_status check_list(graft_ctx *cx, const char *name, graft_ints list, int length,
                               int64_t least) {
    GRAFT_REQUIRE(cx, list.len == 0 || list.len == (size_t)length,
                  "'%s' has %zu values, but the input calls for %d", name, list.len, length);
    for (size_t i = 0; i < list.len; i++)
        GRAFT_REQUIRE(cx, list.data[i] >= least && list.data[i] <= GRAFT_MAX_SIZE,
                      "%" PRId64 " is out of range in '%s'", list.data[i], name);
    return GRAFT_OK;
}

static graft_status check_attrs(graft_ctx *cx, const graft_window_attrs *a, int rank) {
    GRAFT_REQUIRE(cx, padding_named(a->auto_pad) != PADDINGS, "auto_pad '%s' is unknown",
                  a->auto_pad);
    GRAFT_TRY(check_list(cx, "kernel_shape", a->kernel_shape, rank, 1));
    GRAFT_TRY(check_list(cx, "strides", a->strides, rank, 1));
    GRAFT_TRY(check_list(cx, "dilations", a->dilations, rank, 1));
    GRAFT_TRY(check_list(cx, "pads", a->pads, 2 * rank, 0));
    GRAFT_TRY(check_list(cx, "output_padding", a->output_padding, rank, 0));
    /* Some exporters put the batch and the channels in front. */
    bool whole = a->output_shape.len == (size_t)rank + 2;
    return check_list(cx, "output_shape", a->output_shape, whole ? rank + 2 : rank, 0);
}

static int64_t item(graft_ints list, size_t i, int64_t fallback) {
    return i < list.len ? list.data[i] : fallback;
}

static void split_padding(graft_window_axis *a, int64_t total, padding mode) {
    total = GRAFT_MAX(total, 0);
    a->before = mode == SAME_UPPER ? total / 2 : total - total / 2;
    a->after = total - a->before;
}

static int64_t floor_div(int64_t n, int64_t d) { return n / d - (n % d < 0); }

/* `reach` is the extent of the dilated kernel. A pool's only window may overhang by less than a
 * stride: ONNX Runtime and Paddle divide toward zero there, and models rely on it. */
static graft_status slide(graft_ctx *cx, graft_window_axis *a, int64_t reach, padding mode,
                          bool ceil_mode, bool pools) {
    bool same = mode >= SAME_UPPER;
    if (a->in < 0 || reach < 0) {
        bool keeps_size = a->stride == 1 && (same || a->before + a->after + 1 == reach);
        a->out = keeps_size ? a->in : GRAFT_UNKNOWN;
        return GRAFT_OK;
    }
    if (same) {
        a->out = (a->in + a->stride - 1) / a->stride;
        split_padding(a, (a->out - 1) * a->stride + reach - a->in, mode);
        return GRAFT_OK;
    }
    int64_t padded = a->in + a->before + a->after;
    bool round_up = (ceil_mode && mode == EXPLICIT) || (pools && padded < reach);
    a->out = floor_div(padded - reach + (round_up ? a->stride - 1 : 0), a->stride) + 1;
    if (round_up && (a->out - 1) * a->stride >= a->in + a->before) a->out--;
    if (a->in == 0) a->out = GRAFT_MAX(a->out, 0);
    GRAFT_REQUIRE(cx, a->out > 0 || a->in == 0,
                  "a window of %" PRId64 " does not fit a padded input of %" PRId64, reach, padded);
    return GRAFT_OK;
}

/* `reach` includes the output padding; `wanted` is the size of the output, or -1 if not given. */
static graft_status spread(graft_ctx *cx, graft_window_axis *a, int64_t reach, padding mode,
                           int64_t wanted) {
    int64_t stretched = graft_dim_mul(cx, a->in, a->stride);
    a->out = wanted < 0 && mode >= SAME_UPPER ? stretched : wanted;
    if (stretched < 0 || reach < 0) return GRAFT_OK;
    int64_t full = stretched - a->stride + reach;
    if (a->out >= 0) {
        split_padding(a, full - a->out, mode);
        return GRAFT_OK;
    }
    a->out = full - a->before - a->after;
    if (a->in == 0) a->out = GRAFT_MAX(a->out, 0);
    GRAFT_REQUIRE(cx, a->out >= 0, "the pads are larger than the output of %" PRId64, full);
    return GRAFT_OK;
}

static graft_status resolve_axis(graft_ctx *cx, const graft_window_attrs *attrs, graft_window *w,
                                 size_t i, bool pools) {
    graft_window_axis *a = &w->axis[i];
    size_t rank = (size_t)w->rank;
    padding mode = padding_named(attrs->auto_pad);
    int64_t stated = item(attrs->kernel_shape, i, GRAFT_UNKNOWN);
    GRAFT_REQUIRE(cx, !graft_dims_differ(stated, a->kernel),
                  "'kernel_shape' says %" PRId64 ", but the weights have %" PRId64, stated,
                  a->kernel);
    if (a->kernel < 0) a->kernel = stated;
    GRAFT_REQUIRE(cx, a->kernel != 0, "the kernel is empty");
    a->stride = item(attrs->strides, i, 1);
    a->dilation = item(attrs->dilations, i, 1);
    a->before = mode == EXPLICIT ? item(attrs->pads, i, 0) : 0;
    a->after = mode == EXPLICIT ? item(attrs->pads, rank + i, 0) : 0;
    int64_t reach =
        a->kernel < 0 ? GRAFT_UNKNOWN : graft_dim_mul(cx, a->kernel - 1, a->dilation) + 1;
    GRAFT_TRY(graft_ctx_status(cx));
    if (!w->transposed) return slide(cx, a, reach, mode, attrs->ceil_mode, pools);
    graft_ints sizes = attrs->output_shape;
    return spread(cx, a, graft_dim_add(cx, reach, item(attrs->output_padding, i, 0)), mode,
                  sizes.len ? sizes.data[sizes.len - rank + i] : -1);
}

graft_status graft_window_resolve(graft_ctx *cx, const graft_window_attrs *attrs, bool transposed,
                                  const graft_shape *x, const int64_t *kernel, graft_window *w) {
    GRAFT_REQUIRE(cx, x->rank >= 3, "the input has rank %d, but an image needs 3 or more", x->rank);
    GRAFT_REQUIRE(cx, kernel || attrs->kernel_shape.len, "'kernel_shape' is missing");
    GRAFT_TRY(check_attrs(cx, attrs, x->rank - 2));
    bool last = attrs->channels_last;
    *w = (graft_window){.rank = x->rank - 2,
                        .transposed = transposed,
                        .channels_last = last,
                        .batch = x->dims[0],
                        .channels = x->dims[last ? x->rank - 1 : 1],
                        .inputs = 1,
                        .outputs = 1,
                        .taps = 1};
    for (int i = 0; i < w->rank; i++) {
        graft_window_axis *a = &w->axis[i];
        a->in = x->dims[i + (last ? 1 : 2)];
        a->kernel = kernel ? kernel[i] : GRAFT_UNKNOWN;
        GRAFT_TRY(resolve_axis(cx, attrs, w, (size_t)i, !kernel));
        w->inputs = graft_dim_mul(cx, w->inputs, a->in);
        w->outputs = graft_dim_mul(cx, w->outputs, a->out);
        w->taps = graft_dim_mul(cx, w->taps, a->kernel);
    }
    return graft_ctx_status(cx);
}

graft_shape graft_window_output(const graft_window *w, int64_t channels) {
    graft_shape shape = {.rank = w->rank + 2, .dims = {w->batch}};
    shape.dims[w->channels_last ? w->rank + 1 : 1] = channels;
    for (int i = 0; i < w->rank; i++) shape.dims[i + (w->channels_last ? 1 : 2)] = w->axis[i].out;
    return shape;
}
