#include "cpu/kernels/elementwise/chain.h"
#include "cpu/kernels/elementwise/tiles.h"
#include <string.h>

/* Floats in a tile: a few temporaries and inputs of this size fit in any first-level cache. */
#define TILE 1024
/* A lone instruction, or one merged step, has no temporaries: its tiles only share the work. */
#define LONE_TILE 8192

graft_opcode graft_opcode_named(const char *name) {
#define X(code, name) [GRAFT_DO_##code] = #name,
    static const char *const names[] = {GRAFT_BINARY_OPCODES(X) GRAFT_UNARY_OPCODES(X)};
#undef X
    for (size_t code = 1; code < GRAFT_LEN(names); code++)
        if (!strcmp(name, names[code])) return (graft_opcode)code;
    return GRAFT_DO_NOTHING;
}

static graft_activation activation_of(const graft_instruction *instruction) {
    return (graft_activation){instruction->activation, instruction->parameters[0],
                              instruction->parameters[1]};
}

/* Whether `next` is a later stage of the affine kernel than `first`, and reads its `result` once.
 */
static bool continues(const graft_instruction *first, int result, const graft_instruction *next) {
    if (first->code != GRAFT_DO_MUL && first->code != GRAFT_DO_ADD) return false;
    if (next->code == GRAFT_DO_ACTIVATE)
        return next->activation <= GRAFT_ACT_CLIP && next->operands[0] == result;
    return first->code == GRAFT_DO_MUL && next->code == GRAFT_DO_ADD &&
           (next->operands[0] == result) != (next->operands[1] == result);
}

void graft_chain_plan(graft_instruction *chain, int length, int inputs) {
    int last_read[GRAFT_CHAIN_LENGTH] = {0}, busy_until[GRAFT_CHAIN_LENGTH] = {0};
    for (int i = 0; i < length; i++)
        for (int k = 0; k < 2; k++)
            if (chain[i].operands[k] >= inputs) last_read[chain[i].operands[k] - inputs] = i;
    for (int i = 0; i < length - 1; i++) {
        int slot = 0;
        while (busy_until[slot] > i) slot++;
        busy_until[slot] = last_read[i];
        chain[i].slot = slot;
        chain[i].merges = last_read[i] == i + 1 && continues(&chain[i], inputs + i, &chain[i + 1]);
    }
}

typedef struct {
    const graft_chain_kernels *kernels;
    const graft_activation_kernels *activations;
    const graft_instruction *chain;
    int length, n_inputs;
    const float *const *inputs;
    float *y, *temporaries;
    size_t slots;
} job;

static graft_operand operand(const job *j, const graft_tile *tile, const float *temporaries,
                             const graft_instruction *instruction, int position) {
    int k = instruction->operands[position];
    if (k == GRAFT_CHAIN_CONSTANT) return (graft_operand){&instruction->parameters[position], 0, 0};
    if (k >= j->n_inputs)
        return (graft_operand){temporaries + (size_t)j->chain[k - j->n_inputs].slot * TILE,
                               tile->columns, 1};
    return (graft_operand){j->inputs[k] + tile->offset[k], (size_t)tile->stride[k],
                           (size_t)tile->step[k]};
}

static void activate(const job *j, const graft_instruction *instruction, float *y, graft_operand x,
                     const graft_tile *tile) {
    graft_activation a = activation_of(instruction);
    if (x.step == 0 && tile->columns > 1) {
        j->kernels->compute(GRAFT_DO_COPY, y, &x, &x, tile->rows, tile->columns);
        x = (graft_operand){y, tile->columns, 1};
    }
    j->activations->apply(&a, y, tile->columns, x.data, x.stride, tile->rows, tile->columns);
}

/* Runs the merged instructions from `first` to `last`. A stage that they lack changes nothing. */
static void affine(const job *j, const graft_tile *tile, const float *temporaries, int first,
                   int last, float *y) {
    static const float one = 1, zero = -0.0f;
    graft_operand x[3] = {
        operand(j, tile, temporaries, &j->chain[first], 0), {&one, 0, 0}, {&zero, 0, 0}};
    graft_activation clamp = {0};
    for (int i = first; i <= last; i++) {
        const graft_instruction *stage = &j->chain[i];
        int other = i == first || stage->operands[0] == j->n_inputs + i - 1;
        if (stage->code == GRAFT_DO_ACTIVATE)
            clamp = activation_of(stage);
        else
            x[stage->code == GRAFT_DO_MUL ? 1 : 2] = operand(j, tile, temporaries, stage, other);
    }
    float low, high;
    graft_activation_bounds(&clamp, &low, &high);
    j->kernels->affine(y, x, low, high, tile->rows, tile->columns);
}

static void run_tile(const void *arg, const graft_tile *tile, int worker) {
    const job *j = arg;
    float *temporaries = j->slots ? j->temporaries + (size_t)worker * j->slots * TILE : NULL;
    for (int i = 0; i < j->length; i++) {
        int first = i;
        while (j->chain[i].merges) i++;
        const graft_instruction *instruction = &j->chain[i];
        float *y = i == j->length - 1 ? j->y + tile->first
                                      : temporaries + (size_t)instruction->slot * TILE;
        if (first < i) {
            affine(j, tile, temporaries, first, i, y);
            continue;
        }
        graft_operand a = operand(j, tile, temporaries, instruction, 0), b = a;
        if (graft_opcode_is_binary(instruction->code))
            b = operand(j, tile, temporaries, instruction, 1);
        if (instruction->code == GRAFT_DO_ACTIVATE)
            activate(j, instruction, y, a, tile);
        else
            j->kernels->compute(instruction->code, y, &a, &b, tile->rows, tile->columns);
    }
}

graft_status graft_chain_run(graft_ctx *cx, const graft_instruction *chain, int length,
                             const graft_walk *walk, const float *const *inputs, float *y) {
    job j = {GRAFT_KERNELS(cx, chain),
             GRAFT_KERNELS(cx, activation),
             chain,
             length,
             walk->operands,
             inputs,
             .y = y};
    size_t cost = 0;
    for (int i = 0; i < length; i++) {
        cost += chain[i].code >= GRAFT_DO_EXP || chain[i].code == GRAFT_DO_POW ? 2 : 1;
        if (i < length - 1 && !chain[i].merges)
            j.slots = GRAFT_MAX(j.slots, (size_t)chain[i].slot + 1);
    }
    if (j.slots) {
        j.temporaries =
            graft_scratch(cx, (size_t)graft_workers(cx) * j.slots, TILE * sizeof(float));
        if (!j.temporaries) return graft_ctx_status(cx);
    }
    graft_each_tile(cx, walk, j.slots ? TILE : LONE_TILE, cost, run_tile, &j);
    return GRAFT_OK;
}
