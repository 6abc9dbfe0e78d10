/* Where a random operator gets its numbers. */
#ifndef GRAFT_OPS_RANDOM_STREAM_H
#define GRAFT_OPS_RANDOM_STREAM_H

#include "cpu/kernels/philox.h"
#include "ops/ops.h"

/* NaN stands for no seed, because 0 is one. */
#define GRAFT_SEED_FIELD(type) GRAFT_FIELD_OR(type, seed, NAN)

/* The stream for this run of the node. Every bit of the seed counts. */
static inline graft_stream graft_next_stream(graft_call *c, double seed) {
    graft_stream stream = {.run = graft_next_draw(c)};
    memcpy(&stream.key, &seed, sizeof seed);
    if (isnan(seed)) stream.key = graft_default_seed(c);
    return stream;
}

#endif
