#include "support/cases.h"

static const graft_case layer[] = {
    {17, "epsilon=0.0", "f32[1,2] 1 5; f32[2] 2 3; f32[2] 1 1",
     "f32[1,2] -1 4; f32[1,1] 3; f32[1,1] 0.5"},
    {11, "epsilon=0.0 axis=0", "f32[2,1] 1 5; f32[] 2", "f32[2,1] -2 2"},
    {17, "epsilon=0.0", "f32[2,2] 1 5 2 0; f32[2,1] 2 3", "f32[2,2] -2 2 3 -3"},
    {17, "epsilon=0.0", "f32[2] 100000 100002; f32[2] 1 1", "f32[2] -1 1"},
    {17, "", "f16[2] -60000 60000; f16[2] 1 1", "f16[2] -1 1; f32[1] 0"},
    {17, "", "f32[2,2] *; f32[3] *", "error: 'Scale' has shape [3]"},
};

static const graft_case rms[] = {
    {23, "epsilon=0.0", "f32[2] 3 4; f32[2] 1 2", "f32[2] 0.848528 2.262742"},
    {23, "epsilon=0.0", "f16[2] 2 2; f32[2] 1 2", "f32[2] 1 2"},
};

static const graft_case simplified[] = {
    {14, "epsilon=0.0", "f32[2] 3 4; f32[2] 1 2", "f32[2] 0.848528 2.262742; f32[1] 0.282843"},
};

static const graft_case lp[] = {
    {1, "", "f32[2,2] 3 4 0 0", "f32[2,2] 0.6 0.8 0 0"},
    {22, "p=1 axis=0", "f64[2,1] -1 3", "f64[2,1] -0.25 0.75"},
    {22, "p=3", "f32[1] 1", "error: 'p' must be 1 or 2"},
};

static const graft_case mean_variance[] = {
    {9, "", "f32[2,2,1,1] 1 10 3 30", "f32[2,2,1,1] -1 -1 1 1"},
    {13, "axes=[1]", "f32[2,2] 1 3 7 7", "f32[2,2] -1 1 0 0"},
};

int main(void) {
    return GRAFT_RUN_CASES("LayerNormalization", layer) | GRAFT_RUN_CASES("RMSNormalization", rms) |
           GRAFT_RUN_CASES("SimplifiedLayerNormalization", simplified) |
           GRAFT_RUN_CASES("LpNormalization", lp) |
           GRAFT_RUN_CASES("MeanVarianceNormalization", mean_variance);
}
