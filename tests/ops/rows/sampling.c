#include "support/cases.h"

static const graft_case resize[] = {
    {19, "", "str[2] a b; _; f32[1] 2", "str[4] a a b b"},
    {19, "mode=linear", "u8[2] 0 255; _; _; i64[1] 4", "u8[4] 0 64 191 255"},
    {19, "mode=cubic", "u8[2] 0 255; _; _; i64[1] 4", "u8[4] 0 58 197 255"},
    {19, "mode=linear", "c64[2] 0 4 4 8; _; _; i64[1] 1", "c64[1] 2 6"},
    {19, "", "f32[0,2]; _; f32[2] 1 2", "f32[0,4]"},
    {11, "coordinate_transformation_mode=tf_half_pixel_for_nn",
     "i64[4] 1 2 3 4; f32[0]; f32[1] 0.5", "i64[2] 2 4"},
    {19, "", "f32[2] *; _; f32[1] -1", "error: is not positive"},
    {19, "", "f32[2] *; _; f32[1] 2; i64[1] 4", "error: both scales and sizes"},
    {19, "", "f32[0]; _; _; i64[1] 4", "error: cannot be enlarged"},
    {19, "mode=area", "f32[2] *; _; f32[1] 2", "error: attribute 'mode' cannot be 'area'"},
};

static const graft_case upsample[] = {
    {1, "height_scale=1.0 width_scale=2.0 mode=bilinear", "f32[1,1,1,2] 0 2",
     "f32[1,1,1,4] 0 1 2 2"},
    {7, "scales=[1.5]", "i32[2] 1 2", "i32[3] 1 1 2"},
};

static const graft_case grid_sample[] = {
    {20, "", "f16[1,1,2] 2 4; f32[1,3,1] 0 1e30 -1", "f16[1,1,3] 3 0 1"},
    {20, "mode=nearest", "str[1,1,2] a b; f32[1,2,1] 0.5 3", "str[1,1,2] b \"\""},
    {20, "", "f32[1,1,2,2] *; f32[1,1,1,3] *", "error: does not fit"},
};

static const graft_case roi_align[] = {
    {16, "", "f32[1,1,2,2] *; f32[1,4] *; i64[1] 1", "error: batch index 1 is out of range"},
    {16, "", "f32[1,1,2,2] *; f32[1,4] 0 0 inf 1; i64[1] 0", "error: region 0 is too large"},
};

int main(void) {
    return GRAFT_RUN_CASES("Resize", resize) | GRAFT_RUN_CASES("Upsample", upsample) |
           GRAFT_RUN_CASES("GridSample", grid_sample) | GRAFT_RUN_CASES("RoiAlign", roi_align);
}
