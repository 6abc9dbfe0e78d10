/* The operators that cut, join and pad. */
#include "support/cases.h"

#define FIVE "i32[5] 1 2 3 4 5"
#define GRID "f32[2,4] 0 1 2 3 4 5 6 7"
#define WINDOWS "f32[1,2] 0 1; f32[1,2] 2 3; f32[1,2] 4 5; f32[1,2] 6 7"

static const graft_case concat[] = {
    {1, "", "f32[2,1] 1 2; f32[2,0]; f32[2,1] 3 4", "f32[2,2] 1 3 2 4"},
    {13, "axis=-1", "str[1] a; str[2] b c", "str[3] a b c"},
    {13, "axis=0", "f32[1,2] *; f32[1,3] *", "error: cannot be joined"},
    {13, "axis=0", "f32[1,2] *; f32[2] *", "error: cannot be joined"},
    {13, "axis=0", "f32[] 1; f32[] 2", "error: out of range"},
};

static const graft_case split[] = {
    {1, "", "f32[3] 1 2 3; f32[2] 2 1", "f32[2] 1 2; f32[1] 3"},
    {2, "split=[0,5]", FIVE, "i32[0]; " FIVE},
    {13, "axis=1", GRID, "f32[2,2] 0 1 4 5; f32[2,2] 2 3 6 7"},
    {13, "", FIVE "; i64[3] 1 2 2", "i32[1] 1; _; i32[2] 4 5"},
    {18, "num_outputs=3", FIVE, "i32[2] 1 2; i32[2] 3 4; i32[1] 5"},
    {13, "", FIVE, "error(2): does not divide"},
    {13, "", FIVE "; i64[2] 2 2", "error(2): adds up to 4"},
    {13, "", FIVE "; i64[2] 6 -1", "error(2): negative"},
    {18, "num_outputs=3", FIVE, "error(2): 'num_outputs' is 3"},
};

static const graft_case slice[] = {
    {1, "starts=[1] ends=[-1] axes=[1]", GRID, "f32[2,2] 1 2 5 6"},
    {10, "", FIVE "; i32[1] -1; i32[1] -99; _; i32[1] -2", "i32[3] 5 3 1"},
    {13, "", FIVE "; i64[1] 3; i64[1] -9223372036854775808; _; i64[1] -9223372036854775808",
     "i32[1] 4"},
    {13, "", FIVE "; i64[1] 1; i64[1] 9223372036854775807; _; i64[1] 9223372036854775807",
     "i32[1] 2"},
    {13, "", FIVE "; i64[1] 4; i64[1] 2", "i32[0]"},
    {13, "", FIVE "; i64[1] 0; i64[1] 2; _; i64[1] 0", "error: a step is 0"},
    {13, "", GRID "; i64[2] 0 0; i64[2] 1 1; i64[2] 1 -1", "error: repeated"},
};

static const graft_case phony_split[] = {
    {8, "split_dim=[0,1] num_split=[2,2]", GRID, WINDOWS},
    {8, "", GRID, "f32[1,4] 0 1 2 3; f32[1,4] 4 5 6 7"},
    {8, "split_dim=-1", GRID, "f32[2,2] 0 1 4 5; f32[2,2] 2 3 6 7"},
    {8, "split_dim=[0,0] num_split=[2,2]", "str[4] a b c d",
     "str[1] a; str[1] b; str[1] c; str[1] d"},
    {8, "split_dim=[1] keep_output_offset=0", GRID, "f32[2,2] 0 1 4 5; f32[2,2] 0 1 4 5"},
    {8, "split_dim=[0,1]", GRID, "error(2): different lengths"},
    {8, "split_dim=[0,1] num_split=[-1,-2]", GRID, "error(2): below 1"},
    {8, "num_split=[2]", GRID, "error(3): number of outputs"},
    {8, "split_dim=[2]", GRID, "error(2): axis 2 is out of range"},
    {8, "split_dim=[1]", GRID, "error(3): does not divide"},
};

static const graft_case phony_concat[] = {
    {8, "concat_dim=[1,0] N=[2,2]", WINDOWS, GRID},
    {8, "concat_dim=[0,1] N=[2,2]", WINDOWS, "f32[2,4] 0 1 4 5 2 3 6 7"},
    {8, "", WINDOWS, "f32[4,2] 0 1 2 3 4 5 6 7"},
    {8, "keep_input_offset=0", GRID, GRID},
    {8, "keep_input_offset=0", WINDOWS, "error: no portable meaning"},
    {8, "", "f32[1] 1; f32[2] 2 3", "error: one shape"},
    {8, "N=[3]", WINDOWS, "error: number of inputs"},
};

static const graft_case pad[] = {
    {1, "paddings=[1,0] value=2.5", "f64[1] 1", "f64[2] 2.5 1"},
    {2, "pads=[2,1] mode=edge", "f32[2] 1 2", "f32[5] 1 1 1 2 2"},
    {11, "mode=reflect", "i8[3] 1 2 3; i64[2] 5 3", "i8[11] 2 1 2 3 2 1 2 3 2 1 2"},
    {11, "mode=reflect", FIVE "; i64[2] -3 2", "i32[4] 4 5 4 5"},
    {19, "mode=wrap", "i8[2] 1 2; i64[2] 3 1", "i8[6] 2 1 2 1 2 1"},
    {13, "", "str[1] a; i64[2] 0 1", "str[2] a \"\""},
    {13, "", FIVE "; i64[2] -7 4; i32[] 9", "i32[2] 9 9"},
    {18, "", GRID "; i64[2] -3 1; f32[] 9; i32[1] -1", "f32[2,2] 3 9 7 9"},
    {13, "", FIVE "; i64[2] -3 -3", "error: out of range"},
    {13, "", FIVE "; i64[1] 1", "error: 'pads' has 1 values"},
    {13, "mode=edge", "f32[0]; i64[2] 1 0", "error: empty"},
    {13, "mode=mirror", FIVE "; i64[2] 1 0", "error: 'mirror'"},
};

static const graft_case center_crop_pad[] = {
    {18, "", FIVE "; i64[1] 2", "i32[2] 2 3"},
    {18, "", FIVE "; i32[1] 8", "i32[8] 0 1 2 3 4 5 0 0"},
    {18, "axes=[-1]", GRID "; i64[1] 1", "f32[2,1] 1 5"},
};

int main(void) {
    return GRAFT_RUN_CASES("Concat", concat) | GRAFT_RUN_CASES("Split", split) |
           GRAFT_RUN_CASES("Slice", slice) | GRAFT_RUN_CASES("PhonySplit", phony_split) |
           GRAFT_RUN_CASES("PhonyConcat", phony_concat) | GRAFT_RUN_CASES("Pad", pad) |
           GRAFT_RUN_CASES("CenterCropPad", center_crop_pad);
}
