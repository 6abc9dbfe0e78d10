/* Making, reading and editing sequences and optionals. Containers share their elements. */
#include "ops/control/control.h"

static int64_t length_of(const graft_tensor *container) {
    return container->shape.rank == 1 ? container->shape.dims[0] : GRAFT_UNKNOWN;
}

static graft_status declare_sequence(graft_call *c, int64_t length) {
    return graft_declare_output(c, 0, GRAFT_SEQUENCE, GRAFT_SHAPE(length));
}

static graft_status infer_unknown(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_UNDEFINED, GRAFT_UNKNOWN_SHAPE);
}

static graft_status infer_construct(graft_call *c) {
    for (int i = 0; i < c->n_in; i++)
        GRAFT_REQUIRE(c->cx, graft_present(&c->in[i]), "input %d is missing", i);
    return declare_sequence(c, c->n_in);
}

static graft_status box_inputs(graft_call *c) {
    for (int64_t i = 0; i < length_of(&c->out[0]); i++)
        graft_items(&c->out[0])[i] = graft_tensor_box(c->cx, &c->in[i]);
    return graft_ctx_status(c->cx);
}

/* A position from -length to `last`; without one it is `last`. */
static size_t position(graft_call *c, int input, int64_t last) {
    int64_t length = length_of(&c->in[0]), at = last;
    if (graft_present(&c->in[input]))
        at = graft_sole_int(c->cx, &c->in[input], GRAFT_INDEX, "the position");
    if (at >= -length && at <= last) return (size_t)(at < 0 ? at + length : at);
    graft_fail(c->cx, GRAFT_INVALID, "position %lld is out of range for a sequence of length %lld",
               (long long)at, (long long)length);
    return 0;
}

static graft_status at(graft_call *c) {
    size_t index = position(c, 1, length_of(&c->in[0]) - 1);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_give_output(c, 0, graft_items(&c->in[0])[index]);
}

static graft_status infer_edit(graft_call *c) { return declare_sequence(c, GRAFT_UNKNOWN); }

static graft_status insert(graft_call *c) {
    const graft_tensor **from = graft_items(&c->in[0]);
    int64_t length = length_of(&c->in[0]);
    size_t index = position(c, 2, length);
    GRAFT_REQUIRE(c->cx, length == 0 || from[0]->dtype == c->in[1].dtype,
                  "a sequence of %s cannot take a tensor of %s", graft_dtype_name(from[0]->dtype),
                  graft_dtype_name(c->in[1].dtype));
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_SEQUENCE, GRAFT_SHAPE(length + 1)));
    const graft_tensor **to = graft_items(&c->out[0]);
    for (size_t i = 0; i < (size_t)length; i++) to[i + (i >= index)] = from[i];
    to[index] = graft_tensor_box(c->cx, &c->in[1]);
    return graft_ctx_status(c->cx);
}

static graft_status erase(graft_call *c) {
    int64_t left = length_of(&c->in[0]) - 1;
    size_t index = position(c, 1, left);
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_SEQUENCE, GRAFT_SHAPE(left)));
    for (size_t i = 0; i < (size_t)left; i++)
        graft_items(&c->out[0])[i] = graft_items(&c->in[0])[i + (i >= index)];
    return GRAFT_OK;
}

static graft_status infer_length(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_I64, GRAFT_SCALAR_SHAPE);
}

static graft_status length(graft_call *c) {
    graft_store_int(&c->out[0], 0, length_of(&c->in[0]));
    return GRAFT_OK;
}

static graft_status infer_optional(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_OPTIONAL, GRAFT_SHAPE(graft_present(&c->in[0])));
}

/* A value that is not an optional counts as one that holds it. NULL if there is none. */
static const graft_tensor *element_of(const graft_tensor *x) {
    if (x->dtype != GRAFT_OPTIONAL) return graft_present(x) ? x : NULL;
    return length_of(x) ? graft_items(x)[0] : NULL;
}

static graft_status infer_has(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_BOOL, GRAFT_SCALAR_SHAPE);
}

static graft_status has(graft_call *c) {
    graft_store_int(&c->out[0], 0, element_of(&c->in[0]) != NULL);
    return GRAFT_OK;
}

static graft_status infer_get(graft_call *c) {
    return c->in[0].dtype == GRAFT_OPTIONAL ? infer_unknown(c) : graft_infer_same(c);
}

static graft_status get(graft_call *c) {
    const graft_tensor *element = element_of(&c->in[0]);
    GRAFT_REQUIRE(c->cx, element, "the optional is empty");
    return graft_give_output(c, 0, element);
}

#define SEQUENCE \
    { "input_sequence", GRAFT_TYPE(GRAFT_SEQUENCE) }
#define POSITION \
    { "position", GRAFT_INDEX | GRAFT_MAY_OMIT }
#define GIVES(mask) GRAFT_PORTS({"output", mask})
#define STEPS(infer_step, kernel) \
    .infer = (infer_step), .reference = (kernel), .flags = GRAFT_CONTROL_FLAGS

const graft_op graft_ops_container[] = {
    {"SequenceConstruct",
     GRAFT_PORTS({"inputs", GRAFT_ANY_TENSOR | GRAFT_SAME_TYPE | GRAFT_VARIADIC | GRAFT_MAY_OMIT}),
     GIVES(GRAFT_TYPE(GRAFT_SEQUENCE)), STEPS(infer_construct, box_inputs)},
    {"SequenceAt", GRAFT_PORTS(SEQUENCE, {"position", GRAFT_INDEX}), GIVES(GRAFT_ANY),
     STEPS(infer_unknown, at)},
    {"SequenceInsert", GRAFT_PORTS(SEQUENCE, {"tensor", GRAFT_ANY_TENSOR}, POSITION),
     GIVES(GRAFT_TYPE(GRAFT_SEQUENCE)), STEPS(infer_edit, insert)},
    {"SequenceErase", GRAFT_PORTS(SEQUENCE, POSITION), GIVES(GRAFT_TYPE(GRAFT_SEQUENCE)),
     STEPS(infer_edit, erase)},
    {"SequenceLength", GRAFT_PORTS(SEQUENCE), GIVES(GRAFT_TYPE(GRAFT_I64)),
     STEPS(infer_length, length)},
    {"Optional", GRAFT_PORTS({"input", (GRAFT_ANY & ~GRAFT_TYPE(GRAFT_OPTIONAL)) | GRAFT_MAY_OMIT}),
     GIVES(GRAFT_TYPE(GRAFT_OPTIONAL)), STEPS(infer_optional, box_inputs)},
    {"OptionalHasElement", GRAFT_PORTS({"input", GRAFT_ANY | GRAFT_MAY_OMIT}),
     GIVES(GRAFT_TYPE(GRAFT_BOOL)), STEPS(infer_has, has)},
    {"OptionalGetElement", GRAFT_PORTS({"input", GRAFT_ANY}), GIVES(GRAFT_ANY),
     STEPS(infer_get, get)},
    {0}};
