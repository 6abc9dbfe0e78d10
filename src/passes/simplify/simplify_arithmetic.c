/* Removes element-wise nodes that change nothing, gives bounds one spelling, and settles the
 * comparisons that exporters make on shapes. After one of those, each node is inferred again, since
 * a settled comparison can reveal the shapes that the next one reads. */
#include "passes/match/match.h"
#include "passes/match/match_activation.h"

static graft_dtype type_of(graft_value value) { return value->tensor.dtype; }

/* Whether `constant` is `number` throughout, and broadcasting it leaves the shape of `x` alone. */
static bool is_neutral(graft_value constant, double number, graft_value x) {
    if (!graft_is_const(constant) || !graft_broadcast_fit(constant, x).certain) return false;
    for (size_t i = 0, n = graft_tensor_count(&constant->tensor); i < n; i++)
        if (graft_load(&constant->tensor, i) != number) return false;
    return true;
}

static graft_value drop_neutral(graft_node *node) {
    static const struct {
        const char *op;
        double neutral;
        bool commutes;
    } laws[] = {{"Add", 0, true},  {"Sub", 0, false}, {"Mul", 1, true}, {"Div", 1, false},
                {"Pow", 1, false}, {"And", 1, true},  {"Or", 0, true}};
    for (size_t i = 0; i < GRAFT_LEN(laws); i++)
        for (int side = 0; side <= laws[i].commutes && graft_node_is(node, laws[i].op); side++)
            if (is_neutral(graft_input(node, !side), laws[i].neutral, graft_input(node, side)))
                return graft_input(node, side);
    return NULL;
}

static bool is_lossless(graft_dtype from, graft_dtype to) {
    if (from == GRAFT_BOOL) return graft_dtype_in(to, GRAFT_NUMERIC);
    return (from == GRAFT_I32 && to == GRAFT_I64) || (from == GRAFT_F32 && to == GRAFT_F64);
}

static graft_value simplify_cast(graft_node *node) {
    bool like = graft_node_is(node, "CastLike");
    if (!like && !graft_node_is(node, "Cast")) return NULL;
    graft_value x = graft_input(node, 0);
    const graft_node *earlier = graft_produced_by(x, "Cast");
    graft_dtype to = type_of(node->out[0]);
    if (type_of(x) == to) return graft_dtype_in(to, GRAFT_FLOAT8) ? NULL : x; /* those saturate */
    bool skips =
        earlier && to != GRAFT_STRING && is_lossless(type_of(graft_input(earlier, 0)), type_of(x));
    if (skips) x = graft_input(earlier, 0);
    if (type_of(x) == to) return x;
    if (!like && !skips) return NULL;
    graft_builder b = graft_builder_before(node);
    graft_node *cast = GRAFT_EMIT(&b, "Cast", x);
    graft_inherit_attrs(cast, node);
    graft_set_dtype(cast, "to", to);
    return graft_output(cast, 0);
}

/* If the node holds a float32 value between constant bounds: that value, and the bounds. */
static graft_value match_bounds(const graft_node *node, float *low, float *high) {
    graft_activation activation;
    double number;
    if (!node || type_of(node->out[0]) != GRAFT_F32) return NULL;
    if (graft_match_activation(node, &activation))
        return graft_activation_bounds(&activation, low, high) ? graft_input(node, 0) : NULL;
    bool is_max = graft_node_is(node, "Max");
    graft_value x = graft_match_scalar_op(node->out[0], is_max ? "Max" : "Min", true, &number);
    if (!x || isnan(number)) return NULL;
    *low = is_max ? (float)number : -INFINITY;
    *high = is_max ? INFINITY : (float)number;
    return x;
}

/* Max and Min with a constant become Clip or Relu, and two of any of these become one. */
static graft_value simplify_bounds(graft_node *node) {
    float low, high, first_low, first_high;
    graft_value x = match_bounds(node, &low, &high);
    if (!x) return NULL;
    graft_value source =
        graft_sole_consumer(x) ? match_bounds(x->node, &first_low, &first_high) : NULL;
    if (source) {
        x = source;
        first_high = fminf(fmaxf(first_high, low), high);
        low = fmaxf(first_low, low);
        high = first_high;
    } else if (!graft_node_is(node, "Max") && !graft_node_is(node, "Min")) {
        return NULL;
    }
    graft_builder b = graft_builder_before(node);
    if (low == 0 && high == INFINITY) return GRAFT_APPLY(&b, "Relu", x);
    return GRAFT_APPLY(&b, "Clip", x, graft_const_float(&b, GRAFT_F32, low),
                       graft_const_float(&b, GRAFT_F32, high));
}

/* PyTorch spells expand with Equal(shape, -1), and no dimension is negative. */
static graft_value compare_shape(graft_node *node) {
    if (!graft_node_is(node, "Equal")) return NULL;
    graft_value shape = graft_input(node, 0), other = graft_input(node, 1);
    const graft_tensor *result = &node->out[0]->tensor;
    if (!shape->symbolic || !graft_is_const(other) ||
        !graft_shape_equal(&shape->tensor.shape, &result->shape))
        return NULL;
    size_t count = graft_tensor_count(result), others = graft_tensor_count(&other->tensor);
    if (others != 1 && others != count) return NULL;
    for (size_t i = 0; i < count; i++)
        if (shape->symbolic[i] == GRAFT_ANY_VALUE ||
            (graft_is_symbol(shape->symbolic[i]) &&
             graft_load_int(&other->tensor, i % others) >= 0))
            return NULL;
    graft_value equal = graft_const_create(node->graph, GRAFT_BOOL, result->shape);
    for (size_t i = 0; equal && i < count; i++)
        graft_store_int(&equal->tensor, i,
                        !graft_is_symbol(shape->symbolic[i]) &&
                            shape->symbolic[i] == graft_load_int(&other->tensor, i % others));
    return equal;
}

static graft_value skip_dropout(graft_node *node) {
    if (!graft_node_is(node, "Dropout") || (node->n_out > 1 && node->out[1]->uses)) return NULL;
    double training;
    return graft_const_scalar(graft_input(node, 2), &training) && training == 0
               ? graft_input(node, 0)
               : NULL;
}

static graft_value transpose_non_zero(graft_node *node) {
    int64_t perm[GRAFT_MAX_RANK];
    if (!graft_match_transpose(node, perm)) return NULL;
    graft_node *source = graft_produced_by(graft_input(node, 0), "NonZero");
    if (!source || perm[0] != 1 || !graft_sole_consumer(source->out[0])) return NULL;
    graft_set_bool(source, "transpose", !graft_get_bool(source, "transpose"));
    source->out[0]->named = false;
    graft_infer_node(source);
    return source->out[0];
}

graft_status graft_pass_simplify_arithmetic(graft_graph *graph) {
    static graft_value (*const rules[])(graft_node *) = {drop_neutral,    simplify_cast,
                                                         simplify_bounds, compare_shape,
                                                         skip_dropout,    transpose_non_zero};
    graft_ctx *cx = graph->module->cx;
    bool revealed = false;
    GRAFT_EACH_NODE (node, graph) {
        if (revealed) GRAFT_TRY(graft_infer_node(node));
        if ((revealed && graft_fold_node(node)) || node->n_out == 0 ||
            type_of(node->out[0]) == GRAFT_UNDEFINED)
            continue;
        graft_value simpler = NULL;
        for (size_t i = 0; !simpler && i < GRAFT_LEN(rules); i++) simpler = rules[i](node);
        if (!simpler) continue;
        if (type_of(simpler) == GRAFT_UNDEFINED) GRAFT_TRY(graft_infer_node(simpler->node));
        revealed |= graft_is_const(simpler);
        graft_replace_node(node, simpler);
    }
    return graft_ctx_status(cx);
}
