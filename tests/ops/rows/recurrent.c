#include "support/cases.h"

static const graft_case cases[] = {
    {1, "activations=[Relu] output_sequence=1", "f64[3,1,1] 1 -5 3; f64[1,1,1] 2; f64[1,1,1] 1",
     "f64[3,1,1,1] 2 0 6"},
    {14, "activations=[Relu] direction=reverse",
     "f32[3,1,1] 1 2 3; f32[1,1,1] 2; f32[1,1,1] 1; _; i32[1] 2",
     "f32[3,1,1,1] 6 4 0; f32[1,1,1] 6"},
    {14, "", "f32[0,1,1]; f32[1,1,1] 1; f32[1,1,1] 1", "f32[0,1,1,1]; f32[1,1,1] 0"},
    {14, "", "f32[1,1,1] *; f32[1,1,1] *; f32[1,1,1] *; _; i32[1] 2",
     "error: is not between 0 and 1"},
    {14, "direction=bidirectional", "f32[1,1,1] *; f32[1,1,1] *; f32[1,1,1] *",
     "error: W has shape"},
    {14, "activations=[Gelu]", "f32[1,1,1] *; f32[1,1,1] *; f32[1,1,1] *",
     "error: 'Gelu' is unknown"},
};

static const graft_case causal[] = {
    {27, "", "f32[1,1,3] 1 2 3; f32[1,1,2] 10 1", "f32[1,1,3] 1 12 23; f32[1,1,1] 3"},
    {29, "dilation=2 activation=silu", "f16[1,1,1] 1; f16[1,1,2] 1 1; f16[1] -5; f16[1,1,2] 5 6",
     "f16[1,1,1] 0.731; f16[1,1,2] 6 1"},
    {27, "", "f32[1,1,0]; f32[1,1,2] *; _; f32[1,1,1] 4", "f32[1,1,0]; f32[1,1,1] 4"},
    {27, "", "f32[1,2,3] *; f32[1,1,2] *", "error: has shape [1,1,2], not [2,1,2]"},
};

#define TOKENS "f32[1,2,1] 1 2; f32[1,2,1] 1 1; f32[1,2,1] 4 6"
static const graft_case linear[] = {
    {27, "q_num_heads=1 kv_num_heads=1 update_rule=linear", TOKENS,
     "f32[1,2,1] 4 20; f32[1,1,1,1] 10"},
    {29, "q_num_heads=1 kv_num_heads=1",
     TOKENS "; f32[1,1,1,1] 4; f32[1,2,1] -0.693147 0; f32[1,2,1] 0.5 1",
     "f32[1,2,1] 3 12; f32[1,1,1,1] 6; f32[1,2,1,1,1] 3 6"},
    {27, "q_num_heads=1 kv_num_heads=1", TOKENS, "error: takes 'decay' and 'beta'"},
    {27, "q_num_heads=2 kv_num_heads=1 update_rule=linear", TOKENS, "error: does not hold 2 heads"},
};

int main(void) {
    return GRAFT_RUN_CASES("RNN", cases) | GRAFT_RUN_CASES("CausalConvWithState", causal) |
           GRAFT_RUN_CASES("LinearAttention", linear);
}
