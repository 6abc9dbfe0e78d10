/* A test of an operator is a row: its opset, attributes, inputs and expected outputs.
 *
 *     {13, "axes=[1] keepdims=0", "f32[2,2] 1 2 3 4", "f32[2] 5 25"}
 *
 * Values, separated by ';':
 *     f32[2] 1.5 nan      f16 bf16 f32 f64 i2..i64 u2..u64 bool c64 c128 str, or graft's own names
 *     str[2] word "a b"   a complex element is two numbers
 *     f32[2,3] *          any contents: zeros as an input, unchecked as an output
 *     seq(f32[] 1, f32[1] 2)   opt()   map(i64[1] 7, f32[1] 0.5)
 *     _                   an omitted input or output
 * Attributes, separated by spaces:
 *     a=1  a=1.5  a=word  a="some text"  a=[1,2]  a=[1.0,2]  a=[x,"y z"]  a={f32[1] 3}
 * An expected "error: text" is a failure whose message holds that text; "error(3): text" gives the
 * node three outputs.
 *
 * Each row becomes a one-node model. It runs at -O0 and then, on every instruction set present,
 * both with open dimensions and with all inputs but the first as initializers. Floats match within
 * 1e-4 of their size plus 1e-5, or two steps of a 16-bit type; all else must be exact. */
#ifndef GRAFT_TESTS_CASES_H
#define GRAFT_TESTS_CASES_H

#include <graft/plugin.h>

typedef struct graft_case {
    int opset;
    const char *attrs, *inputs, *expected;
} graft_case;

/* `op` is "OpType" or "domain::OpType". Gives 0 if all rows pass, so results can be joined by |. */
__attribute__((visibility("default"))) int graft_run_cases(const char *op, const graft_case *cases,
                                                           size_t count);
#define GRAFT_RUN_CASES(op, cases) graft_run_cases(op, cases, GRAFT_LEN(cases))

#endif
