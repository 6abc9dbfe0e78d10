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

int main(void) { return GRAFT_RUN_CASES("RNN", cases); }
