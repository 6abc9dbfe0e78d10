#include "support/cases.h"

#define ROW "f32[1,1,5] 1 2 3 4 5; "

static const graft_case conv[] = {
    {1, "", ROW "f32[1,1,2] 1 10; f32[1] 0.5", "f32[1,1,4] 21.5 32.5 43.5 54.5"},
    {11, "strides=[2] auto_pad=SAME_UPPER", ROW "f32[1,1,2] 1 10", "f32[1,1,3] 21 43 5"},
    {11, "strides=[2] auto_pad=SAME_LOWER", ROW "f32[1,1,2] 1 10", "f32[1,1,3] 10 32 54"},
    {11, "dilations=[3] pads=[1,0]", ROW "f32[1,1,2] 1 10", "f32[1,1,3] 30 41 52"},
    {11, "group=2", "f64[1,2,2] 1 2 3 4; f64[2,1,1] 2 3", "f64[1,2,2] 2 4 9 12"},
    {22, "", "bf16[1,2,1,1] 1 2; bf16[1,2,1,1] 3 4", "bf16[1,1,1,1] 11"},
    {11, "", "f32[1,1,1,1,1,2] 1 2; f32[1,1,1,1,1,2] 3 4", "f32[1,1,1,1,1,1] 11"},
    {11, "", "i8[1,1,2] -128 127; i8[1,1,2] -128 127; i32[1] 1", "i32[1,1,1] 32514"},
    {11, "", "f32[0,1,5]; f32[2,1,2] *", "f32[0,2,4]"},
    {11, "", "f32[1,0,2]; f32[1,0,1]; f32[1] 7", "f32[1,1,2] 7 7"},
    {11, "pads=[1,1]", "f32[1,1,0]; f32[1,1,2] 1 1; f32[1] 7", "f32[1,1,1] 7"},
    {11, "", ROW "f32[1,2,2] *", "error: the input has 1 channels"},
    {11, "", ROW "f32[1,1,6] *", "error: does not fit"},
    {11, "", ROW "f32[1,1,2,2] *", "error: the weights have rank 4"},
    {11, "", ROW "f32[1,1,2] *; f32[2] *", "error: 'bias' has shape [2]"},
    {11, "group=0", ROW "f32[1,1,2] *", "error: group 0 is out of range"},
    {11, "strides=[0]", ROW "f32[1,1,2] *", "error: out of range in 'strides'"},
    {11, "pads=[1]", ROW "f32[1,1,2] *", "error: 'pads' has 1 values"},
    {11, "kernel_shape=[3]", ROW "f32[1,1,2] *", "error: 'kernel_shape' says 3"},
    {11, "auto_pad=SAME", ROW "f32[1,1,2] *", "error: auto_pad 'SAME' is unknown"},
};

#define PAIR "f32[1,1,2] 1 2; f32[1,1,3] 1 10 100"

static const graft_case transposed[] = {
    {1, "strides=[2]", PAIR, "f32[1,1,5] 1 10 102 20 200"},
    {11, "strides=[2] pads=[1,1] output_padding=[1]", PAIR, "f32[1,1,4] 10 102 20 200"},
    {11, "strides=[2] auto_pad=SAME_UPPER", PAIR, "f32[1,1,4] 1 10 102 20"},
    {11, "strides=[2] auto_pad=SAME_LOWER", PAIR, "f32[1,1,4] 10 102 20 200"},
    {11, "strides=[2] output_shape=[6]", PAIR, "f32[1,1,6] 1 10 102 20 200 0"},
    {11, "strides=[2] dilations=[2]", PAIR "; f32[1] 1", "f32[1,1,7] 2 1 13 1 121 1 201"},
    {11, "", "f16[1,2,1] 1 2; f16[2,2,1] 1 2 3 4", "f16[1,2,1] 7 10"},
    {11, "pads=[3,3]", PAIR, "error: the pads are larger"},
};

int main(void) {
    return GRAFT_RUN_CASES("Conv", conv) | GRAFT_RUN_CASES("ConvTranspose", transposed);
}
