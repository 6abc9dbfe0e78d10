/* Loops over any element type, for the compiler to vectorise. It does so at -O2 if the length is
 * fixed and no iteration depends on another. */
#ifndef GRAFT_CPU_KERNELS_BATCH_H
#define GRAFT_CPU_KERNELS_BATCH_H

#include "cpu/vec/vec.h"

#define BATCH ((size_t)4 * LANES) /* so that bytes fill a vector */

#if defined(__clang__)
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define EACH_OF(count, i) INDEPENDENT for (size_t i = 0; i < (count); i++)

/* Runs the statement for each i below n: whole batches, and then single elements. */
#define EACH_BATCHED(n, batch, i, ...)                                           \
    do {                                                                         \
        size_t done_ = 0;                                                        \
        for (; done_ + (batch) <= (n); done_ += (batch)) EACH_OF(batch, lane_) { \
                size_t i = done_ + lane_;                                        \
                __VA_ARGS__;                                                     \
            }                                                                    \
        for (size_t i = done_; i < (n); i++) __VA_ARGS__;                        \
    } while (0)

#endif
