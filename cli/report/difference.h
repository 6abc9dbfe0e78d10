/* How two values differ. */
#ifndef CLI_DIFFERENCE_H
#define CLI_DIFFERENCE_H

#include "support/command.h"

typedef struct cli_tolerance {
    double relative, absolute;
} cli_tolerance;

/* As ONNX's tests compare: types, shapes, integers and strings exactly, and each real number within
 * the tolerance of its own size. NaN equals NaN. A difference is recorded as an error. */
graft_status cli_match(cli *app, const graft_tensor *got, const graft_tensor *want,
                       cli_tolerance t);

typedef struct cli_difference {
    double error; /* the largest; infinite where only one value is finite */
    size_t at;    /* its index */
    double scale; /* the largest finite size among the values wanted */
    double cosine;
} cli_difference;

/* Of two tensors of GRAFT_SCALAR_TYPES with as many elements. */
cli_difference cli_measure(const graft_tensor *got, const graft_tensor *want);

#endif
