#include "cpu/kernels/quant/int8_winograd.h"
#include "base/os/pool.h"
#include "cpu/kernels/quant/int8_image.h"
#include <stdalign.h>
#include <string.h>

#define WIDTH GRAFT_INT8_WIDTH
#define POINTS GRAFT_INT8_POINTS

/* With more channels, four times a sum might not fit 32 bits. The transforms take 32 bytes for 9,
 * which large layers would spend their time in reading. */
enum { LEAST_CHANNELS = 32, MOST_CHANNELS = 512, MOST_FILTERS_BY_CHANNELS = 1 << 18 };

bool graft_int8_is_tiled(const graft_ctx *cx, const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    if (!GRAFT_DOT_KERNELS(cx, int8)->flags || shape->groups != 1 || !graft_conv_is_flat(shape))
        return false;
    for (int i = GRAFT_HEIGHT; i <= GRAFT_WIDTH; i++)
        if (w->axis[i].kernel != 3 || w->axis[i].stride != 1 || w->axis[i].dilation != 1)
            return false;
    return w->channels >= LEAST_CHANNELS && w->channels <= MOST_CHANNELS &&
           w->channels % (int64_t)WIDTH == 0 && shape->filters >= (int64_t)WIDTH &&
           shape->filters <= MOST_FILTERS_BY_CHANNELS / w->channels;
}

/* In int16. */
static size_t panel_size(const graft_int8_layout *l) { return POINTS * l->channels * WIDTH; }

size_t graft_int8_tiled_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    graft_int8_layout l = graft_int8_layout_of(cx, shape);
    return l.flags_at + graft_ceil_div(l.filters, WIDTH) * panel_size(&l) * sizeof(int16_t);
}

/* ---- Packing ---- */

typedef struct packing {
    const graft_int8_weights *w;
    graft_int8_layout l;
    uint8_t *packed;
} packing;

static void transform_taps(const int *taps, int *points, size_t step) {
    points[0] = 2 * taps[0];
    points[step] = taps[0] + taps[step] + taps[2 * step];
    points[2 * step] = taps[0] - taps[step] + taps[2 * step];
    points[3 * step] = 2 * taps[2 * step];
}

static void pack_filter(const packing *p, size_t filter, int16_t *column) {
    const graft_int8_weights *w = p->w;
    const size_t channels = p->l.channels;
    int flip = w->is_signed ? 128 : 0, zero = w->zeros[filter] + flip, sum = 0;
    for (size_t c = 0; c < channels; c++) {
        const uint8_t *from =
            w->data + 9 * (w->channels_first ? c * p->l.filters + filter : filter * channels + c);
        int taps[3], across[3][4], points[4][4];
        for (size_t i = 0; i < 3; i++) {
            for (size_t j = 0; j < 3; j++) sum += taps[j] = (*from++ ^ flip) - zero;
            transform_taps(taps, across[i], 1);
        }
        for (size_t j = 0; j < 4; j++) transform_taps((int *)across + j, (int *)points + j, 4);
        for (size_t i = 0; i < POINTS; i++)
            column[(i * channels + c - c % 2) * WIDTH + c % 2] = (int16_t)points[i / 4][i % 4];
    }
    ((int32_t *)p->packed)[filter] = sum;
}

static void pack_panels(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const packing *p = arg;
    for (size_t i = begin; i < end; i++) {
        int16_t *panel = (int16_t *)(p->packed + p->l.flags_at) + i * panel_size(&p->l);
        memset(panel, 0, panel_size(&p->l) * sizeof *panel);
        for (size_t f = 0; f < GRAFT_MIN(WIDTH, p->l.filters - i * WIDTH); f++)
            pack_filter(p, i * WIDTH + f, panel + 2 * f);
    }
}

void graft_int8_pack_tiled(graft_ctx *cx, const graft_conv_shape *shape,
                           const graft_int8_weights *w, uint8_t *packed) {
    packing p = {w, graft_int8_layout_of(cx, shape), packed};
    memset(packed, 0, p.l.flags_at);
    graft_parallel_for(cx, graft_ceil_div(p.l.filters, WIDTH), 1, pack_panels, &p);
}

/* ---- Multiplying ---- */

#define LARGEST_BLOCK ((size_t)9 * GRAFT_INT8_ROWS) /* of tiles */
#define RUN ((size_t)16)                            /* tiles that are finished together */

/* A worker's transformed inputs, and their products with one panel. */
typedef struct workspace {
    alignas(GRAFT_ALIGN) size_t block; /* that it holds, plus one */
    int16_t *points;
    int32_t *products;
} workspace;

/* The items are the panels of each block of tiles. */
typedef struct job {
    const graft_ctx *cx;
    const graft_int8_product *p;
    const graft_int8_winograd_kernels *kernels;
    graft_int8_layout l;
    graft_int8_image image;
    size_t height, width, down, across; /* of a plane, in outputs and in tiles */
    size_t tiles, block, panels;
    workspace *workspaces;
} job;

/* Tiles side by side. At an odd end the last has one column of outputs, and all may have one row.
 */
typedef struct run {
    size_t tiles, first, rows, columns; /* the last three count outputs */
} run;

static run run_at(const job *j, size_t tile, size_t most) {
    size_t line = tile / j->across, x = tile % j->across * 2, y = line % j->down * 2;
    size_t columns = GRAFT_MIN(2 * GRAFT_MIN(most, RUN), j->width - x);
    return (run){(columns + 1) / 2, (line / j->down * j->height + y) * j->width + x,
                 GRAFT_MIN(j->height - y, 2), columns};
}

/* Pixels that only a missing output would read may be any others. */
static void transform_inputs(const job *j, int16_t *points, size_t first, size_t count) {
    const size_t channels = j->l.channels, line = j->image.steps[GRAFT_HEIGHT];
    for (size_t t = 0, at; t < count;) {
        run r = run_at(j, first + t, count - t);
        graft_int8_locate(&j->image, r.first, 1, &at);
        const uint8_t *x = j->image.data + at,
                      *rows[4] = {x, x + line, x + 2 * line, x + (r.rows + 1) * line};
        for (size_t c = 0; c < r.columns; c += 2, t++) {
            size_t columns[4] = {c * channels, (c + 1) * channels, (c + 2) * channels,
                                 GRAFT_MIN(c + 3, r.columns + 1) * channels};
            size_t within = t % GRAFT_INT8_ROWS;
            j->kernels->input(points + (t - within) * channels + within * WIDTH,
                              graft_round_up(count, GRAFT_INT8_ROWS) * channels, rows, columns,
                              channels);
        }
    }
}

static void finish_panel(const job *j, const int32_t *products, size_t first, size_t count,
                         size_t filter) {
    const graft_int8_product *p = j->p;
    alignas(GRAFT_ALIGN) int32_t sums[2 * RUN * GRAFT_INT8_PANEL];
    graft_int8_columns columns = {0};
    graft_sums s = {sums, .columns = GRAFT_MIN(WIDTH, j->l.filters - filter), columns.scale,
                    columns.shift, .stride = j->l.filters};
    GRAFT_DOT_KERNELS(j->cx, int8)
        ->read_columns(p, &j->l, j->image.zero, filter, s.columns, &columns);
    for (size_t t = 0; t < count;) {
        run r = run_at(j, first + t, count - t);
        s.rows = r.columns;
        for (size_t row = 0; row < r.rows; row++) {
            j->kernels->output(sums, products + t * POINTS * WIDTH, r.tiles, row, columns.start);
            graft_int8_aim(p, (r.first + row * j->width) * s.stride + filter, &s);
            GRAFT_KERNELS(j->cx, quantize)->finish(&p->epilogue, &s);
        }
        t += r.tiles;
    }
}

static void multiply_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    workspace *own = &j->workspaces[worker];
    const int16_t *weights = (const int16_t *)(j->p->weights + j->l.flags_at);
    for (size_t item = begin; item < end; item++) {
        size_t block = item / j->panels, panel = item % j->panels, first = block * j->block;
        size_t count = GRAFT_MIN(j->block, j->tiles - first);
        if (own->block != block + 1) transform_inputs(j, own->points, first, count);
        own->block = block + 1;
        j->kernels->multiply(own->products, own->points, count, weights + panel * panel_size(&j->l),
                             j->l.channels);
        finish_panel(j, own->products, first, count, panel * WIDTH);
    }
}

graft_status graft_int8_multiply_tiled(graft_ctx *cx, const graft_int8_product *p) {
    const graft_window *w = &p->shape.window;
    job j = {cx,
             p,
             GRAFT_KERNELS(cx, int8_winograd),
             graft_int8_layout_of(cx, &p->shape),
             .height = (size_t)w->axis[GRAFT_HEIGHT].out,
             .width = (size_t)w->axis[GRAFT_WIDTH].out};
    j.down = (j.height + 1) / 2, j.across = (j.width + 1) / 2;
    j.tiles = (size_t)(w->batch * w->axis[GRAFT_DEPTH].out) * j.down * j.across;
    j.panels = graft_ceil_div(j.l.filters, WIDTH);
    GRAFT_TRY(graft_int8_read_image(cx, p, &j.l, &j.image));
    size_t fitting = cx->cpu.l2 / 2 / (POINTS * j.l.channels * sizeof(int16_t));
    size_t blocks =
        graft_ceil_div(j.tiles, GRAFT_MIN(GRAFT_MAX(fitting, 4 * GRAFT_INT8_ROWS), LARGEST_BLOCK));
    j.block = graft_round_up(graft_ceil_div(j.tiles, blocks), GRAFT_INT8_ROWS);
    size_t workers = (size_t)graft_workers(cx);
    j.workspaces = graft_scratch(cx, workers, sizeof *j.workspaces);
    for (size_t i = 0; j.workspaces && i < workers; i++)
        j.workspaces[i] =
            (workspace){0, graft_scratch(cx, j.block * POINTS * j.l.channels, sizeof(int16_t)),
                        graft_scratch(cx, j.block * POINTS * WIDTH, sizeof(int32_t))};
    GRAFT_TRY(graft_ctx_status(cx));
    return graft_parallel_items(cx, graft_ceil_div(j.tiles, j.block) * j.panels,
                                j.block * POINTS * j.l.channels * 2, multiply_items, &j);
}
