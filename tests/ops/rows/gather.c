/* The operators that pick elements by index or by value. */
#include "support/cases.h"

#define SIX "i32[2,3] 1 2 3 4 5 6"

static const graft_case gather[] = {
    {1, "", SIX "; i32[] -1", "i32[3] 4 5 6"},
    {13, "axis=1", SIX "; i64[2,1] 2 -3", "i32[2,2,1] 3 1 6 4"},
    {13, "", "str[2] a b; i64[0]", "str[0]"},
    {13, "", SIX "; i64[2] 0 2", "error: index 2 is out of range"},
    {13, "", SIX "; i64[] -3", "error: index -3 is out of range"},
};

static const graft_case gather_elements[] = {
    {11, "", SIX "; i32[1,2] 1 -2", "i32[1,2] 4 2"},
    {13, "axis=1", SIX "; i64[1,1] 3", "error: index 3 is out of range"},
    {13, "axis=1", SIX "; i64[3,1] 0 0 0", "error: do not fit"},
};

static const graft_case gather_nd[] = {
    {11, "", SIX "; i64[2,2] 1 -1 0 1", "i32[2] 6 2"},
    {12, "batch_dims=1", SIX "; i64[2,1] 2 0", "i32[2] 3 4"},
    {13, "", SIX "; i64[2] 1 3", "error: index 3 is out of range"},
    {13, "", SIX "; i64[3] 0 0 0", "error: do not fit"},
};

static const graft_case scatter[] = {
    {9, "axis=1", SIX "; i32[2,1] -1 0; i32[2,1] 8 9", "i32[2,3] 1 2 8 9 5 6"},
};

static const graft_case scatter_elements[] = {
    {11, "", "str[2] a b; i64[2] 0 0; str[2] c d", "str[2] d b"},
    {16, "reduction=add", "i8[2] 127 1; i64[2] 0 0; i8[2] 1 1", "i8[2] -127 1"},
    {16, "reduction=add", "bool[2] 1 0; i64[1] 0; bool[1] 1", "bool[2] 1 0"},
    {16, "reduction=mul", "c64[1] 0 1; i64[1] 0; c64[1] 0 2", "c64[1] -2 0"},
    {18, "reduction=max", "f16[2] 1 2; i64[3] 0 0 1; f16[3] nan 5 3", "f16[2] nan 3"},
    {18, "reduction=min", "u64[1] 18446744073709551615; i64[1] 0; u64[1] 4", "u64[1] 4"},
    {29, "reduction=mean", "i32[2] -1 7; i64[1] 0; i32[1] -2", "i32[2] -2 7"},
    {29, "reduction=mean", "f32[2] 1 7; i64[2] 0 0; f32[2] 2 6", "f32[2] 3 7"},
    {18, "reduction=add", "str[1] a; i64[1] 0; str[1] b", "error: does not take string"},
    {18, "", "f32[1] 1; i64[1] 1; f32[1] 2", "error: index 1 is out of range"},
    {18, "", "f32[1] 1; i64[1] 0; f32[2] 2 3", "error: the updates have shape [2]"},
};

static const graft_case scatter_nd[] = {
    {11, "", SIX "; i64[1,1] -1; i32[1,3] 7 8 9", "i32[2,3] 1 2 3 7 8 9"},
    {13, "", SIX "; i64[0,2]; i32[0]", SIX},
    {16, "reduction=mul", SIX "; i64[2,2] 1 1 1 1; i32[2] 2 3", "i32[2,3] 1 2 3 4 30 6"},
    {18, "", SIX "; i64[2] 0 -4; i32[] 1", "error: index -4 is out of range"},
};

static const graft_case tensor_scatter[] = {
    {24, "axis=1", SIX "; i32[2,1] 8 9", "i32[2,3] 8 2 3 9 5 6"},
    {24, "axis=1 mode=circular", SIX "; i32[2,2] 7 8 9 0; i64[2] 2 4", "i32[2,3] 8 2 7 4 9 0"},
    {24, "axis=1", SIX "; i32[2,2] 7 8 9 0; i64[2] 0 2", "error: write index 2"},
    {24, "", SIX "; i32[1,3] *", "error: batch axis"},
};

static const graft_case trilu[] = {
    {14, "", SIX, "i32[2,3] 1 2 3 0 5 6"},
    {14, "upper=0", SIX "; i64[] -1", "i32[2,3] 0 0 0 4 0 0"},
    {14, "upper=0", SIX "; i64[] 9223372036854775807", SIX},
};

static const graft_case compress[] = {
    {9, "", SIX "; bool[5] 0 1 0 0 1", "i32[2] 2 5"},
    {11, "axis=-1", SIX "; bool[2] 0 0", "i32[2,0]"},
    {11, "axis=0", SIX "; bool[3] 0 0 1", "error: index 2 is out of range"},
};

static const graft_case reverse_sequence[] = {
    {10, "batch_axis=0 time_axis=1", SIX "; i64[2] 2 3", "i32[2,3] 2 1 3 6 5 4"},
    {10, "", SIX "; i64[3] 0 2 1", "i32[2,3] 1 5 3 4 2 6"},
    {10, "", SIX "; i64[3] 0 3 1", "error: sequence length 3"},
};

static const graft_case top_k[] = {
    {1, "k=3", "f32[4] 1 nan 2 2", "f32[3] nan 2 2; i64[3] 1 2 3"},
    {10, "", "f32[2] -0.0 0; i64[1] 1", "_; i64[1] 0"},
    {11, "largest=0 axis=0", SIX "; i64[1] 1", "i32[1,3] 1 2 3; i64[1,3] 0 0 0"},
    {11, "", "u64[2] 1 18446744073709551615; i64[1] 1", "u64[1] 18446744073709551615; i64[1] 1"},
    {11, "", SIX "; i64[1] 0", "i32[2,0]; i64[2,0]"},
    {11, "", SIX "; i64[1] 4", "error(2): k is 4"},
};

static const graft_case unique[] = {
    {11, "", "str[4] b ab b a", "str[3] a ab b; i64[3] 3 1 0; i64[4] 2 1 2 0; i64[3] 1 1 2"},
    {11, "sorted=0", "f32[4] 2 0 -0.0 2", "f32[2] 2 0; _; i64[4] 0 1 1 0"},
    {11, "axis=1", "i8[2,3] 1 -1 1 2 5 2", "i8[2,2] -1 1 5 2"},
    {11, "", "f32[0]", "f32[0]; i64[0]; i64[0]; i64[0]"},
};

static const graft_case hardmax[] = {
    {11, "", "f32[1,2,2] 1 3 3 2", "f32[1,2,2] 0 1 0 0"},
    {13, "axis=1", "f16[1,2,2] 1 3 3 2", "f16[1,2,2] 0 1 1 0"},
};

int main(void) {
    return GRAFT_RUN_CASES("Gather", gather) | GRAFT_RUN_CASES("GatherElements", gather_elements) |
           GRAFT_RUN_CASES("GatherND", gather_nd) | GRAFT_RUN_CASES("Scatter", scatter) |
           GRAFT_RUN_CASES("ScatterElements", scatter_elements) |
           GRAFT_RUN_CASES("ScatterND", scatter_nd) |
           GRAFT_RUN_CASES("TensorScatter", tensor_scatter) | GRAFT_RUN_CASES("Trilu", trilu) |
           GRAFT_RUN_CASES("Compress", compress) |
           GRAFT_RUN_CASES("ReverseSequence", reverse_sequence) | GRAFT_RUN_CASES("TopK", top_k) |
           GRAFT_RUN_CASES("Unique", unique) | GRAFT_RUN_CASES("Hardmax", hardmax);
}
