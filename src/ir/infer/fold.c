/* Constant folding: running one node while the graph is optimised. */
#include "ir/edit.h"
#include "ir/infer/infer.h"
#include "ir/infer/site.h"
#include <float.h>
#include <string.h>

#define ALWAYS_FOLDED ((size_t)16 << 10) /* bytes that are never worth keeping narrow */
#define FLOPS_PER_BYTE 16                /* arithmetic is charged to the limit at this rate */

typedef struct folding {
    graft_site site;
    graft_node *node;
    graft_value *results;
    size_t allowance; /* bytes that it may still create */
} folding;

static bool is_foldable(const graft_node *node) {
    unsigned held = GRAFT_OP_RANDOM | (node->graph->module->folds_all ? 0 : GRAFT_OP_FOLDS_LATE);
    if ((node->op->flags & held) || node->n_uses > node->n_in) return false;
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (!in || graft_is_const(in)) continue;
        if (!(graft_port_at(node->op->inputs, i)->mask & GRAFT_SHAPE_ONLY) ||
            !graft_present(&in->tensor) || !graft_shape_is_static(&in->tensor.shape))
            return false;
    }
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH) return false;
    return true;
}

/* Rearranging the model's own weights a few times comes on top of the limit. */
static size_t allowance(const graft_node *node) {
    const graft_module *module = node->graph->module;
    size_t limit = (size_t)module->cx->options->max_fold_bytes + 4 * module->borrowed_bytes,
           inputs = 0;
    size_t left = limit > module->folded_bytes ? limit - module->folded_bytes : 0;
    for (int i = 0; i < node->n_in; i++)
        if (graft_is_const(graft_input(node, i)))
            inputs += graft_tensor_bytes(&graft_input(node, i)->tensor);
    return module->folds_all ? left : GRAFT_MIN(left, GRAFT_MAX(inputs, ALWAYS_FOLDED));
}

static graft_status spend(folding *f, size_t bytes) {
    GRAFT_REQUIRE(f->site.call.cx, bytes <= f->allowance, "too large to fold");
    f->allowance -= bytes;
    f->node->graph->module->folded_bytes += bytes;
    return GRAFT_OK;
}

static void *allocate(graft_site *site, int output, size_t bytes) {
    folding *f = site->user;
    if (spend(f, bytes) != GRAFT_OK) return NULL;
    f->results[output] = graft_const_create(f->node->graph, GRAFT_U8, GRAFT_SHAPE((int64_t)bytes));
    return f->results[output] ? f->results[output]->tensor.data : NULL;
}

/* A reshaped constant shares its source's data. */
static bool share(folding *f) {
    const graft_hint *h = f->site.hints;
    const graft_call *c = &f->site.call;
    if (c->n_out != 1 || !h || h->kind != GRAFT_HINT_ALIAS ||
        c->in[h->input].dtype != c->out[0].dtype ||
        graft_tensor_count(&c->in[h->input]) != graft_tensor_count(&c->out[0]))
        return false;
    f->results[0] =
        graft_const_share(f->node->graph, graft_input(f->node, h->input), c->out[0].shape);
    return true;
}

/* Charges the arithmetic, and what the kernel reads beyond the `written` bytes. One that only moves
 * an input reads no more of it than it writes. */
static graft_status spend_effort(folding *f, size_t written) {
    double read = 0;
    for (int i = 0; i < f->node->n_in; i++)
        if (graft_input(f->node, i) &&
            !(graft_port_at(f->node->op->inputs, i)->mask & (GRAFT_CARRIES | GRAFT_SHAPE_ONLY)))
            read += (double)graft_tensor_bytes(&f->site.in[i]);
    double bytes = f->site.flops / FLOPS_PER_BYTE + GRAFT_MAX(read - (double)written, 0) / 4;
    GRAFT_REQUIRE(f->site.call.cx, bytes <= (double)f->allowance, "too slow to fold");
    f->node->graph->module->folded_bytes += (size_t)bytes;
    return GRAFT_OK;
}

/* A kernel that asks whether it is cancelled may run for long. Unless its operator has stated the
 * work, the answer is yes, and the node is left for the run, which can have a deadline. */
static graft_status run_if_bounded(graft_site *site) {
    graft_ctx *cx = site->call.cx;
    double deadline = cx->stop.deadline;
    if (site->flops == 0) cx->stop.deadline = DBL_MIN;
    graft_site_run(site);
    cx->stop.deadline = deadline;
    if (cx->status == GRAFT_CANCELLED && site->flops == 0) cx->status = GRAFT_UNSUPPORTED;
    return cx->status;
}

static graft_status compute(folding *f) {
    static const graft_host host = {.allocate = allocate};
    graft_site *site = &f->site;
    graft_call *c = &site->call;
    site->host = &host;
    site->user = f;
    for (int i = 0; i < c->n_out; i++) {
        if (!graft_present(&c->out[i]) || (site->dynamic && site->dynamic[i])) continue;
        if (!(c->out[i].data = allocate(site, i, graft_tensor_bytes(&c->out[i]))))
            return c->cx->status;
    }
    if (!graft_site_is_idle(site)) GRAFT_TRY(run_if_bounded(site));
    for (int i = 0; i < c->n_out; i++)
        if (f->results[i]) f->results[i]->tensor = c->out[i];
    return GRAFT_OK;
}

static graft_status load_inputs(folding *f, bool aligned) {
    for (int i = 0; i < f->node->n_in; i++) {
        graft_value in = graft_input(f->node, i);
        if (!in) continue;
        uint64_t mask = graft_port_at(f->node->op->inputs, i)->mask;
        if (aligned && !(mask & (GRAFT_UNALIGNED | GRAFT_SHAPE_ONLY))) graft_value_constant(in);
        f->site.in[i] = in->tensor;
        if ((uintptr_t)in->tensor.data % graft_dtype_alignment(in->tensor.dtype) && !aligned)
            f->site.in[i].data = NULL;
    }
    return f->site.call.cx->status;
}

static graft_status evaluate(folding *f) {
    graft_ctx *cx = graft_node_ctx(f->node);
    GRAFT_TRY(graft_site_init(&f->site, cx, &cx->scratch, f->node));
    GRAFT_TRY(load_inputs(f, false)); /* nothing is copied for a node that stays or only shares */
    GRAFT_TRY(graft_site_infer(&f->site));
    size_t bytes = 0;
    for (int i = 0; i < f->node->n_out; i++) {
        GRAFT_REQUIRE(cx, !graft_dtype_in(f->site.call.out[i].dtype, GRAFT_CONTAINER),
                      "a container is no constant");
        bytes += graft_tensor_bytes(&f->site.call.out[i]);
    }
    GRAFT_REQUIRE(cx, bytes <= f->allowance, "too large to fold");
    GRAFT_TRY(spend_effort(f, bytes));
    GRAFT_TRY(graft_site_prepare(&f->site));
    if (share(f)) return cx->status;
    GRAFT_TRY(load_inputs(f, true));
    return compute(f);
}

/* Symbols that all turned out to be numbers, as in the channels gathered from an open shape. */
static graft_status take_symbols(const graft_node *node, graft_value *results) {
    graft_ctx *cx = graft_node_ctx(node);
    for (int i = 0; i < node->n_out; i++) {
        const graft_tensor *out = &node->out[i]->tensor;
        results[i] = graft_const_create(node->graph, GRAFT_I64, out->shape);
        if (!results[i]) return cx->status;
        memcpy(results[i]->tensor.data, node->out[i]->symbolic, graft_tensor_bytes(out));
    }
    return GRAFT_OK;
}

static bool symbols_are_numbers(const graft_node *node) {
    for (int i = 0; i < node->n_out; i++) {
        graft_value out = node->out[i];
        if (!out->symbolic) return false;
        for (size_t k = 0; k < graft_tensor_count(&out->tensor); k++)
            if (graft_is_symbol(out->symbolic[k])) return false;
    }
    return true;
}

static void substitute(graft_node *node, graft_value *results, graft_value *inputs) {
    for (int i = 0; i < node->n_out; i++) {
        if (!results[i]) continue;
        results[i]->format = node->out[i]->format;
        results[i]->origin_format = node->out[i]->origin_format;
        graft_value_replace(node->out[i], results[i]);
    }
    for (int i = 0; i < node->n_in; i++) inputs[i] = graft_input(node, i);
    graft_node_remove(node);
    for (int i = 0; i < node->n_in; i++)
        graft_const_release(inputs[i]); /* now, to keep the peak low */
}

bool graft_fold_node(graft_node *node) {
    bool followed = symbols_are_numbers(node);
    if (!followed && !is_foldable(node)) return false;
    graft_ctx *cx = graft_node_ctx(node);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    folding f = {.node = node, .allowance = allowance(node)};
    f.results = GRAFT_NEW(cx, &cx->scratch, graft_value, (size_t)node->n_out + (size_t)node->n_in);
    bool folded =
        f.results && (followed ? take_symbols(node, f.results) : evaluate(&f)) == GRAFT_OK;
    if (folded)
        substitute(node, f.results, f.results + node->n_out);
    else
        graft_forgive(cx);
    graft_arena_rewind(&cx->scratch, mark);
    return folded;
}
