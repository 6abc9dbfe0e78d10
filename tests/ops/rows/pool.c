#include "support/cases.h"

#define ROW "f32[1,1,5] 1 2 3 4 5"
#define SQUARE "f32[1,2,2,2] 1 9 3 4 5 6 8 7"

static const graft_case maximum[] = {
    {1, "kernel_shape=[2] strides=[2]", ROW, "f32[1,1,2] 2 4"},
    {10, "kernel_shape=[2] strides=[2] ceil_mode=1", ROW, "f32[1,1,3] 2 4 5"},
    /* A window that would start in the padding is left out. */
    {12, "kernel_shape=[2] strides=[2] pads=[0,1] ceil_mode=1", "f32[1,1,4] 1 2 3 4",
     "f32[1,1,2] 2 4"},
    {10, "kernel_shape=[2] dilations=[3]", ROW, "f32[1,1,2] 4 5"},
    {12, "kernel_shape=[2] pads=[1,1]", "i8[1,1,2] -5 -7", "i8[1,1,3] -5 -5 -7"},
    {12, "kernel_shape=[2]", "f32[1,1,4] 1 nan -inf -inf", "f32[1,1,3] nan nan -inf"},
    {8, "kernel_shape=[2,2]", SQUARE, "f32[1,2,1,1] 9 8; i64[1,2,1,1] 1 6"},
    {8, "kernel_shape=[2,2] storage_order=1", SQUARE, "f32[1,2,1,1] 9 8; i64[1,2,1,1] 2 5"},
    {12, "", ROW, "error: kernel_shape"},
};

static const graft_case average[] = {
    {1, "kernel_shape=[3] pads=[1,1] strides=[2]", ROW, "f32[1,1,3] 1.5 3 4.5"},
    {7, "kernel_shape=[3] pads=[1,1] strides=[2] count_include_pad=1", ROW, "f32[1,1,3] 1 3 3"},
    /* The divisor counts padding, but not what hangs over it. */
    {10, "kernel_shape=[4] pads=[0,1] strides=[3] ceil_mode=1 count_include_pad=1", ROW,
     "f32[1,1,2] 2.5 3"},
    {19, "kernel_shape=[2] dilations=[4]", "f64[1,1,5] 1 2 3 4 5", "f64[1,1,1] 3"},
};

static const graft_case norm[] = {
    {1, "kernel_shape=[2] p=1.0", "f32[1,1,3] 1 -2 3", "f32[1,1,2] 3 5"},
    {18, "kernel_shape=[2] strides=[2] ceil_mode=1", "f32[1,1,3] 3 -4 -2", "f32[1,1,2] 5 2"},
    {2, "kernel_shape=[2] p=0", ROW, "error: p must be positive"},
};

static const graft_case global_maximum[] = {{1, "", SQUARE, "f32[1,2,1,1] 9 8"}};
static const graft_case global_average[] = {
    {1, "", SQUARE, "f32[1,2,1,1] 4.25 6.5"},
    {22, "", "bf16[1,2] 1 2", "bf16[1,2] 1 2"},
    {1, "", "f32[2] 1 2", "error: no channels"},
};
static const graft_case global_norm[] = {
    {1, "p=0.5", "f32[1,1,2] 4 -9", "f32[1,1,1] 25"},
    {2, "", "f16[1,2,2] 3 4 -6 8", "f16[1,2,1] 5 10"},
};

#define POOLED "f32[1,1,2] 5 6; i64[1,1,2] "

static const graft_case unpool[] = {
    {9, "kernel_shape=[2] strides=[2]", POOLED "1 2", "f32[1,1,4] 0 5 6 0"},
    {11, "kernel_shape=[2] strides=[2]", POOLED "1 2; i64[3] 1 1 5", "f32[1,1,5] 0 5 6 0 0"},
    {11, "kernel_shape=[2] strides=[2]", "f32[1,2,1] 5 6; i64[1,2,1] 1 3; i64[3] 1 2 3",
     "f32[1,2,3] 0 5 0 6 0 0"},
    {11, "kernel_shape=[2] strides=[2]", POOLED "1 4", "error: index 4 is outside"},
};

int main(void) {
    return GRAFT_RUN_CASES("MaxPool", maximum) | GRAFT_RUN_CASES("AveragePool", average) |
           GRAFT_RUN_CASES("LpPool", norm) | GRAFT_RUN_CASES("GlobalMaxPool", global_maximum) |
           GRAFT_RUN_CASES("GlobalAveragePool", global_average) |
           GRAFT_RUN_CASES("GlobalLpPool", global_norm) | GRAFT_RUN_CASES("MaxUnpool", unpool);
}
