#include "support/cases.h"

#define ONE_CHANNEL "f32[1] 2; f32[1] 1; f32[1] 1; f32[1] 4"

static const graft_case batch[] = {
    {1, "epsilon=0.0 consumed_inputs=[0,0,0,1,1]", "f32[1,1,2] 3 5; " ONE_CHANNEL,
     "f32[1,1,2] 3 5"},
    {9, "epsilon=12.0", "f32[2] 3 5; " ONE_CHANNEL, "f32[2] 2 3"},
    {7, "epsilon=0.0 spatial=0",
     "f32[1,1,2] 3 5; f32[1,2] 1 2; f32[1,2] 0 1; f32[1,2] 1 1; f32[1,2] 1 4", "f32[1,1,2] 2 5"},
    {9, "epsilon=0.0 momentum=0.5", "f32[2,1] 3 5; " ONE_CHANNEL,
     "f32[2,1] -1 3; f32[1] 2.5; f32[1] 2.5; f32[1] 4; f32[1] 1"},
    {14, "epsilon=0.0 momentum=0.5 training_mode=1", "f32[2,1] 3 5; " ONE_CHANNEL,
     "f32[2,1] -1 3; f32[1] 2.5; f32[1] 2.5"},
    {15, "epsilon=12.0", "f16[1,1] 5; " ONE_CHANNEL, "f16[1,1] 3"},
    {15, "", "f32[1,2] 3 5; " ONE_CHANNEL, "error: the input has 2 channels"},
};

static const graft_case instance[] = {
    {1, "epsilon=0.0", "f32[1,2,2] 1 3 10 30; f32[2] 1 2; f32[2] 0 5", "f32[1,2,2] -1 1 3 7"},
    {6, "", "f32[1,2,2] *; f32[1] 1; f32[2] *", "error: 'scale' has shape [1]"},
};

#define FOUR "f32[1,4,1] 1 3 10 30; "

static const graft_case group[] = {
    {18, "num_groups=2 epsilon=0.0", FOUR "f32[2] 1 2; f32[2] 0 5", "f32[1,4,1] -1 1 3 7"},
    {21, "num_groups=2 epsilon=0.0", FOUR "f32[4] 1 2 3 4; f32[4] 0 0 0 1", "f32[1,4,1] -1 2 -3 5"},
    {21, "num_groups=3", FOUR "f32[4] *; f32[4] *", "error: do not divide into 3 groups"},
};

static const graft_case response[] = {
    /* A window of even size reaches further up than down. */
    {1, "size=2 alpha=2.0 beta=1.0", "f32[1,4,1] 1 2 0 3", "f32[1,4,1] 0.166667 0.4 0 0.3"},
    {13, "size=0", "f32[1,1,1] 1", "error: size must be positive"},
};

int main(void) {
    return GRAFT_RUN_CASES("BatchNormalization", batch) |
           GRAFT_RUN_CASES("InstanceNormalization", instance) |
           GRAFT_RUN_CASES("GroupNormalization", group) | GRAFT_RUN_CASES("LRN", response);
}
