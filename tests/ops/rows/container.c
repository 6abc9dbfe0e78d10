#include "support/cases.h"

#define PAIR "seq(f32[1] 1, f32[2] 2 3)"

static const graft_case empty[] = {
    {11, "dtype=7", "", "seq()"},
    {11, "dtype=99", "", "error: unknown element type 99"},
};

static const graft_case construct[] = {
    {11, "", "f32[1] 1; f32[2] 2 3", PAIR},
    {11, "", "str[] a; str[0]", "seq(str[] a, str[0])"},
    {11, "", "f32[1] 1; i64[1] 2", "error: is int64"},
};

static const graft_case at[] = {
    {11, "", PAIR "; i64[] 1", "f32[2] 2 3"},
    {11, "", PAIR "; i32[] -2", "f32[1] 1"},
    {11, "", PAIR "; i64[] 2", "error: position 2 is out of range"},
    {11, "", PAIR "; i64[] -9223372036854775808", "error: out of range"},
    {11, "", PAIR "; i64[2] 0 1", "error: must have one element"},
};

static const graft_case insert[] = {
    {11, "", "seq(); f32[] 5", "seq(f32[] 5)"},
    {11, "", PAIR "; f32[] 5", "seq(f32[1] 1, f32[2] 2 3, f32[] 5)"},
    {11, "", PAIR "; f32[] 5; i64[] -1", "seq(f32[1] 1, f32[] 5, f32[2] 2 3)"},
    {11, "", PAIR "; f32[] 5; i64[] 3", "error: out of range"},
    {11, "", PAIR "; i8[] 5", "error: cannot take a tensor of int8"},
};

static const graft_case erase[] = {
    {11, "", PAIR, "seq(f32[1] 1)"},
    {11, "", PAIR "; i64[] 0", "seq(f32[2] 2 3)"},
    {11, "", "seq()", "error: out of range"},
};

static const graft_case length[] = {{11, "", PAIR, "i64[] 2"}, {11, "", "seq()", "i64[] 0"}};

static const graft_case split[] = {
    {11, "axis=1 keepdims=0", "i32[2,2] 1 2 3 4", "seq(i32[2] 1 3, i32[2] 2 4)"},
    {11, "", "i32[2] 1 2", "seq(i32[1] 1, i32[1] 2)"},
    {11, "keepdims=0", "i32[3] 1 2 3; i64[] 2", "seq(i32[2] 1 2, i32[1] 3)"},
    {11, "axis=-1", "i32[1,3] 1 2 3; i32[3] 1 0 2", "seq(i32[1,1] 1, i32[1,0], i32[1,2] 2 3)"},
    {11, "", "i32[0,2]", "seq()"},
    {11, "", "i32[3] 1 2 3; i64[] 0", "error: must be positive"},
    {11, "", "i32[3] 1 2 3; i64[2] 1 1", "error: up to"},
    {11, "axis=1", "i32[3] 1 2 3", "error: axis 1 is out of range"},
};

static const graft_case concat[] = {
    {11, "axis=0", PAIR, "f32[3] 1 2 3"},
    {11, "axis=-1 new_axis=1", "seq(u8[2] 1 2, u8[2] 3 4)", "u8[2,2] 1 3 2 4"},
    {11, "axis=0 new_axis=1", "seq(str[] a, str[] b)", "str[2] a b"},
    {11, "axis=0 new_axis=1", PAIR, "error: cannot be joined"},
    {11, "axis=0", "seq()", "error: the sequence is empty"},
};

static const graft_case optional[] = {
    {15, "", "f32[1] 4", "opt(f32[1] 4)"},
    {15, "", PAIR, "opt(" PAIR ")"},
    {15, "", "", "error: needs an input or the attribute 'type'"},
};

static const graft_case has[] = {
    {15, "", "opt(f32[0])", "bool[] 1"},
    {15, "", "opt()", "bool[] 0"},
    {18, "", "seq()", "bool[] 1"},
    {18, "", "_", "bool[] 0"},
};

static const graft_case get[] = {
    {15, "", "opt(" PAIR ")", PAIR},
    {18, "", "f32[1] 4", "f32[1] 4"},
    {15, "", "opt()", "error: the optional is empty"},
};

int main(void) {
    return GRAFT_RUN_CASES("SequenceEmpty", empty) |
           GRAFT_RUN_CASES("SequenceConstruct", construct) | GRAFT_RUN_CASES("SequenceAt", at) |
           GRAFT_RUN_CASES("SequenceInsert", insert) | GRAFT_RUN_CASES("SequenceErase", erase) |
           GRAFT_RUN_CASES("SequenceLength", length) | GRAFT_RUN_CASES("SplitToSequence", split) |
           GRAFT_RUN_CASES("ConcatFromSequence", concat) | GRAFT_RUN_CASES("Optional", optional) |
           GRAFT_RUN_CASES("OptionalHasElement", has) | GRAFT_RUN_CASES("OptionalGetElement", get);
}
