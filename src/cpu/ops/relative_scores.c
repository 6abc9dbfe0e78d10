/* The scores of relative positions in DeBERTa's attention (He and others, 2020). Each token is
 * multiplied by the rows of a table that its indices reach, and the products are then gathered into
 * a bias for the ordinary kernel. */
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm.h"
#include "ops/attention/attention.h"
#include <inttypes.h>

enum { SIDES = 2 }; /* the queries, and the keys */

static const graft_tensor *table_of(const graft_call *c, int side) {
    return &c->in[GRAFT_ATTN_QUERY_TABLE + 2 * side];
}

graft_status graft_check_relative(const graft_call *c, const graft_attention_layout *l,
                                  int64_t queries, int64_t keys) {
    bool given = graft_present(table_of(c, 0));
    for (int side = 0; side < SIDES; side++) {
        const graft_tensor *table = table_of(c, side), *indices = table + 1;
        const int64_t *t = table->shape.dims, *i = indices->shape.dims;
        GRAFT_REQUIRE(
            c->cx,
            graft_present(table) == given && graft_present(indices) == given &&
                (!given ||
                 (c->in[GRAFT_ATTN_Q].dtype == GRAFT_F32 && table->shape.rank == 3 &&
                  !graft_present(&c->in[GRAFT_ATTN_MASK]) && indices->shape.rank == 3 &&
                  !graft_dims_differ(t[0], l->scores.dims[GRAFT_HEAD]) &&
                  !graft_dims_differ(t[2], l->in[0].shape.dims[GRAFT_FEATURE]) &&
                  !graft_dims_differ(i[0], 1) && !graft_dims_differ(i[1 + side], queries) &&
                  !graft_dims_differ(i[2 - side], keys))),
            "the tables of relative positions, or their indices, do not fit the scores");
    }
    return GRAFT_OK;
}

/* For the queries or the keys. */
typedef struct side {
    const graft_heads *x;
    size_t tokens, others;
    const float *table;
    const int64_t *indices; /* of the first token and the first of the others */
    size_t rows, stride;    /* of a head's table; of the indices */
    int64_t least;          /* the rows that are reached start here */
    size_t width;
} side;

static int64_t row_of(const side *s, size_t token, size_t other) {
    int64_t index = s->indices[token * s->stride + other];
    return index < 0 ? index + (int64_t)s->rows : index;
}

static graft_status find_reach(graft_ctx *cx, side *s) {
    int64_t least = INT64_MAX, most = -1;
    for (size_t i = 0; i < s->tokens; i++)
        for (size_t j = 0; j < s->others; j++) {
            int64_t row = row_of(s, i, j);
            least = GRAFT_MIN(least, row), most = GRAFT_MAX(most, row);
        }
    GRAFT_REQUIRE(cx, least >= 0 && most < (int64_t)s->rows,
                  "a relative position is out of range for a table of %zu rows", s->rows);
    s->least = least, s->width = (size_t)(most - least + 1);
    return GRAFT_OK;
}

typedef struct job {
    const graft_ctx *cx;
    const graft_attention *p;
    side sides[SIDES];
    int64_t batch;
    float *bias, *workspace;
    size_t packed_size, workspace_size;
} job;

enum { BAND = 48 }; /* tokens whose products are gathered while they are in the cache */

static void add_side(const job *j, int which, int64_t head, float *workspace, float *bias) {
    const side *s = &j->sides[which];
    size_t size = (size_t)j->p->size, keys = (size_t)j->p->keys;
    float *products = workspace + j->packed_size, scale = (float)j->p->scale;
    const float *table = s->table + ((size_t)head * s->rows + (size_t)s->least) * size;
    graft_gemm_pack(j->cx, &(graft_matrix){table, size, s->width, 1, size, NULL}, workspace);
    for (size_t first = 0, count; first < s->tokens; first += count) {
        count = GRAFT_MIN(BAND, s->tokens - first);
        int64_t at = graft_head_offset(s->x, j->batch, head, (int64_t)first);
        graft_gemm_serial(j->cx,
                          &(graft_gemm){count, s->width, size, (const float *)s->x->data + at,
                                        (size_t)s->x->stride[GRAFT_TOKEN],
                                        (size_t)s->x->stride[GRAFT_FEATURE], workspace,
                                        .c = products, .ldc = s->width});
        for (size_t i = 0; i < count; i++) {
            const float *own = products + i * s->width;
            float *to = bias + (first + i) * (which ? 1 : keys);
            for (size_t k = 0; !which && k < s->others; k++)
                to[k] = scale * own[row_of(s, first + i, k) - s->least];
            for (size_t k = 0; which && k < s->others; k++)
                to[k * keys] += scale * own[row_of(s, first + i, k) - s->least];
        }
    }
}

static void fill_heads(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    for (size_t head = begin; head < end; head++)
        for (int which = 0; which < SIDES; which++)
            add_side(j, which, (int64_t)head, j->workspace + (size_t)worker * j->workspace_size,
                     j->bias + head * (size_t)(j->p->queries * j->p->keys));
}

graft_status graft_attend_relative(const graft_call *c, const graft_attention *p, int64_t first) {
    graft_ctx *cx = c->cx;
    if (!graft_present(table_of(c, 0))) return graft_attend(cx, p);
    job j = {cx, .p = p};
    size_t tokens[] = {(size_t)p->queries, (size_t)p->keys}, area = tokens[0] * tokens[1],
           widest = 0;
    for (int which = 0; which < SIDES; which++) {
        const graft_tensor *table = table_of(c, which), *indices = table + 1;
        int64_t stride = indices->shape.dims[2];
        j.sides[which] = (side){which ? &p->k : &p->q,
                                tokens[which],
                                tokens[!which],
                                table->data,
                                (const int64_t *)indices->data + first * (stride + 1),
                                (size_t)table->shape.dims[1],
                                (size_t)stride,
                                0,
                                0};
        GRAFT_TRY(find_reach(cx, &j.sides[which]));
        widest = GRAFT_MAX(widest, j.sides[which].width);
    }
    j.packed_size =
        graft_round_up(graft_gemm_packed_size(cx, (size_t)p->size, widest), GRAFT_ALIGN);
    j.workspace_size = j.packed_size + graft_round_up(BAND * widest, GRAFT_ALIGN);
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.bias = graft_scratch(cx, area, (size_t)p->heads * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    for (; j.batch < p->batch; j.batch++) {
        GRAFT_TRY(graft_parallel_items(cx, (size_t)p->heads, 8 * area, fill_heads, &j));
        graft_attention text = graft_attention_sample(p, j.batch);
        text.mask[0] = (graft_heads){j.bias, {0, (int64_t)area, p->keys, 1}, 1};
        GRAFT_TRY(graft_attend(cx, &text));
    }
    return GRAFT_OK;
}
