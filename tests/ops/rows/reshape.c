/* The operators that reshape, transpose and repeat. */
#include "support/cases.h"

#define SIX "i32[2,3] 1 2 3 4 5 6"

static const graft_case identity[] = {
    {1, "", "str[2] a \"b c\"", "str[2] a \"b c\""},
    {14, "", "seq(f32[] 1, f32[1] 2)", "seq(f32[] 1, f32[1] 2)"},
};

static const graft_case reshape[] = {
    {1, "shape=[3,-1]", SIX, "i32[3,2] 1 2 3 4 5 6"},
    {5, "", SIX "; i64[3] 0 1 -1", "i32[2,1,3] 1 2 3 4 5 6"},
    {13, "", "f16[1,1] 7; i64[0]", "f16[] 7"},
    {13, "", "f32[0,6]; i64[3] 0 -1 2", "f32[0,3,2]"},
    {14, "allowzero=1", "f32[0,6]; i64[2] 4 0", "f32[4,0]"},
    {14, "", "f32[0,6]; i64[2] 4 0", "error: cannot reshape [0,6] to [4,6]"},
    {14, "", SIX "; i64[1] 7", "error: cannot reshape [2,3] to [7]"},
    {14, "", SIX "; i64[2] 4 -1", "error: cannot reshape"},
    {14, "", SIX "; i64[2] -1 -1", "error: more than once"},
    {14, "", SIX "; i64[2] -2 3", "error: negative"},
    {14, "", SIX "; i64[3] 2 3 0", "error: copies dimension 2"},
    {14, "", SIX, "error: 'shape' is missing"},
};

static const graft_case flatten[] = {
    {1, "", "f32[2,3,4] *", "f32[2,12] *"},
    {13, "axis=-1", "f32[2,0,4]", "f32[0,4]"},
    {13, "axis=2", SIX, "i32[6,1] 1 2 3 4 5 6"},
    {13, "axis=0", "bool[] 1", "bool[1,1] 1"},
    {13, "axis=3", SIX, "error: axis 3 is out of range"},
};

static const graft_case squeeze[] = {
    {1, "", "f32[1,2,1] 1 2", "f32[2] 1 2"},
    {11, "axes=[-1]", "f32[1,2,1] 1 2", "f32[1,2] 1 2"},
    {13, "", "f32[1,2,1] 1 2; i64[0]", "f32[1,2,1] 1 2"},
    {13, "", "f32[1,2,1] 1 2; i64[1] 1", "error: cannot squeeze axis 1"},
};

static const graft_case unsqueeze[] = {
    {1, "axes=[2,0]", "f32[2] 1 2", "f32[1,2,1] 1 2"},
    {13, "", "f32[] 1; i64[] -1", "f32[1] 1"},
    {13, "", "f32[2] 1 2; i64[2] 0 -3", "error: repeated"},
};

static const graft_case shape[] = {
    {1, "", "f32[] 1", "i64[0]"},
    {15, "start=-2 end=100", "f32[2,0,4]", "i64[2] 0 4"},
    {15, "start=2 end=1", "f32[2,0,4]", "i64[0]"},
};

static const graft_case size[] = {{1, "", SIX, "i64[] 6"}, {13, "", "f32[2,0]", "i64[] 0"}};

static const graft_case transpose[] = {
    {1, "", SIX, "i32[3,2] 1 4 2 5 3 6"},
    {13, "", "str[2,2] a b c d", "str[2,2] a c b d"},
    {13, "perm=[0]", SIX, "error: 'perm' has 1 values"},
    {13, "perm=[1,1]", SIX, "error: repeated"},
};

static const graft_case depth_to_space[] = {
    {1, "blocksize=2", "u8[1,8,1,1] 0 1 2 3 4 5 6 7", "u8[1,2,2,2] 0 2 4 6 1 3 5 7"},
    {11, "blocksize=2 mode=CRD", "u8[1,8,1,1] 0 1 2 3 4 5 6 7", "u8[1,2,2,2] 0 1 2 3 4 5 6 7"},
    {13, "blocksize=2", "u8[1,6,1,1] *", "error: does not divide"},
    {13, "blocksize=0", "u8[1,4,1,1] *", "error: 'blocksize' 0"},
    {13, "blocksize=2 mode=RCD", "u8[1,4,1,1] *", "error: 'RCD'"},
};

static const graft_case space_to_depth[] = {
    {1, "blocksize=2", "u8[1,2,2,2] 0 2 4 6 1 3 5 7", "u8[1,8,1,1] 0 1 2 3 4 5 6 7"},
    {28, "blocksize=2 mode=CRD", "u8[1,2,2,2] 0 1 2 3 4 5 6 7", "u8[1,8,1,1] 0 1 2 3 4 5 6 7"},
};

static const graft_case expand[] = {
    {8, "", "i8[2,1] 1 2; i64[3] 2 1 2", "i8[2,2,2] 1 1 2 2 1 1 2 2"},
    {13, "", "i8[2,1] 1 2; i64[1] 0", "i8[2,0]"},
    {13, "", SIX "; i64[1] 2", "error: do not broadcast"},
    {13, "", SIX "; i64[1] -1", "error: negative"},
};

static const graft_case tile[] = {
    {1, "", "f32[1,2] 1 2; f32[] 2; f32[] 1", "f32[1,4] 1 2 1 2"},
    {6, "", "f32[1,2] 1 2; i64[2] 2 2", "f32[2,4] 1 2 1 2 1 2 1 2"},
    {13, "", SIX "; i64[2] 0 1", "i32[0,3]"},
    {13, "", SIX "; i64[1] 2", "error: 'repeats' has 1 values"},
};

static const graft_case constant_of_shape[] = {
    {9, "", "i64[1] 2", "f32[2] 0 0"},
    {9, "value={i16[1] -3}", "i64[0]", "i16[] -3"},
    {9, "value={i16[2] 1 2}", "i64[0]", "error: one element"},
};

static const graft_case range[] = {
    {11, "", "i16[] 10; i16[] 3; i16[] -3", "i16[3] 10 7 4"},
    {11, "", "f32[] 0; f32[] 0.3; f32[] 0.1", "f32[3] 0 0.1 0.2"},
    {11, "", "f64[] 5; f64[] 1; f64[] 1", "f64[0]"},
    {11, "", "i64[] -9223372036854775807; i64[] 9223372036854775807; i64[] 9223372036854775807",
     "i64[2] -9223372036854775807 0"},
    {11, "", "i32[] 0; i32[] 3; i32[] 0", "error: 'delta' is 0"},
    {11, "", "f32[] 0; f32[] inf; f32[] 1", "error: too long"},
    {27, "stash_type=1", "f16[] 1; f16[] 3; f16[] 1", "f16[2] 1 2"},
};

static const graft_case eye_like[] = {
    {9, "k=1", SIX, "i32[2,3] 0 1 0 0 0 1"},
    {22, "k=-1 dtype=9", SIX, "bool[2,3] 0 0 0 1 0 0"},
    {22, "k=9223372036854775807", SIX, "i32[2,3] 0 0 0 0 0 0"},
};

static const graft_case one_hot[] = {
    {9, "", "i64[2] -1 1; i64[] 2; f32[2] 0 1", "f32[2,2] 0 0 0 1"},
    {11, "axis=0", "f32[3] -1 0.5 2; f32[1] 2.5; str[2] n y", "str[2,3] n y n y n n"},
    {11, "", "i64[1] 0; i64[] 2; f32[1] 0", "error: two elements"},
};

int main(void) {
    return GRAFT_RUN_CASES("Identity", identity) | GRAFT_RUN_CASES("Reshape", reshape) |
           GRAFT_RUN_CASES("Flatten", flatten) | GRAFT_RUN_CASES("Squeeze", squeeze) |
           GRAFT_RUN_CASES("Unsqueeze", unsqueeze) | GRAFT_RUN_CASES("Shape", shape) |
           GRAFT_RUN_CASES("Size", size) | GRAFT_RUN_CASES("Transpose", transpose) |
           GRAFT_RUN_CASES("DepthToSpace", depth_to_space) |
           GRAFT_RUN_CASES("SpaceToDepth", space_to_depth) | GRAFT_RUN_CASES("Expand", expand) |
           GRAFT_RUN_CASES("Tile", tile) | GRAFT_RUN_CASES("ConstantOfShape", constant_of_shape) |
           GRAFT_RUN_CASES("Range", range) | GRAFT_RUN_CASES("EyeLike", eye_like) |
           GRAFT_RUN_CASES("OneHot", one_hot);
}
