/* Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011): random
 * bits as a function of a key and a counter, so they do not depend on who asks in what order. */
#ifndef GRAFT_CPU_KERNELS_PHILOX_H
#define GRAFT_CPU_KERNELS_PHILOX_H

#include <stdint.h>

#define GRAFT_PHILOX_ROUNDS 10
#define GRAFT_PHILOX_FACTOR_0 UINT64_C(0xd2511f53)
#define GRAFT_PHILOX_FACTOR_1 UINT64_C(0xcd9e8d57)
#define GRAFT_PHILOX_STEP_0 0x9e3779b9U
#define GRAFT_PHILOX_STEP_1 0xbb67ae85U

typedef struct graft_stream {
    uint64_t key, run; /* `run` is the upper half of the counter */
} graft_stream;

typedef struct graft_random_bits {
    uint64_t low, high;
} graft_random_bits;

static inline graft_random_bits graft_philox(graft_stream stream, uint64_t index) {
    uint32_t c0 = (uint32_t)index, c1 = (uint32_t)(index >> 32);
    uint32_t c2 = (uint32_t)stream.run, c3 = (uint32_t)(stream.run >> 32);
    uint32_t k0 = (uint32_t)stream.key, k1 = (uint32_t)(stream.key >> 32);
    for (int round = 0; round < GRAFT_PHILOX_ROUNDS; round++) {
        uint64_t first = GRAFT_PHILOX_FACTOR_0 * c0, second = GRAFT_PHILOX_FACTOR_1 * c2;
        c0 = (uint32_t)(second >> 32) ^ c1 ^ k0;
        c1 = (uint32_t)second;
        c2 = (uint32_t)(first >> 32) ^ c3 ^ k1;
        c3 = (uint32_t)first;
        k0 += GRAFT_PHILOX_STEP_0;
        k1 += GRAFT_PHILOX_STEP_1;
    }
    return (graft_random_bits){(uint64_t)c1 << 32 | c0, (uint64_t)c3 << 32 | c2};
}

/* Uniform on [0, 1). */
static inline double graft_unit(uint64_t bits) { return (double)(int64_t)(bits >> 11) * 0x1p-53; }

#endif
