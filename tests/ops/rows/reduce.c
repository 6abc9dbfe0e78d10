#include "support/cases.h"

/* clang-format off */
static const graft_case sum_square[] = {
    {13, "axes=[1]",               "f32[2,2] 1 2 3 4",            "f32[2,1] 5 25"},
    {13, "keepdims=0",             "i32[2,2] 1 2 3 4",            "i32[] 30"},
    {18, "",                       "f32[2,2] 1 2 3 4; i64[1] -2", "f32[1,2] 10 20"},
    {18, "noop_with_empty_axes=1", "f64[2] 3 4",                  "f64[2] 9 16"},
    {18, "noop_with_empty_axes=1", "f32[2] 3 4; i64[0]",          "f32[2] 9 16"},
    {18, "keepdims=0",             "f32[2,0]; i64[1] 1",          "f32[2] 0 0"},
    {18, "",                       "f32[] 3",                     "f32[] 9"},
    {13, "axes=[2]",               "f32[2,2] 1 2 3 4",            "error: axis 2 is out of range"},
};
static const graft_case greatest[] = {
    {13, "axes=[1]",   "f32[2,2] 1 nan -inf -inf",      "f32[2,1] nan -inf"},
    {13, "axes=[0]",   "f32[2,2] nan 1 2 3",            "f32[1,2] nan 3"},
    {20, "keepdims=0", "f32[0]",                        "f32[] -inf"},
    {20, "keepdims=0", "i32[0]",                        "i32[] -2147483648"},
    {20, "keepdims=0", "bool[0]",                       "bool[] 0"},
    {20, "keepdims=0", "u64[2] 1 18446744073709551615", "u64[] 18446744073709551615"},
};
static const graft_case least[] = {
    {20, "keepdims=0", "i64[0]", "i64[] 9223372036854775807"},
    {20, "keepdims=0", "u8[0]",  "u8[] 255"},
};
static const graft_case mean[] = {
    {13, "keepdims=0", "i32[2] -3 -4",     "i32[] -3"},
    {13, "keepdims=0", "i32[0]",           "i32[] 0"},
    {13, "keepdims=0", "f16[2] 60000 60000", "f16[] 60000"},
};
static const graft_case log_sum_exp[] = {
    {13, "axes=[1] keepdims=0", "f32[4,2] 1000 1000 -inf -inf inf 0 nan 0", "f32[4] 1000.6931 -inf inf nan"},
};
static const graft_case arg_max[] = {
    {13, "axis=1",                     "f32[2,3] 1 3 3 nan inf nan", "i64[2,1] 1 0"},
    {13, "axis=1 select_last_index=1", "f32[2,3] 1 3 3 nan inf nan", "i64[2,1] 2 2"},
    {13, "keepdims=0",                 "f32[2,3] -0.0 1 -2 0 nan -1", "i64[3] 0 1 1"},
    {13, "keepdims=0",                 "i64[2] 9007199254740992 9007199254740993", "i64[] 1"},
    {13, "",                           "f32[0,2]",                   "error: axis 0 is empty"},
};
static const graft_case cum_sum[] = {
    {14, "exclusive=1 reverse=1", "i64[2,2] 1 2 3 4; i32[] -1", "i64[2,2] 2 0 4 0"},
    {14, "",                      "f32[2,2] 1 2 3 4; i64[1] 0", "f32[2,2] 1 2 4 6"},
    {14, "",                      "f32[2] 1 2; i64[] 1",        "error: axis 1 is out of range"},
};
static const graft_case log_cum_sum_exp[] = {{29, "", "f32[4] -inf 0 0 inf", "f32[4] -inf 0 0.693147 inf"}};
static const graft_case non_zero[] = {
    {13, "", "bool[2,2] 1 0 1 1",   "i64[2,3] 0 1 1 0 0 1"},
    {13, "", "f32[3] -0.0 nan 0",   "i64[1,1] 1"},
    {13, "", "f32[] 5",             "i64[0,1]"},
    {13, "", "f32[] 0",             "i64[0,0]"},
    {13, "", "i32[2,0]",            "i64[2,0]"},
    {9,  "", "str[2] \"\" a",       "i64[1,1] 1"},
    {9,  "", "c128[2] 0 1 0 0",     "i64[1,1] 0"},
};
/* clang-format on */

int main(void) {
    return GRAFT_RUN_CASES("ReduceSumSquare", sum_square) | GRAFT_RUN_CASES("ReduceMax", greatest) |
           GRAFT_RUN_CASES("ReduceMin", least) | GRAFT_RUN_CASES("ReduceMean", mean) |
           GRAFT_RUN_CASES("ReduceLogSumExp", log_sum_exp) | GRAFT_RUN_CASES("ArgMax", arg_max) |
           GRAFT_RUN_CASES("CumSum", cum_sum) | GRAFT_RUN_CASES("LogCumSumExp", log_cum_sum_exp) |
           GRAFT_RUN_CASES("NonZero", non_zero);
}
