/* Brings the next piece of some large tensors into the second cache, a few lines at a time, while
 * the arithmetic of the present piece goes on. Processors do not do that well enough by themselves:
 * a kernel reads its input in one burst and writes its output in another. */
#ifndef GRAFT_CPU_KERNELS_PREFETCH_H
#define GRAFT_CPU_KERNELS_PREFETCH_H

#include "base/ctx.h"

typedef struct graft_prefetcher {
    struct graft_stream {
        uintptr_t start; /* never read, so the stream may run past a tensor's end */
        size_t bytes, done;
    } streams[3];
    int count;
    float progress, per_work; /* as parts of the whole */
} graft_prefetcher;

/* Whether tensors with so many floats in all are too large to be waiting in a near cache. */
static inline bool graft_prefetch_pays(const graft_ctx *cx, size_t floats) {
    return floats * sizeof(float) > 2 * cx->cpu.l2;
}

/* `work` is the sum of what graft_prefetcher_advance is going to be told. */
static inline graft_prefetcher graft_prefetcher_over(size_t work) {
    return (graft_prefetcher){.per_work = 1 / (float)GRAFT_MAX(work, 1)};
}

/* Adds `count` floats from `first` on, unless `data` is NULL. */
static inline void graft_prefetcher_add(graft_prefetcher *a, const float *data, size_t first,
                                        size_t count) {
    if (data)
        a->streams[a->count++] =
            (struct graft_stream){(uintptr_t)data + first * sizeof *data, count * sizeof *data, 0};
}

static inline void graft_prefetcher_advance(graft_prefetcher *a, size_t work) {
    if (!a) return;
    a->progress = GRAFT_MIN(a->progress + (float)(int64_t)work * a->per_work, 1);
    for (struct graft_stream *s = a->streams; s < a->streams + a->count; s++) {
        size_t done = s->done, due = (size_t)(int64_t)((float)(int64_t)s->bytes * a->progress);
        for (; done < due; done += GRAFT_ALIGN) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            __builtin_prefetch((const void *)(s->start + done), 0, 2);
        s->done = done;
    }
}

#endif
