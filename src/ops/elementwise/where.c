#include "ops/elementwise/map.h"

static graft_status infer(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->in[1].dtype == c->in[2].dtype,
                  "the choices have different types, %s and %s", graft_dtype_name(c->in[1].dtype),
                  graft_dtype_name(c->in[2].dtype));
    return graft_declare_broadcast(c, c->in[1].dtype);
}

static void choose(const graft_span *s) {
    size_t size = graft_dtype_size(((const graft_call *)s->arg)->out[0].dtype);
    const uint8_t *condition = s->x[0];
    for (size_t i = 0; i < s->n; i++) {
        int k = condition[i * s->step[0]] ? 1 : 2;
        memcpy((char *)s->y + i * size, (const char *)s->x[k] + i * s->step[k] * size, size);
    }
}

static graft_status reference(graft_call *c) {
    return graft_map(c, choose, 3, GRAFT_UNDEFINED, GRAFT_UNDEFINED);
}

/* Only the size of the elements matters. */
static graft_status prepare(graft_call *c) {
    static const graft_dtype by_size[] = {
        [1] = GRAFT_U8, [2] = GRAFT_U16, [4] = GRAFT_U32, [8] = GRAFT_U64};
    graft_dtype dtype = c->out[0].dtype;
    if (!graft_dtype_in(dtype, GRAFT_SCALAR_TYPES)) return GRAFT_OK;
    graft_mapping mapping = graft_mapping_for(c->cx, "Where", by_size[graft_dtype_size(dtype)], 3);
    mapping.dtype = GRAFT_UNDEFINED;
    return graft_prepare_mapping(c, &mapping);
}

#define CHOICE (GRAFT_ANY_TENSOR | GRAFT_CARRIES)
const graft_op graft_ops_where[] = {
    {"Where", GRAFT_PORTS({"condition", GRAFT_BOOLEAN}, {"a", CHOICE}, {"b", CHOICE}),
     GRAFT_PORTS({"y", GRAFT_ANY_TENSOR}), .infer = infer, .reference = reference,
     .prepare = prepare, .flags = GRAFT_MAP_FLAGS},
    {0}};
