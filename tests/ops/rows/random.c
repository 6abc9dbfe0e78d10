#include "support/cases.h"

/* clang-format off */
static const graft_case multinomial[] = {
    {7,  "sample_size=3",  "f32[2,3] -inf 1e4 -inf 0 -inf -inf", "i32[2,3] 1 1 1 0 0 0"},
    {22, "dtype=7",        "f16[1,2] 0 inf",        "i64[1,1] 1"},
    {7,  "",               "f32[1,2] 0 inf",        "i32[1,1] 1"},
    {7,  "",               "f32[0,2]",              "i32[0,1]"},
    {7,  "",               "f32[2,2] 0 0 -inf -inf", "error: row 1 has no finite logit"},
    {7,  "",               "f32[2,2] 0 0 0 nan",    "error: row 1 has a logit that is NaN"},
    {7,  "",               "f32[1,0]",              "error: row 0 has no finite logit"},
    {7,  "dtype=1",        "f32[1,1] 0",            "error: not int32 or int64"},
    {7,  "sample_size=-1", "f32[1,1] 0",            "error: sample_size"},
    {7,  "",               "f32[2] 0 0",            "error: [batch,classes]"},
};
static const graft_case dropout[] = {
    {6,  "is_test=1", "f32[2] 1 2",                       "f32[2] 1 2; f32[2] 1 1"},
    {6,  "ratio=0.0", "f32[2] 1 2",                       "f32[2] 1 2; f32[2] 1 1"},
    {10, "ratio=0.9", "f32[2] 1 2",                       "f32[2] 1 2; bool[2] 1 1"},
    {13, "seed=1",    "f32[2] 1 2; f32[] 0.9; bool[] 0",  "f32[2] 1 2; bool[2] 1 1"},
    {13, "",          "f32[2] 1 2; f32[] 1; bool[] 1",    "error: outside [0, 1)"},
};
static const graft_case bernoulli[] = {{15, "dtype=9", "f64[3] 0 1 0", "bool[3] 0 1 0"}};
static const graft_case normal_like[] = {
    {1, "mean=2.0 scale=0.0 dtype=11", "i32[3] *", "f64[3] 2 2 2"},
    {1, "",                            "i32[3] *", "error: cannot draw numbers of type int32"},
};
/* clang-format on */

int main(void) {
    return GRAFT_RUN_CASES("Multinomial", multinomial) | GRAFT_RUN_CASES("Dropout", dropout) |
           GRAFT_RUN_CASES("Bernoulli", bernoulli) |
           GRAFT_RUN_CASES("RandomNormalLike", normal_like);
}
