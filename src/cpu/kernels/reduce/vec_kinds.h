/* SPECIALISE compiles a statement once for each graft_fold_kind, which it knows as `fixed`. */
#ifndef GRAFT_CPU_KERNELS_REDUCE_VEC_KINDS_H
#define GRAFT_CPU_KERNELS_REDUCE_VEC_KINDS_H

#include "cpu/kernels/reduce/reduce.h"

#define KIND(name, ...)                     \
    case name: {                            \
        const graft_fold_kind fixed = name; \
        __VA_ARGS__;                        \
        break;                              \
    }
#define SPECIALISE(kind, ...)                    \
    switch (kind) {                              \
        KIND(GRAFT_FOLD_SUM, __VA_ARGS__)        \
        KIND(GRAFT_FOLD_SQUARES, __VA_ARGS__)    \
        KIND(GRAFT_FOLD_MAGNITUDES, __VA_ARGS__) \
        KIND(GRAFT_FOLD_MAX, __VA_ARGS__)        \
        KIND(GRAFT_FOLD_MIN, __VA_ARGS__)        \
        KIND(GRAFT_FOLD_PRODUCT, __VA_ARGS__)    \
    }

#endif
