/* Cuts an int8 product into blocks of outputs by panels of filters, and shares them among threads.
 * The sums of a few tiles wait in the first level of cache for their epilogue. */
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/kernels/quant/int8_image.h"
#include "cpu/kernels/quant/int8_phases.h"
#include "cpu/kernels/quant/int8_winograd.h"
#include <stdalign.h>

#define CHUNK ((size_t)4 * GRAFT_INT8_ROWS) /* outputs that are finished together */
#define SHORT_BLOCK (2 * CHUNK)             /* stays in the first level for all the panels */
#define LONG_BLOCK (16 * CHUNK)
#define LARGE_WORDS 4 /* the most of find_large for a row */

typedef struct job {
    const graft_int8_product *p;
    const graft_int8_kernels *kernels;
    const graft_quantize_kernels *quantize;
    graft_int8_tile_fn *const (*tiles)[GRAFT_INT8_ROWS];
    graft_int8_layout l;
    graft_int8_image image;
    size_t outputs, block, panels; /* `panels` of one group */
    bool streams;                  /* the weights come from afar for every block */
    bool mostly_small;             /* the inputs: it pays to find the others */
    int32_t *input_sums;           /* [group][output], or NULL */
} job;

static void multiply_chunk(const job *j, graft_int8_tile *t, int32_t *sums, size_t rows,
                           size_t vectors) {
    t->sums = sums;
    for (size_t height; rows; rows -= height) {
        height = graft_tile_height(rows, GRAFT_INT8_ROWS);
        j->tiles[vectors - 1][height - 1](t);
    }
}

static graft_int8_tile tile_of(const job *j, size_t channel, const size_t *offsets, size_t at,
                               const int32_t *start) {
    const uint8_t *weights = j->p->weights + j->l.panels_at + at;
    return (graft_int8_tile){j->image.data + channel,
                             offsets,
                             j->image.taps,
                             j->l.taps,
                             j->l.depth,
                             weights,
                             (const uint64_t *)(j->p->weights + graft_int8_flags_at(&j->l, at)),
                             start,
                             .prefetch = (uintptr_t)weights};
}

static void sum_inputs(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    static const int32_t zeros[GRAFT_INT8_PANEL];
    alignas(GRAFT_ALIGN) int32_t sums[CHUNK * GRAFT_INT8_PANEL];
    size_t offsets[CHUNK];
    for (size_t rows; begin < end; begin += rows) {
        rows = GRAFT_MIN(CHUNK, end - begin);
        graft_int8_locate(&j->image, begin, rows, offsets);
        for (size_t group = 0; group < j->l.groups; group++) {
            graft_int8_tile t =
                tile_of(j, group * j->l.channels, offsets, j->l.groups * j->l.group_bytes, zeros);
            multiply_chunk(j, &t, sums, rows, 1);
            for (size_t r = 0; r < rows; r++)
                j->input_sums[group * j->outputs + begin + r] = sums[r * GRAFT_INT8_PANEL];
        }
    }
}

/* The outputs from `first`, whose windows start at `offsets`, of one panel. */
static void multiply_panel(const job *j, size_t first, size_t count, const size_t *offsets,
                           const uint64_t *large, size_t group, size_t panel) {
    const graft_int8_product *p = j->p;
    const graft_int8_layout *l = &j->l;
    size_t column = panel * l->panel, filter = group * l->filters + column;
    size_t depth = l->taps * l->depth;
    alignas(GRAFT_ALIGN) int32_t sums[CHUNK * GRAFT_INT8_PANEL];
    graft_int8_columns columns;
    graft_sums s = {sums, .columns = GRAFT_MIN(l->panel, l->filters - column), columns.scale,
                    columns.shift, .stride = (size_t)p->shape.filters};
    s.column_sums = (const int32_t *)p->weights + filter;
    size_t vectors = graft_ceil_div(s.columns, l->lanes);
    j->kernels->read_columns(p, l, j->image.zero, filter, s.columns, &columns);

    graft_int8_tile t = tile_of(j, l->depthwise ? column : group * l->channels, offsets,
                                group * l->group_bytes + column * depth, columns.start);
    t.large = large;
    if (j->streams || first == 0) { /* past the last panel lie the next layer's weights */
        size_t tiles = graft_ceil_div(count, GRAFT_INT8_ROWS);
        t.prefetch += vectors * l->lanes * depth;
        t.prefetch_step = GRAFT_MIN(graft_ceil_div(4 * l->panel, tiles), GRAFT_ALIGN);
    }
    for (; count; first += s.rows, count -= s.rows) {
        s.rows =
            count < CHUNK + GRAFT_INT8_ROWS && count > CHUNK ? CHUNK / 2 : GRAFT_MIN(CHUNK, count);
        graft_int8_aim(p, first * s.stride + filter, &s);
        if (p->row_scales) s.row_scales = p->row_scales + first, s.row_zeros = p->row_zeros + first;
        multiply_chunk(j, &t, sums, s.rows, vectors);
        if (j->input_sums)
            j->kernels->correct(&s, columns.zeros, j->input_sums + group * j->outputs + first);
        j->quantize->finish(&p->epilogue, &s);
    }
}

static void multiply_units(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    size_t offsets[LONG_BLOCK], panels = j->l.groups * j->panels;
    uint64_t large[LONG_BLOCK * LARGE_WORDS];
    while (begin < end) {
        size_t first = begin / panels * j->block, count = GRAFT_MIN(j->block, j->outputs - first);
        graft_int8_locate(&j->image, first, count, offsets);
        for (size_t r = 0; j->mostly_small && r < count; r++)
            j->kernels->find_large(large + r * j->l.flag_bytes / sizeof *large,
                                   j->image.data + offsets[r], j->l.depth);
        for (size_t i = begin % panels; i < panels && begin < end; i++, begin++)
            multiply_panel(j, first, count, offsets, j->mostly_small ? large : NULL, i / j->panels,
                           i % j->panels);
    }
}

/* Whichever is larger, the weights or the inputs, is read once, and is what threads divide. */
static void choose_blocks(const graft_ctx *cx, job *j) {
    size_t weights = j->l.groups * j->l.group_bytes;
    size_t row = (size_t)j->p->shape.window.channels;
    j->streams =
        weights > cx->cpu.l2 / 2 || weights > j->outputs * (row + j->l.groups * j->l.filters);
    size_t most = j->streams ? GRAFT_MIN(GRAFT_MAX(cx->cpu.l2 / 2 / row, SHORT_BLOCK), LONG_BLOCK)
                             : SHORT_BLOCK;
    size_t blocks = graft_ceil_div(j->outputs, most);
    j->block = graft_round_up(graft_ceil_div(j->outputs, blocks), GRAFT_INT8_ROWS);
}

graft_status graft_int8_multiply(graft_ctx *cx, const graft_int8_product *p) {
    if (graft_int8_has_phases(&p->shape)) return graft_int8_multiply_phases(cx, p);
    if (graft_int8_is_tiled(cx, &p->shape)) return graft_int8_multiply_tiled(cx, p);
    job j = {p, GRAFT_DOT_KERNELS(cx, int8), GRAFT_KERNELS(cx, quantize),
             .l = graft_int8_layout_of(cx, &p->shape),
             .outputs = (size_t)(p->shape.window.batch * p->shape.window.outputs)};
    j.tiles = j.kernels->tile[j.l.depthwise];
    j.panels = graft_ceil_div(j.l.filters, j.l.panel);
    GRAFT_TRY(graft_int8_read_image(cx, p, &j.l, &j.image));
    size_t depth = j.l.taps * j.l.depth;
    if (p->asymmetric && !j.l.depthwise) {
        j.input_sums = graft_scratch(cx, j.outputs, j.l.groups * sizeof *j.input_sums);
        if (!j.input_sums) return graft_ctx_status(cx);
        size_t cost = j.l.groups * depth;
        GRAFT_TRY(graft_parallel_slices(cx, j.outputs, CHUNK * graft_grain(CHUNK * cost),
                                        (double)cost, sum_inputs, &j));
    }
    choose_blocks(cx, &j);
    j.mostly_small = j.l.flag_bytes && j.l.flag_bytes <= LARGE_WORDS * sizeof(uint64_t) &&
                     j.l.taps == 1 && j.l.groups == 1 && j.l.depth % (4 * j.l.lanes) == 0 &&
                     j.panels >= 4 && j.image.zero < 32 && !p->row_zeros; /* as after a Relu */
    return graft_parallel_items(cx, graft_ceil_div(j.outputs, j.block) * j.l.groups * j.panels,
                                j.block * (depth + 32) * 2, multiply_units, &j);
}

graft_status graft_int8_multiply_floats(graft_ctx *cx, graft_int8_product p, const float *x) {
    size_t rows = (size_t)p.shape.window.inputs, length = (size_t)p.shape.window.channels;
    graft_quantized_rows q = {graft_scratch(cx, rows, length),
                              graft_scratch(cx, rows, sizeof(float)), graft_scratch(cx, rows, 1)};
    GRAFT_TRY(graft_ctx_status(cx));
    graft_quantize_rows(cx, &q, x, rows, length);
    p.x = q.quants;
    p.x_scale = 1;
    p.row_scales = q.scales;
    p.row_zeros = q.zeros;
    return graft_int8_multiply(cx, &p);
}
