#include "cpu/kernels/move/grow.h"
#include "base/os/pool.h"
#include "cpu/kernels/move/copy.h"
#include <string.h>

/* In place, the rows before a row spread over its start. Once those starts are saved, each row can
 * move without waiting for another. */
typedef struct job {
    const graft_growth *g;
    char *saved;
    size_t saved_pitch;
} job;

static size_t overrun(const graft_growth *g, size_t row) {
    return GRAFT_MIN(row * (g->dst_pitch - g->src_pitch), g->kept);
}

static void move_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_growth *g = j->g;
    for (size_t row = GRAFT_MAX(begin, 1); row < end; row++) {
        char *to = (char *)g->dst + row * g->dst_pitch;
        size_t lost = overrun(g, row);
        memmove(to + lost, (const char *)g->src + row * g->src_pitch + lost, g->kept - lost);
        memcpy(to, j->saved + row * j->saved_pitch, lost);
    }
}

graft_status graft_grow_rows(graft_ctx *cx, const graft_growth *g) {
    if (!g->rows || !g->kept) return GRAFT_OK;
    if (g->dst != g->src) {
        const graft_copy_axis axes[] = {
            {(int64_t)g->rows, (int64_t)g->dst_pitch, (int64_t)g->src_pitch},
            {(int64_t)g->kept, 1, 1}};
        graft_copy_strided(cx, g->dst, g->src, 1, axes, 2);
        return GRAFT_OK;
    }
    job j = {g, .saved_pitch = overrun(g, g->rows - 1)};
    if (!j.saved_pitch) return GRAFT_OK;
    j.saved = graft_scratch(cx, g->rows, j.saved_pitch);
    GRAFT_TRY(graft_ctx_status(cx));
    for (size_t row = 1; row < g->rows; row++)
        memcpy(j.saved + row * j.saved_pitch, (const char *)g->src + row * g->src_pitch,
               overrun(g, row));
    graft_parallel_for(cx, g->rows, graft_grain(g->kept), move_rows, &j);
    return GRAFT_OK;
}
