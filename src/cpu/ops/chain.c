/* Chain: float32 element-wise operators fused into one pass over memory. Step i is the operator or
 * activation named steps[i], and has two `operands` and two `parameters`, as graft_instruction
 * describes them. */
#include "ops/activation.h"
#include "ops/elementwise/map.h"

typedef struct {
    graft_strings steps;
    graft_ints operands;
    graft_floats parameters;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, steps), GRAFT_FIELD(attrs, operands), GRAFT_FIELD(attrs, parameters), {0}};

static graft_status decode_step(const graft_call *c, size_t index, graft_instruction *instruction) {
    const attrs *a = c->attrs;
    graft_string step = a->steps.data[index];
    char name[16] = "";
    GRAFT_REQUIRE(c->cx, step.len > 0 && step.len < sizeof name, "step %zu is unknown", index);
    memcpy(name, step.data, step.len);
    *instruction = (graft_instruction){.code = graft_opcode_named(name)};
    if (!instruction->code) {
        instruction->code = GRAFT_DO_ACTIVATE;
        instruction->activation = graft_activation_named(c->cx, name, 0, 0).kind;
    }
    for (size_t k = 0; k < 2; k++) {
        int64_t operand = a->operands.data[2 * index + k];
        GRAFT_REQUIRE(c->cx, operand >= GRAFT_CHAIN_CONSTANT && operand < c->n_in + (int64_t)index,
                      "step %zu has an operand out of range", index);
        instruction->operands[k] = (int)operand;
        instruction->parameters[k] = a->parameters.data[2 * index + k];
    }
    return graft_ctx_status(c->cx);
}

static graft_status decode(const graft_call *c, graft_instruction chain[GRAFT_CHAIN_LENGTH],
                           int *length) {
    const attrs *a = c->attrs;
    size_t n = a->steps.len;
    GRAFT_REQUIRE(c->cx, c->n_in >= 1 && c->n_in <= GRAFT_CHAIN_INPUTS, "%d inputs are not allowed",
                  c->n_in);
    GRAFT_REQUIRE(c->cx, n >= 1 && n <= GRAFT_CHAIN_LENGTH, "%zu steps are not allowed", n);
    GRAFT_REQUIRE(c->cx, a->operands.len == 2 * n && a->parameters.len == 2 * n,
                  "each step needs two operands and two parameters");
    for (size_t i = 0; i < n; i++) GRAFT_TRY(decode_step(c, i, &chain[i]));
    *length = (int)n;
    graft_chain_plan(chain, *length, c->n_in);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    graft_instruction chain[GRAFT_CHAIN_LENGTH];
    int length;
    GRAFT_TRY(decode(c, chain, &length));
    return graft_declare_broadcast(c, GRAFT_F32);
}

static graft_status reference(graft_call *c) {
    graft_instruction chain[GRAFT_CHAIN_LENGTH];
    int length;
    GRAFT_TRY(decode(c, chain, &length));
    return graft_run_chain(c, chain, length, c->n_in);
}

static graft_status prepare(graft_call *c) {
    graft_instruction chain[GRAFT_CHAIN_LENGTH];
    int length;
    GRAFT_TRY(decode(c, chain, &length));
    return graft_prepare_chain(c, "chain_f32", chain, length, c->n_in);
}

const graft_op graft_ops_chain[] = {{"Chain",
                                     GRAFT_PORTS({"x", GRAFT_TYPE(GRAFT_F32) | GRAFT_VARIADIC}),
                                     GRAFT_PORTS({"y", GRAFT_TYPE(GRAFT_F32)}), fields, infer,
                                     reference, prepare, .flags = GRAFT_OP_ANY_SHAPE},
                                    {0}};
