/* Joins a depthwise PackedConv with the pointwise ones on either side, or with the pool that takes
 * its mean, into a SeparableConv. */
#include "cpu/ops/packed_conv.h"
#include "passes/match/match.h"
#include <string.h>

/* The method of a PackedConv over an image of two axes and no gate, else NULL. */
static const graft_conv_method *method_of(const graft_node *node, graft_conv_shape *shape) {
    if (!graft_node_is(node, "PackedConv") || graft_input(node, GRAFT_CONV_GATE)) return NULL;
    const graft_packed_conv_attrs *a = node->attrs;
    const graft_shape *x = &graft_input(node, GRAFT_CONV_X)->tensor.shape;
    const int64_t widest = 1 << 16;
    if (a->transposed || x->rank != 4 || node->out[0]->tensor.shape.rank != 4 ||
        graft_packed_conv_shape(graft_node_ctx(node), a, x, shape) != GRAFT_OK ||
        GRAFT_MAX(shape->window.channels, shape->filters) > widest)
        return NULL;
    return graft_conv_method_named(a->method, shape);
}

static bool is_pointwise(const graft_node *node, graft_conv_shape *shape) {
    return method_of(node, shape) == &graft_conv_direct && graft_conv_is_pointwise(shape);
}

static graft_node *expansion(const graft_node *depthwise, int64_t *channels) {
    graft_value x = graft_input(depthwise, GRAFT_CONV_X);
    graft_conv_shape shape;
    if (!graft_sole_consumer(x) || !is_pointwise(x->node, &shape) ||
        graft_input(x->node, GRAFT_CONV_RESIDUAL))
        return NULL;
    *channels = shape.window.channels;
    return x->node;
}

static graft_node *projection(const graft_node *depthwise, int64_t *filters) {
    graft_value y = depthwise->out[0];
    graft_node *next = graft_sole_consumer(y);
    graft_conv_shape shape;
    if (!is_pointwise(next, &shape) || graft_input(next, GRAFT_CONV_X) != y) return NULL;
    graft_value residual = graft_input(next, GRAFT_CONV_RESIDUAL);
    graft_shape result = y->tensor.shape;
    result.dims[3] = shape.filters;
    if (residual && !graft_shape_equal(&residual->tensor.shape, &result)) return NULL;
    *filters = shape.filters;
    return next;
}

static graft_node *mean_of(graft_value value) {
    GRAFT_EACH_USE (use, value)
        if (graft_node_is(use->node, "GlobalAveragePool") &&
            graft_get_bool(use->node, "channels_last"))
            return use->node;
    return NULL;
}

typedef struct stage {
    int input;
    const char *activation, *alpha, *beta;
} stage;

static void add_stage(graft_node *whole, const stage *s, const graft_node *node) {
    graft_activation activation = graft_get_activation(node);
    graft_set_input(whole, s->input, graft_input(node, GRAFT_CONV_WEIGHTS));
    graft_set_input(whole, s->input + 1, graft_input(node, GRAFT_CONV_BIAS));
    graft_set_string(whole, s->activation, graft_activation_name(activation.kind));
    graft_set_float(whole, s->alpha, activation.alpha);
    graft_set_float(whole, s->beta, activation.beta);
}

static void fuse(graft_node *depthwise, int64_t width) {
    int64_t channels = width, filters = width;
    graft_node *expand = expansion(depthwise, &channels),
               *project = projection(depthwise, &filters);
    graft_node *mean = mean_of(depthwise->out[0]), *last = project ? project : depthwise;
    if (!expand && !project && !mean) return;
    graft_builder b = graft_builder_before(last);
    b.source = depthwise;
    graft_node *whole = GRAFT_EMIT(
        &b, "SeparableConv", graft_input(expand ? expand : depthwise, GRAFT_CONV_X),
        graft_input(depthwise, GRAFT_CONV_WEIGHTS), graft_input(depthwise, GRAFT_CONV_BIAS));
    if (!whole) return;
    whole->name = depthwise->name;
    graft_inherit_attrs(whole, depthwise);
    graft_set_int(whole, "channels", channels);
    graft_set_int(whole, "filters", filters);
    if (expand)
        add_stage(whole, &(stage){GRAFT_SEPARABLE_EXPAND, "expand", "expand_alpha", "expand_beta"},
                  expand);
    if (project) {
        add_stage(whole,
                  &(stage){GRAFT_SEPARABLE_PROJECT, "project", "project_alpha", "project_beta"},
                  project);
        graft_set_input(whole, GRAFT_SEPARABLE_RESIDUAL, graft_input(project, GRAFT_CONV_RESIDUAL));
        graft_set_bool(whole, "residual_last", graft_get_bool(project, "residual_last"));
    }
    graft_replace_node(last, whole->out[0]);
    if (mean) graft_replace_node(mean, whole->out[1]);
}

graft_status graft_pass_fuse_separable(graft_graph *graph) {
    GRAFT_EACH_NODE (node, graph) {
        graft_conv_shape shape;
        if (method_of(node, &shape) == &graft_conv_depthwise && shape.filters == shape.groups &&
            !graft_input(node, GRAFT_CONV_RESIDUAL))
            fuse(node, shape.filters);
    }
    return graft_ctx_status(graph->module->cx);
}
