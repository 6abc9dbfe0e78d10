#include "cpu/kernels/conv/phase.h"

size_t graft_phase_count(const graft_window *w) {
    if (w->rank != GRAFT_SPATIAL_AXES) return 0;
    int64_t count = 1;
    for (int i = 0; i < w->rank && w->transposed; i++) {
        count *= w->axis[i].stride;
        if (count > GRAFT_MAX_PHASES) return 0;
    }
    return (size_t)count;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    for (int64_t rest; b; a = b, b = rest) rest = a % b;
    return a;
}

/* The outputs o, and the taps k, for which o + before and k * dilation leave `residue` modulo the
 * stride. The last of those taps reads the earliest input, so it comes first. */
static void split_axis(const graft_window_axis *whole, int64_t residue, graft_window_axis *a,
                       graft_phase_axis *place) {
    int64_t stride = whole->stride, period = stride / common_divisor(stride, whole->dilation);
    int64_t last = whole->kernel - 1;
    while (last >= 0 && last * whole->dilation % stride != residue)
        last = last > whole->kernel - period ? last - 1 : -1;
    int64_t first_out = ((residue - whole->before) % stride + stride) % stride;
    *place = (graft_phase_axis){first_out, stride, last, -period};
    *a = (graft_window_axis){
        .in = whole->in,
        .out = whole->out > first_out ? (whole->out - first_out + stride - 1) / stride : 0,
        .kernel = last < 0 ? 0 : last / period + 1,
        .stride = 1,
        .dilation = whole->dilation / (stride / period),
        .before = (last * whole->dilation - first_out - whole->before) / stride};
}

graft_phase *graft_phases(graft_ctx *cx, const graft_window *w) {
    size_t count = graft_phase_count(w);
    graft_phase *phases = graft_scratch(cx, count, sizeof *phases);
    int64_t taps = 0;
    for (size_t index = 0; phases && index < count; index++) {
        graft_phase *p = &phases[index];
        *p = (graft_phase){.taps = 1, .outputs = 1, .earlier_taps = taps};
        int64_t rest = (int64_t)index;
        for (int i = GRAFT_WIDTH; i >= 0; i--) {
            p->axis[i] = w->axis[i];
            p->place[i] = (graft_phase_axis){0, 1, 0, 1};
            if (w->transposed)
                split_axis(&w->axis[i], rest % w->axis[i].stride, &p->axis[i], &p->place[i]);
            rest /= w->axis[i].stride;
            p->taps *= p->axis[i].kernel;
            p->outputs *= w->outputs < 0 ? 0 : p->axis[i].out;
        }
        taps += p->taps;
    }
    return phases;
}

int64_t graft_phase_tap(const graft_window *w, const graft_phase *phase, int64_t tap) {
    int64_t whole = 0, stride = 1;
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_phase_axis *place = &phase->place[i];
        whole += (place->first_tap + tap % phase->axis[i].kernel * place->tap_step) * stride;
        tap /= phase->axis[i].kernel;
        stride *= w->axis[i].kernel;
    }
    return whole;
}

int64_t graft_phase_output(const graft_window *w, const graft_phase *phase, int64_t output) {
    int64_t whole = 0, stride = 1;
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_phase_axis *place = &phase->place[i];
        whole += (place->first_out + output % phase->axis[i].out * place->out_step) * stride;
        output /= phase->axis[i].out;
        stride *= w->axis[i].out;
    }
    return whole;
}
