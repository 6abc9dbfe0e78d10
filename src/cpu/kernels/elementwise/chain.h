/* Element-wise arithmetic on float32. A chain of instructions runs tile by tile, so that values
 * between them never leave the first level of cache. A lone operator is a chain of one. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_CHAIN_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_CHAIN_H

#include "base/walk.h"
#include "cpu/kernels/elementwise/activation.h"

/* Each with the name of its IR operator. */
/* clang-format off */
#define GRAFT_BINARY_OPCODES(X) \
    X(ADD, Add) X(SUB, Sub) X(MUL, Mul) X(DIV, Div) X(MAX, Max) X(MIN, Min) X(PRELU, PRelu) X(POW, Pow)
#define GRAFT_UNARY_OPCODES(X) \
    X(COPY, Identity) X(NEG, Neg) X(ABS, Abs) X(SQRT, Sqrt) X(RECIPROCAL, Reciprocal) X(EXP, Exp) \
    X(LOG, Log) X(ERF, Erf) X(SIN, Sin) X(COS, Cos) X(FLOOR, Floor) X(CEIL, Ceil) X(ROUND, Round)

typedef enum graft_opcode {
    GRAFT_DO_NOTHING,
#define X(code, name) GRAFT_DO_##code,
    GRAFT_BINARY_OPCODES(X) GRAFT_UNARY_OPCODES(X)
#undef X
    GRAFT_DO_ACTIVATE
} graft_opcode;
/* clang-format on */

static inline bool graft_opcode_is_binary(graft_opcode code) { return code < GRAFT_DO_COPY; }

/* GRAFT_DO_NOTHING if there is none. */
graft_opcode graft_opcode_named(const char *name);

#define GRAFT_CHAIN_INPUTS GRAFT_WALK_OPERANDS
#define GRAFT_CHAIN_LENGTH 32
#define GRAFT_CHAIN_CONSTANT (-1)

typedef struct graft_instruction {
    graft_opcode code;
    /* The chain's inputs are numbered first, and then the results of its instructions. Operand i
     * may also be GRAFT_CHAIN_CONSTANT, for parameters[i]. */
    int operands[2];
    float parameters[2]; /* an activation's alpha and beta */
    graft_activation_kind activation;
    int slot;    /* the temporary tile that takes its result */
    bool merges; /* with the next, as part of one multiplication, addition and clamp */
} graft_instruction;

static inline graft_instruction graft_instruction_activate(const graft_activation *a) {
    return (graft_instruction){GRAFT_DO_ACTIVATE, .parameters = {a->alpha, a->beta},
                               .activation = a->kind};
}

/* Sets `slot` and `merges`. A chain of one needs neither. */
void graft_chain_plan(graft_instruction *chain, int length, int inputs);

/* `walk` has an operand for each input. The last result goes to `y`, which may be an input. */
graft_status graft_chain_run(graft_ctx *cx, const graft_instruction *chain, int length,
                             const graft_walk *walk, const float *const *inputs, float *y);

/* The element for a row and column is data[row * stride + column * step]; the step is 0 or 1. */
typedef struct graft_operand {
    const float *data;
    size_t stride, step;
} graft_operand;

typedef struct graft_chain_kernels {
    /* Every opcode but GRAFT_DO_ACTIVATE. `y` is dense. A unary one takes its operand twice. */
    void (*compute)(graft_opcode code, float *y, const graft_operand *a, const graft_operand *b,
                    size_t rows, size_t columns);
    /* x[0] * x[1] + x[2], held between two bounds. It rounds as those three steps would. */
    void (*affine)(float *y, const graft_operand x[3], float low, float high, size_t rows,
                   size_t columns);
} graft_chain_kernels;
GRAFT_DECLARE_KERNELS(chain);

#endif
