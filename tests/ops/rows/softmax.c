#include "support/cases.h"

static const graft_case softmax[] = {
    {13, "", "f32[2,2] 0 0 1000 1001", "f32[2,2] 0.5 0.5 0.268941 0.731059"},
    {13, "axis=1", "f32[1,2,2] 0 0 0 0", "f32[1,2,2] 0.5 0.5 0.5 0.5"},
    {11, "", "f32[1,2,2] 0 0 0 0", "f32[1,2,2] 0.25 0.25 0.25 0.25"},
    {13, "", "f32[3,2] -inf 0 -inf -inf nan 0", "f32[3,2] 0 1 nan nan nan nan"},
    {13, "axis=0", "f32[2,3] -inf -inf nan 0 -inf 0", "f32[2,3] 0 nan nan 1 nan nan"},
    {13, "", "f32[2] -3.4028235e38 -3.4028235e38", "f32[2] 0.5 0.5"},
    {13, "", "bf16[2] 1 1", "bf16[2] 0.5 0.5"},
    {13, "", "f32[2,0]", "f32[2,0]"},
    {13, "axis=2", "f32[2,2] *", "error: axis 2 is out of range"},
};

static const graft_case log_softmax[] = {
    {13, "", "f32[3] 0 -200 -inf", "f32[3] 0 -200 -inf"},
    {13, "axis=0", "f32[2,2] 0 0 -200 0", "f32[2,2] 0 -0.693147 -200 -0.693147"},
    {1, "axis=0", "f64[2,1] 5 5", "f64[2,1] -0.693147 -0.693147"},
};

int main(void) {
    return GRAFT_RUN_CASES("Softmax", softmax) | GRAFT_RUN_CASES("LogSoftmax", log_softmax);
}
