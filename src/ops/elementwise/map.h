/* What element-wise operators share: broadcasting, widening, and the choice of a fast kernel. */
#ifndef GRAFT_OPS_ELEMENTWISE_MAP_H
#define GRAFT_OPS_ELEMENTWISE_MAP_H

#include "cpu/kernels/elementwise/chain.h"
#include "cpu/kernels/elementwise/span.h"
#include "ops/ops.h"

#define GRAFT_MAP_FLAGS (GRAFT_OP_ANY_SHAPE | GRAFT_OP_ELEMENTWISE)
#define GRAFT_BOOLEAN GRAFT_TYPE(GRAFT_BOOL)

/* Declares an output with the shape that all the inputs broadcast to. */
graft_status graft_declare_broadcast(graft_call *c, graft_dtype dtype);

/* The type that holds all of `dtype` exactly: double, int64 or uint64. */
graft_dtype graft_wide_type(graft_dtype dtype);

/* Runs `fn`, with the call as its `arg`, over the first `operands` inputs and the output. It sees
 * them as `from` and `to`, where those are not GRAFT_UNDEFINED, and else as they are. */
graft_status graft_map(graft_call *c, graft_span_fn *fn, int operands, graft_dtype from,
                       graft_dtype to);

/* Defines a graft_span_fn from an expression in `x`, or in `a` and `b`. */
#define GRAFT_MAP_UNARY(name, To, From, expression) \
    static void name(const graft_span *s) {         \
        for (size_t i = 0; i < s->n; i++) {         \
            From x = ((const From *)s->x[0])[i];    \
            ((To *)s->y)[i] = (To)(expression);     \
        }                                           \
    }
#define GRAFT_MAP_BINARY(name, To, From, expression)          \
    static void name(const graft_span *s) {                   \
        for (size_t i = 0; i < s->n; i++) {                   \
            From a = ((const From *)s->x[0])[i * s->step[0]], \
                 b = ((const From *)s->x[1])[i * s->step[1]]; \
            ((To *)s->y)[i] = (To)(expression);               \
        }                                                     \
    }

/* These are for prepare, and let the output overwrite an input where it can. */

/* Uses the operator's kernel in cpu/kernels/elementwise/span.h, if it has one for `dtype`, over all
 * the inputs. It may take two parameters. */
graft_status graft_prepare_span(graft_call *c, const char *op, graft_dtype dtype, double p,
                                double q);
graft_status graft_prepare_mapping(graft_call *c, const graft_mapping *mapping);
/* Uses a chain, over the first `operands` inputs. All must be float32. */
graft_status graft_prepare_chain(graft_call *c, const char *name, const graft_instruction *chain,
                                 int length, int operands);

/* In a kernel: runs a chain that was not prepared. */
graft_status graft_run_chain(graft_call *c, const graft_instruction *chain, int length,
                             int operands);

#endif
