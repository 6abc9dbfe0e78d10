/* What built-in operators have beyond graft/plugin.h: symbolic shapes, and a say in memory. */
#ifndef GRAFT_IR_CALL_H
#define GRAFT_IR_CALL_H

#include "ir/graph.h"

enum {
    /* infer also takes negative dimensions (base/shape.h), and symbols in the int and int-list
     * attributes that come from values. Without this, graft learns just the outputs' types and
     * ranks while shapes are open, by trying infer on made-up sizes. */
    GRAFT_OP_SYMBOLIC = 1 << 16,
    /* With GRAFT_OP_SYMBOLIC: infer also takes inputs of unknown rank. */
    GRAFT_OP_ANY_RANK = 1 << 17,
    /* The kernel runs even if all outputs are empty. */
    GRAFT_OP_ALWAYS_RUNS = 1 << 18,
    /* Not folded before the pass fold_constants, so that earlier passes can match it. */
    GRAFT_OP_FOLDS_LATE = 1 << 19,
    GRAFT_OP_ANY_SHAPE = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK
};

/* Traits, which also go in `flags`. Passes rewrite any operator that declares one. */
enum {
    /* An output element depends on that element of each input, and the inputs broadcast. */
    GRAFT_OP_ELEMENTWISE = 1 << 20,
    /* It copies elements of its first input, or of all if that is variadic, whatever their type. */
    GRAFT_OP_MOVES = 1 << 21,
    /* Its output is its input, in the same order, under another shape. */
    GRAFT_OP_RESHAPES = 1 << 22,
    /* If it has one input and one output, of the same shape, it changes nothing. */
    GRAFT_OP_RESIZES = 1 << 23,
    /* It reads or updates a part of a large tensor, which is not worth converting for that. */
    GRAFT_OP_ACCESSES_TABLE = 1 << 24,
    /* The last bit of an input can make a large difference. */
    GRAFT_OP_DISCONTINUOUS = 1 << 25,
    /* The same numbers in a wider type would give another result. */
    GRAFT_OP_TYPE_DEPENDENT = 1 << 26,
    /* It treats each row by itself: along the last axis, or from its attribute `axis` on. The axes
     * before those broadcast among all inputs, so weights must have rank 1. */
    GRAFT_OP_ROWWISE = 1 << 27
};

/* Whether `node`, which may be NULL, has the trait. */
static inline bool graft_node_has_trait(const graft_node *node, unsigned trait) {
    return node && node->op && (node->op->flags & trait);
}

/* Flags for input ports. */
#define GRAFT_SHAPE_ONLY (UINT64_C(1) << 61) /* the kernel reads its shape, not its data */
#define GRAFT_UNALIGNED (UINT64_C(1) << 62)  /* kernels take its data at any alignment */
/* The reference kernel only moves this input's elements (with GRAFT_SHAPE_ONLY: its dimensions)
 * into the output, so symbols are followed through it. */
#define GRAFT_CARRIES (UINT64_C(1) << 63)

static inline bool graft_present(const graft_tensor *tensor) {
    return tensor->dtype != GRAFT_UNDEFINED;
}

/* The name of an input's port, for messages. */
const char *graft_input_name(const graft_call *c, int input);

/* In prepare: the output is the input's bytes from `offset` on. The planner then gives it no
 * memory of its own. If all outputs are aliases the node has no step; if only some, the kernel runs
 * and must leave alone an output that is already in place. */
void graft_alias_output(graft_call *c, int output, int input, size_t offset);

/* In prepare: the kernel only copies this input to the bytes of output 0 from `offset` on. The
 * planner may have its producer write it there. If it does so for all inputs the node has no step;
 * otherwise the kernel must leave alone an input that is already in place. */
void graft_place_input(graft_call *c, int input, size_t offset);

/* In prepare: the kernel is right even if the output starts at the input's address. The planner
 * does that when both have the same size and nothing reads the input later; a caller does it, at
 * any size, by binding the output over the input. */
void graft_allow_in_place(graft_call *c, int output, int input);

/* In infer: the arithmetic operations of one run, for profiles. */
void graft_set_flops(graft_call *c, double flops);

/* In a kernel: how often this node has asked before in this runner, and a seed that differs by
 * node, and by process unless the "seed" option is set. */
uint64_t graft_next_draw(graft_call *c);
uint64_t graft_default_seed(const graft_call *c);

/* In prepare: more zeroed memory that lasts as long as the plan. */
void *graft_plan_memory(graft_call *c, size_t count, size_t size);

#endif
