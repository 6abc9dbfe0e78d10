#include "ir/infer/infer.h"
#include "ir/edit.h"
#include "ir/infer/site.h"

#define MAX_FOLLOWED 64 /* elements of a tensor whose contents are followed as symbols */

static bool is_small(const graft_tensor *tensor) {
    return graft_dtype_size(tensor->dtype) && graft_shape_is_static(&tensor->shape) &&
           graft_tensor_count(tensor) <= MAX_FOLLOWED;
}

/* Every open dimension gets a symbol, so that it can be told equal to itself further on. */
static void describe(graft_value value, graft_dtype dtype, const graft_shape *shape) {
    value->tensor = (graft_tensor){dtype, *shape, NULL};
    value->symbolic = NULL;
    for (int i = 0; i < shape->rank; i++) {
        int64_t *dim = &value->tensor.shape.dims[i];
        if (*dim == GRAFT_ANY_VALUE || (*dim < 0 && !graft_is_symbol(*dim)))
            *dim = GRAFT_ANY_VALUE + ++value->graph->module->symbols;
    }
}

/* A small value as an int64 tensor in scratch memory, with symbols for what is not known. */
static graft_tensor symbolic_contents(graft_ctx *cx, graft_value value) {
    size_t count = graft_tensor_count(&value->tensor);
    int64_t *data = graft_scratch(cx, count, sizeof *data);
    for (size_t i = 0; data && i < count; i++)
        data[i] = value->symbolic ? value->symbolic[i] : GRAFT_ANY_VALUE;
    return (graft_tensor){GRAFT_I64, value->tensor.shape, data};
}

/* ---- What a node's operator can be told ---- */

typedef struct knowledge {
    bool types, ranks, sizes; /* of all inputs */
    bool settled;             /* no attribute waits */
    bool followed;            /* those that do can hold symbols */
    bool lengths;             /* or at least their shapes are known */
} knowledge;

static knowledge survey(const graft_node *node) {
    knowledge k = {true, true, true, true, true, true};
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (!in) continue;
        k.types &= in->tensor.dtype != GRAFT_UNDEFINED;
        k.ranks &= in->tensor.shape.rank >= 0;
        k.sizes &= graft_shape_is_static(&in->tensor.shape);
    }
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (!attr->source) continue;
        const graft_tensor *source = &attr->source->value->tensor;
        bool is_int = attr->kind == GRAFT_ATTR_INT;
        k.settled = false;
        k.types &= source->dtype != GRAFT_UNDEFINED;
        bool holds_ints = attr->kind == GRAFT_ATTR_INTS ||
                          (attr->kind == GRAFT_ATTR_TENSOR && source->dtype == GRAFT_I64);
        k.followed &= is_int || (holds_ints && is_small(source));
        k.lengths &= is_int || is_small(source);
    }
    return k;
}

static graft_status open_site(graft_site *site, const graft_node *node) {
    graft_ctx *cx = graft_node_ctx(node);
    GRAFT_TRY(graft_site_init(site, cx, &cx->scratch, node));
    site->symbolic = true;
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (!in) continue;
        site->in[i] = in->tensor;
        if ((uintptr_t)in->tensor.data % graft_dtype_alignment(in->tensor.dtype))
            site->in[i].data = NULL;
    }
    return GRAFT_OK;
}

/* ---- Following symbols through the contents of small tensors ---- */

static bool load_carried(graft_site *site) {
    const graft_node *node = site->node;
    bool carries = false;
    for (int i = 0; i < node->n_in; i++) {
        graft_value in = graft_input(node, i);
        if (!in) continue;
        uint64_t mask = graft_port_at(node->op->inputs, i)->mask;
        carries |= (mask & GRAFT_CARRIES) != 0;
        if (mask & GRAFT_SHAPE_ONLY) {
            if (in->tensor.shape.rank < 0 || !(mask & GRAFT_CARRIES)) return false;
        } else if (graft_is_const(in) && is_small(&in->tensor)) {
            site->in[i].data = in->tensor.data;
        } else if ((mask & GRAFT_CARRIES) && in->tensor.dtype == GRAFT_I64 &&
                   is_small(&in->tensor)) {
            site->in[i] = symbolic_contents(site->call.cx, in);
        } else {
            return false;
        }
    }
    return carries;
}

static graft_status follow_symbols(graft_site *site) {
    const graft_node *node = site->node;
    graft_call *c = &site->call;
    for (int i = 0; i < node->n_out; i++)
        if (c->out[i].dtype != GRAFT_I64 || !is_small(&c->out[i])) return GRAFT_OK;
    if (!load_carried(site)) return c->cx->status;
    for (int i = 0; i < node->n_out; i++)
        c->out[i].data =
            graft_graph_alloc(node->graph, graft_tensor_count(&c->out[i]), sizeof(int64_t));
    GRAFT_TRY(c->cx->status);
    if (!graft_site_is_idle(site) && graft_site_run(site) != GRAFT_OK) return graft_forgive(c->cx);
    for (int i = 0; i < node->n_out; i++) node->out[i]->symbolic = c->out[i].data;
    return GRAFT_OK;
}

/* ---- Asking the operator ---- */

static graft_status infer_exactly(graft_node *node, bool settled) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_site site;
    GRAFT_TRY(open_site(&site, node));
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (!attr->source) continue;
        graft_value source = attr->source->value;
        graft_tensor contents = {GRAFT_I64, {0}, &(int64_t){GRAFT_ANY_VALUE}};
        if (is_small(&source->tensor)) contents = symbolic_contents(cx, source);
        GRAFT_TRY(cx->status);
        GRAFT_TRY(graft_site_bind(&site, attr, &contents));
    }
    GRAFT_TRY(graft_site_infer(&site));
    for (int i = 0; i < node->n_out; i++)
        if (graft_present(&site.call.out[i]))
            describe(node->out[i], site.call.out[i].dtype, &site.call.out[i].shape);
    return settled ? follow_symbols(&site) : GRAFT_OK;
}

/* Made-up numbers for all that is open. A list holds first, first + step, and so on. */
typedef struct guess {
    int rank;
    int64_t size, first, step;
} guess;

static graft_status try_guess(graft_site *site, const graft_node *node, const guess *g) {
    graft_ctx *cx = graft_node_ctx(node);
    size_t bytes;
    GRAFT_TRY(open_site(site, node));
    for (int i = 0; i < node->n_in; i++) {
        graft_shape *shape = &site->in[i].shape;
        if (shape->rank < 0)
            *shape = graft_shape_of_rank(
                graft_dtype_in(site->in[i].dtype, GRAFT_CONTAINER) ? 1 : g->rank);
        for (int d = 0; d < shape->rank; d++)
            if (shape->dims[d] < 0) shape->dims[d] = g->size;
        GRAFT_TRY(graft_shape_bytes(cx, site->in[i].dtype, shape, &bytes));
    }
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next) {
        if (!attr->source) continue;
        graft_tensor made = attr->source->value->tensor;
        GRAFT_REQUIRE(cx, graft_dtype_in(made.dtype, GRAFT_SCALAR_TYPES), "'%s' is not numeric",
                      attr->name);
        if (!is_small(&made)) made.shape = GRAFT_SHAPE(1);
        if (!(made.data = graft_scratch(cx, 1, graft_tensor_bytes(&made)))) return cx->status;
        for (size_t i = 0; i < graft_tensor_count(&made); i++)
            graft_store_int(&made, i, g->first + (int64_t)i * g->step);
        GRAFT_TRY(graft_site_bind(site, attr, &made));
    }
    return graft_site_infer(site);
}

/* Types and ranks do not depend on sizes, so any sizes that the operator accepts reveal them. */
static graft_status infer_by_guessing(graft_node *node, bool ranks_hold) {
    static const guess guesses[] = {
        {4, 64, 1, 0}, {1, 1, 1, 0}, {2, 1, 0, 1}, {3, 1, 0, 0}, {3, 1024, 1, 0}};
    graft_ctx *cx = graft_node_ctx(node);
    for (size_t g = 0; g < GRAFT_LEN(guesses); g++) {
        graft_site site;
        if (try_guess(&site, node, &guesses[g]) != GRAFT_OK) {
            if (cx->status == GRAFT_NO_MEMORY) return cx->status;
            cx->status = GRAFT_OK; /* even a limit that it passed was passed by a guess */
            continue;
        }
        for (int i = 0; i < node->n_out; i++) {
            const graft_tensor *out = &site.call.out[i];
            graft_shape shape = graft_shape_of_rank(ranks_hold ? out->shape.rank : GRAFT_UNKNOWN);
            if (graft_present(out)) describe(node->out[i], out->dtype, &shape);
        }
        break;
    }
    return GRAFT_OK;
}

static graft_status infer_outputs(graft_node *node) {
    GRAFT_TRY(graft_resolve_attrs(node));
    knowledge k = survey(node);
    unsigned flags = node->op->flags;
    if (!k.types) return GRAFT_OK;
    bool symbolic =
        (flags & GRAFT_OP_SYMBOLIC) && k.followed && (k.ranks || (flags & GRAFT_OP_ANY_RANK));
    if (symbolic || (k.sizes && k.settled)) return infer_exactly(node, k.settled);
    return infer_by_guessing(node, k.ranks && k.lengths);
}

/* ---- Graphs ---- */

/* NOLINTBEGIN(misc-no-recursion): bounded by max_depth */
static graft_status infer_inside(graft_graph *graph, const graft_tensor *inputs) {
    for (size_t i = 0; i < graph->inputs.len; i++) {
        graft_value in = graph->inputs.at[i], outer = in->capture ? in->capture->value : NULL;
        const graft_tensor *like = outer ? &outer->tensor : inputs ? &inputs[i] : NULL;
        bool known = like && graft_present(like);
        describe(in, known ? like->dtype : GRAFT_UNDEFINED,
                 known ? &like->shape : &GRAFT_UNKNOWN_SHAPE);
        if (outer) in->symbolic = outer->symbolic;
    }
    graph->inferred = true;
    return graft_infer_graph(graph);
}

const graft_tensor *graft_infer_subgraph(graft_call *c, const graft_graph *graph,
                                         const graft_tensor *inputs) {
    bool optimising = ((graft_site *)c)->symbolic;
    if (!graph) {
        graft_fail(c->cx, GRAFT_INVALID, "a graph attribute is missing");
        return NULL;
    }
    if (optimising && infer_inside((graft_graph *)graph, inputs) != GRAFT_OK) return NULL;
    graft_tensor *outputs = graft_plan_memory(c, graph->outputs.len, sizeof *outputs);
    for (size_t i = 0; outputs && i < graph->outputs.len; i++) {
        const graft_tensor *out = &graph->outputs.at[i]->value->tensor;
        outputs[i].dtype = optimising ? out->dtype : GRAFT_UNDEFINED;
        outputs[i].shape = optimising ? out->shape : GRAFT_UNKNOWN_SHAPE;
    }
    return outputs;
}

graft_status graft_infer_node(graft_node *node) {
    if (!node) return GRAFT_NO_MEMORY; /* the call that failed to make it has recorded why */
    graft_ctx *cx = graft_node_ctx(node);
    GRAFT_TRY(cx->status);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    for (int i = 0; i < node->n_out; i++)
        describe(node->out[i], GRAFT_UNDEFINED, &GRAFT_UNKNOWN_SHAPE);
    for (const graft_attr *attr = node->attr_list; attr; attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH) attr->as.graph->inferred = false;

    if (infer_outputs(node) != GRAFT_OK && node->graph->parent) graft_forgive(cx);
    for (const graft_attr *attr = node->attr_list; attr && cx->status == GRAFT_OK;
         attr = attr->next)
        if (attr->kind == GRAFT_ATTR_GRAPH && !attr->as.graph->inferred)
            infer_inside(attr->as.graph, NULL);
    graft_arena_rewind(&cx->scratch, mark);
    return cx->status == GRAFT_OK ? GRAFT_OK : graft_blame(cx, node);
}

void graft_infer_inputs(graft_graph *graph) {
    for (size_t i = 0; !graph->parent && i < graph->inputs.len; i++) {
        graft_tensor declared = graph->inputs.at[i]->tensor;
        describe(graph->inputs.at[i], declared.dtype, &declared.shape);
    }
}

graft_status graft_infer_graph(graft_graph *graph) {
    graft_infer_inputs(graph);
    GRAFT_EACH_NODE (node, graph) {
        GRAFT_TRY(graft_infer_node(node));
    }
    return GRAFT_OK;
}
/* NOLINTEND(misc-no-recursion) */
