// A plugin in C++ that uses each macro of graft/plugin.h: test::FlatAffine is -(scale * x + 1), flat.
#include <graft/plugin.h>

namespace {

struct attrs {
    double scale;
    int64_t offset;
    bool flag;
    const char *text;
    graft_dtype dtype;
    graft_ints ints;
    graft_floats floats;
    graft_strings strings;
    const graft_tensor *tensor;
    const graft_graph *graph;
};

const graft_field fields[] = {GRAFT_FIELD(attrs, scale),
                              GRAFT_FIELD_OR(attrs, offset, 1),
                              GRAFT_FIELD(attrs, flag),
                              GRAFT_FIELD(attrs, text),
                              GRAFT_FIELD_OR(attrs, dtype, GRAFT_F32),
                              GRAFT_FIELD(attrs, ints),
                              GRAFT_FIELD(attrs, floats),
                              GRAFT_FIELD(attrs, strings),
                              GRAFT_FIELD(attrs, tensor),
                              GRAFT_FIELD(attrs, graph),
                              {}};

graft_status infer(graft_call *c) {
    const attrs *a = static_cast<const attrs *>(c->attrs);
    GRAFT_REQUIRE(c->cx, a->ints.len == 2 && a->ints.data[1] == 5, "the list is wrong");
    graft_shape flat = {1, {static_cast<int64_t>(graft_tensor_count(c->in))}};
    return graft_declare_output(c, 0, a->dtype, flat);
}

graft_status kernel(graft_call *c) {
    const attrs *a = static_cast<const attrs *>(c->attrs);
    GRAFT_TRY(graft_check_cancel(c->cx));
    for (size_t i = 0; i < graft_tensor_count(c->in); i++)
        graft_store(c->out, i, a->scale * graft_load(c->in, i) + a->offset);
    return GRAFT_OK;
}

graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "scale", graft_onnx_float(src, "scale", 1));
    return GRAFT_OK;
}

graft_status expand(const graft_node *node, graft_builder *b) {
    graft_node *affine = GRAFT_EMIT(b, "FlatAffine", graft_data(b, 0));
    graft_inherit_attrs(affine, node);
    graft_set_ints(affine, "ints", GRAFT_INTS(4, 5));
    return graft_yield(b, 0, GRAFT_APPLY(b, "Neg", graft_output(affine, 0)));
}

const graft_op ops[] = {{"FlatAffine", GRAFT_PORTS({"x", GRAFT_FLOAT}),
                         GRAFT_PORTS({"y", GRAFT_FLOAT}), fields, infer, kernel},
                        {}};
const graft_plugin plugins[] = {{"test::1::FlatAffine", nullptr, parse, expand}, {}};

} // namespace

GRAFT_EXPORT_LIBRARY(plugins, ops)
