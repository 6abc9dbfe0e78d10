/* Macros that define a graft_span_fn from an expression in the elements `a` and `b`. A parametric
 * one has a single operand, and sees the parameters as `p` and `q`. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_VEC_SPAN_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_VEC_SPAN_H

#include "cpu/kernels/batch.h"
#include "cpu/kernels/elementwise/span.h"

#define UNARY(name, To, From, expression)   \
    static void name(const graft_span *s) { \
        const From *x = s->x[0];            \
        To *y = s->y;                       \
        size_t n = s->n;                    \
        EACH_BATCHED(n, BATCH, i, {         \
            From a = x[i];                  \
            y[i] = (To)(expression);        \
        });                                 \
    }

#define PARAMETRIC(name, To, From, member, expression)                       \
    static void name(const graft_span *s) {                                  \
        const graft_number *parameters = s->arg;                             \
        const From *x = s->x[0];                                             \
        From p = (From)parameters[0].member, q = (From)parameters[1].member; \
        To *y = s->y;                                                        \
        size_t n = s->n;                                                     \
        EACH_BATCHED(n, BATCH, i, {                                          \
            From a = x[i];                                                   \
            y[i] = (To)(expression);                                         \
        });                                                                  \
    }

/* A pointer to the next batch of operand k. One that stands still points at copies. */
#define OPERAND(type, name, k)                     \
    const type *name = s->x[k];                    \
    type name##_fixed[BATCH];                      \
    size_t name##_step = s->step[k] * BATCH;       \
    if (!name##_step) {                            \
        type value = *name;                        \
        EACH_OF(BATCH, i) name##_fixed[i] = value; \
        name = name##_fixed;                       \
    }

#define BATCHES(To, statement, ...)                                                      \
    To *y = s->y;                                                                        \
    size_t n = s->n;                                                                     \
    for (; n >= BATCH; n -= BATCH, y += BATCH, __VA_ARGS__) EACH_OF(BATCH, i) statement; \
    for (size_t i = 0; i < n; i++) statement

#define BINARY(name, To, From, expression)                                         \
    VEC_INLINE To name##_of(From a, From b) { return (To)(expression); }           \
    static void name(const graft_span *s) {                                        \
        OPERAND(From, as, 0)                                                       \
        OPERAND(From, bs, 1)                                                       \
        BATCHES(To, y[i] = name##_of(as[i], bs[i]), as += as_step, bs += bs_step); \
    }

#endif
