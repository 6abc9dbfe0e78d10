/* Finding the constant scale and shift by channel that follow a value. */
#ifndef GRAFT_PASSES_MATCH_CHANNEL_AFFINE_H
#define GRAFT_PASSES_MATCH_CHANNEL_AFFINE_H

#include "passes/match/match.h"

/* `result` is value * scale + shift. The arrays are in scratch memory. */
typedef struct graft_affine {
    graft_value result;
    float *scale, *shift;
} graft_affine;

/* Follows the Mul, Div, Add and Sub nodes after a float32 `value` while each is the only reader,
 * its other operand is a constant that varies along `axis` alone, and merging it changes no more
 * than the last bits. The size of that axis must be known. With no such node the result is the
 * value, with ones and zeros. */
graft_status graft_follow_affine(graft_value value, int axis, graft_affine *affine);

#endif
