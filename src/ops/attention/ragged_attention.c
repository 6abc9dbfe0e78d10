/* RaggedAttention: Attention whose keys and values are packed as ops/attention/live_rows.h
 * describes, text by text. The masks keep their padded shapes. */
#include "ops/attention/attention.h"
#include "ops/attention/live_rows.h"
#include "ops/broadcast.h"

typedef graft_attention_attrs attrs;

static const int mask_inputs[] = {GRAFT_ATTN_MASK, GRAFT_ATTN_SECOND_MASK};

/* Packed operands fit together as one long text would, but not with the masks. */
static graft_status resolve(const graft_call *c, graft_row_grid *g, graft_attention_layout *l) {
    GRAFT_TRY(graft_row_grid_of(c->cx, &c->in[GRAFT_ATTN_LIVE], g));
    if (g->known && !g->packed) return graft_attention_resolve(c, l);
    graft_tensor in[GRAFT_ATTN_LIVE] = {c->in[GRAFT_ATTN_Q], c->in[GRAFT_ATTN_K],
                                        c->in[GRAFT_ATTN_V]};
    graft_call unmasked = *c;
    unmasked.in = in;
    return graft_attention_resolve(&unmasked, l);
}

static graft_status check_packed(const graft_call *c, graft_row_grid g,
                                 const graft_attention_layout *l) {
    bool packed_queries = ((const attrs *)c->attrs)->packed_queries;
    for (int i = GRAFT_ATTN_Q; i <= GRAFT_ATTN_V; i++) {
        const int64_t *dims = l->in[i].shape.dims;
        GRAFT_REQUIRE(c->cx,
                      i == GRAFT_ATTN_Q && !packed_queries
                          ? dims[GRAFT_BATCH] == g.batch
                          : dims[GRAFT_BATCH] == 1 && dims[GRAFT_TOKEN] == g.rows,
                      "'%s' does not fit the padded batch; disable the pass skip_padding if it is "
                      "meant to broadcast",
                      graft_input_name(c, i));
    }
    graft_shape scores =
        GRAFT_SHAPE(g.batch, l->scores.dims[GRAFT_HEAD],
                    packed_queries ? g.tokens : l->scores.dims[GRAFT_TOKEN], g.tokens);
    for (size_t i = 0; i < GRAFT_LEN(mask_inputs); i++)
        if (graft_present(&c->in[mask_inputs[i]]))
            GRAFT_TRY(
                graft_require_broadcast(c->cx, "attn_mask", &c->in[mask_inputs[i]].shape, &scores));
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx,
                  !a->fixed_cache && !a->owns_cache &&
                      !graft_present(&c->in[GRAFT_ATTN_PAST_KEY]) &&
                      !graft_present(&c->in[GRAFT_ATTN_LENGTHS]),
                  "packed texts have no cache");
    graft_row_grid g;
    graft_attention_layout l;
    GRAFT_TRY(resolve(c, &g, &l));
    if (g.packed) GRAFT_TRY(check_packed(c, g, &l));
    bool spans = g.packed || !g.known;
    GRAFT_REQUIRE(c->cx, a->packed_queries || !graft_present(&c->in[GRAFT_ATTN_QUERY_TABLE]),
                  "relative positions need packed queries");
    GRAFT_TRY(graft_check_relative(c, &l, spans ? g.tokens : l.scores.dims[2],
                                   spans ? g.tokens : l.scores.dims[3]));
    if (g.known && g.batch) { /* as if the texts were equally long */
        double keys = (double)g.rows / (double)g.batch;
        double features = (double)(l.present[0].dims[3] + l.present[1].dims[3]);
        graft_set_flops(c, 2 * (double)graft_shape_product(&l.scores, 0, 3) * keys * features);
    }
    return graft_declare_output(c, GRAFT_ATTN_Y, GRAFT_F32, l.result);
}

/* Packed operands have a batch of 1, which no stride leaves. */
static graft_attention one_text(const graft_attention *all, bool packed_queries, int64_t index,
                                graft_row_span s) {
    graft_attention p = *all;
    if (packed_queries) p.y.stride[GRAFT_BATCH] = 0;
    p = graft_attention_sample(&p, index);
    graft_heads *packed[] = {&p.k, &p.v, &p.q, &p.y};
    for (int i = 0; i < (packed_queries ? 4 : 2); i++)
        graft_heads_advance(packed[i], sizeof(float), 0, s.row, 0);
    for (int i = 0; i < GRAFT_ATTENTION_MASKS; i++)
        graft_heads_advance(&p.mask[i], p.selects[i] ? sizeof(bool) : sizeof(float), 0,
                            packed_queries ? s.token : 0, s.token);
    p.keys = s.count;
    if (packed_queries) p.queries = s.count;
    return p;
}

static graft_status run(graft_call *c) {
    graft_row_grid g;
    graft_attention_layout l;
    graft_attention p;
    GRAFT_TRY(resolve(c, &g, &l));
    if (graft_shape_product(&l.present[0], 0, 4) == 0) {
        memset(c->out[GRAFT_ATTN_Y].data, 0, graft_tensor_bytes(&c->out[GRAFT_ATTN_Y]));
        return GRAFT_OK;
    }
    GRAFT_TRY(graft_attention_describe(c, &l, GRAFT_F32, &p));
    if (!g.packed) return graft_attend_relative(c, &p, 0);
    const graft_row_span *spans = graft_row_spans(c->cx, &c->in[GRAFT_ATTN_LIVE]);
    graft_mark mark = graft_arena_mark(&c->cx->scratch);
    for (int64_t i = 0; spans && i < g.batch; i++) {
        graft_attention text = one_text(&p, ((const attrs *)c->attrs)->packed_queries, i, spans[i]);
        GRAFT_TRY(graft_attend_relative(c, &text, spans[i].token));
        graft_arena_rewind(&c->cx->scratch, mark);
    }
    return graft_ctx_status(c->cx);
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "attention_ragged_f32", run, 0);
    return graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
#define MASK (F32 | GRAFT_TYPE(GRAFT_BOOL) | GRAFT_MAY_OMIT)
#define UNUSED (F32 | GRAFT_MAY_OMIT) /* the ports are Attention's, which shares its code */

const graft_op graft_ops_ragged_attention[] = {
    {"RaggedAttention",
     GRAFT_PORTS({"Q", F32}, {"K", F32}, {"V", F32}, {"attn_mask", MASK}, {"past_key", UNUSED},
                 {"past_value", UNUSED}, {"nonpad_kv_seqlen", UNUSED}, {"second_mask", MASK},
                 GRAFT_RELATIVE_PORTS, GRAFT_LIVE_PORT, GRAFT_ROWS_PORT),
     GRAFT_PORTS({"Y", F32}, {"present_key", UNUSED}, {"present_value", UNUSED}),
     graft_attention_fields, infer, run, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
