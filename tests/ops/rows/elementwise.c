#include "support/cases.h"

#define LEAST "-9223372036854775808"
#define GREATEST "9223372036854775807"
#define ALL_ONES "18446744073709551615"

/* clang-format off */
static const graft_case add[] = {
    {14, "", "f32[2,1] 1 2; f32[3] 10 20 30", "f32[2,3] 11 21 31 12 22 32"},
    {14, "", "f16[] 1.5; f16[2] 1 2", "f16[2] 2.5 3.5"},
    {14, "", "f32[0,3]; f32[3] 1 2 3", "f32[0,3]"},
    {14, "", "i64[2] 9007199254740993 " GREATEST "; i64[] 2", "i64[2] 9007199254740995 -9223372036854775807"},
    {14, "", "u8[2] 200 1; u8[2] 100 2", "u8[2] 44 3"},
    {6, "broadcast=1 axis=0", "f32[2,2] 1 2 3 4; f32[2] 10 20", "f32[2,2] 11 12 23 24"},
    {1, "broadcast=1 consumed_inputs=[0,0]", "f32[2,2] 1 2 3 4; f32[2] 10 20", "f32[2,2] 11 22 13 24"},
    {14, "", "f32[2] 1 2; f32[3] 1 2 3", "error: broadcast"},
    {14, "", "f32[1] 1; f64[1] 1", "error: float64"},
};
static const graft_case divide[] = {
    {14, "", "i64[4] -7 7 5 " LEAST "; i64[4] 2 -2 0 -1", "i64[4] -3 -3 0 " LEAST},
    {14, "", "i32[1] -2147483648; i32[1] -1", "i32[1] -2147483648"},
    {14, "", "u64[2] " ALL_ONES " 1; u64[2] 2 0", "u64[2] " GREATEST " 0"},
    {14, "", "f32[3] 1 -1 0; f32[] 0", "f32[3] inf -inf nan"},
};
static const graft_case modulo[] = {
    {13, "", "i64[5] -7 7 -7 5 " LEAST "; i64[5] 3 -3 -3 0 -1", "i64[5] 2 -2 -1 0 0"},
    {13, "fmod=1", "i8[2] -7 7; i8[2] 3 -3", "i8[2] -1 1"},
    {13, "fmod=1", "f32[2] -7.5 1; f32[2] 2 0", "f32[2] -1.5 nan"},
    {28, "", "f32[3] -7.5 1 -1; f32[3] 2 inf inf", "f32[3] 0.5 1 inf"},
};
static const graft_case power[] = {
    {15, "", "i64[4] 3 2 -1 0; i32[4] 39 -1 -3 0", "i64[4] 4052555153018976267 0 -1 1"},
    {15, "", "i32[2] 9 2; f32[] 0.5", "i32[2] 3 1"},
    {15, "", "f32[2] -2 3; i64[] 3", "f32[2] -8 27"},
    {15, "", "f32[4] 4 -4 -inf 0; f32[] 0.5", "f32[4] 2 nan inf 0"},
    {15, "", "f32[3] 4 -0.0 inf; f32[] -0.5", "f32[3] 0.5 inf 0"},
    {15, "", "f32[] -2; f32[3] 2 3 0.5", "f32[3] 4 -8 nan"},
};
static const graft_case shift[] = {
    {11, "direction=LEFT", "u8[3] 1 129 1; u8[3] 7 1 200", "u8[3] 128 2 0"},
    {11, "direction=RIGHT", "u64[2] " ALL_ONES " 1; u64[2] 63 64", "u64[2] 1 0"},
    {28, "direction=RIGHT", "i8[3] -8 -8 8; i8[3] 1 -1 100", "i8[3] -4 -1 0"},
    {11, "direction=UP", "u8[] 1; u8[] 1", "error: direction"},
};
static const graft_case greatest[] = {
    {13, "", "f32[3] 1 nan 3; f32[3] nan 2 1; f32[] 2", "f32[3] nan nan 3"},
    {13, "", "f32[3] -inf nan inf; f32[] 0", "f32[3] 0 nan inf"},
    {13, "", "u64[1] " ALL_ONES "; u64[1] 1", "u64[1] " ALL_ONES},
    {13, "", "i32[1] 5", "i32[1] 5"},
};
static const graft_case mean[] = {{13, "", "f64[2] 1 2; f64[] 3; f64[2] 5 7", "f64[2] 3 4"}};
static const graft_case equal[] = {
    {19, "", "str[3] a ab \"\"; str[] ab", "bool[3] 0 1 0"},
    {19, "", "f32[2] nan -0.0; f32[2] nan 0", "bool[2] 0 1"},
    {19, "", "i64[1] 9007199254740993; i64[1] 9007199254740992", "bool[1] 0"},
};
static const graft_case less[] = {{13, "", "u64[1] 1; u64[1] " ALL_ONES, "bool[1] 1"}};
static const graft_case prelu[] = {
    {16, "", "f32[1,2,2] -1 -2 3 -4; f32[2] 10 100", "f32[1,2,2] -10 -200 3 -400"},
    {6, "", "f32[1,2,2] -1 -2 3 -4; f32[2] 10 100", "f32[1,2,2] -10 -20 3 -400"},
    {16, "", "i32[2] -3 3; i32[] 2", "i32[2] -6 3"},
};
static const graft_case where[] = {
    {16, "", "bool[2,1] 1 0; str[2] a b; str[] c", "str[2,2] a b c c"},
    {16, "", "bool[2] 1 0; c64[1] 1 2; c64[1] 3 4", "c64[2] 1 2 3 4"},
    {16, "", "bool[] 1; f32[] 1; i32[] 1", "error: different types"},
};
static const graft_case absolute[] = {
    {13, "", "i64[2] -9007199254740993 " LEAST, "i64[2] 9007199254740993 " LEAST},
    {13, "", "u64[1] " ALL_ONES, "u64[1] " ALL_ONES},
};
static const graft_case relu[] = {
    {14, "", "f32[4] nan -inf inf -1", "f32[4] nan 0 inf 0"},
    {14, "", "i64[2] -1 9007199254740993", "i64[2] 0 9007199254740993"},
};
static const graft_case gelu[] = {{20, "approximate=fast", "f32[] 1", "error: approximate"}};
static const graft_case clip[] = {
    {13, "", "f32[4] nan -5 0.5 5; f32[] 0; f32[] 1", "f32[4] nan 0 0.5 1"},
    {13, "", "f32[2] -5 5; f32[] 2; f32[] 1", "f32[2] 1 1"},
    {13, "", "f32[2] -inf 5; _; f32[] 1", "f32[2] -3.4028235e38 1"},
    {13, "", "i64[2] 1 9007199254740993; i64[] 2", "i64[2] 2 9007199254740993"},
    {6, "min=-1.0 max=1.0", "f64[3] -2 0 2", "f64[3] -1 0 1"},
    {13, "", "f32[2] 1 2; f32[2] 0 0", "error: must be one number"},
};
static const graft_case cast[] = {
    {21, "to=3", "i16[2] 200 -129", "i8[2] -56 127"},
    {21, "to=6", "f32[3] -1.9 1.9 nan", "i32[3] -1 1 0"},
    {21, "to=9", "f32[3] -0.0 nan 0.1", "bool[3] 0 1 1"},
    {21, "to=10", "f32[2] 70000 -70000", "f16[2] inf -inf"},
    {21, "to=8", "f32[5] 0.1 314.15927 nan -inf 3", "str[5] 0.1 314.15927 NaN -INF 3"},
    {21, "to=8", "u64[1] " ALL_ONES, "str[1] " ALL_ONES},
    {21, "to=1", "str[4] 1e-5 +InF nan -2.5", "f32[4] 1e-5 inf nan -2.5"},
    {21, "to=7", "str[3] -9007199254740993 100.5 1E3", "i64[3] -9007199254740993 100 1000"},
    {21, "to=1", "str[2] 1 \"1,5\"", "error: element 1, '1,5', is not a number"},
    {21, "to=17", "f32[2] 1000 -inf", "float8e4m3fn[2] 448 -448"},
    {21, "to=17 saturate=0", "f32[1] 1000", "float8e4m3fn[1] nan"},
    {24, "to=24", "f32[3] 1.1 2 3", "float8e8m0[3] 2 2 4"},
    {24, "to=24 round_mode=down", "f32[2] 1.9 3", "float8e8m0[2] 1 2"},
    {24, "to=24 round_mode=nearest", "f32[2] 1.4 1.5", "float8e8m0[2] 1 2"},
    {1, "to=INT32", "f32[1] 2.5", "i32[1] 2"},
    {21, "to=14", "f32[1] 1", "error: cannot cast"},
    {28, "to=27", "f32[5] 0.125 -0.3 3.1 7.5 100", "float6e2m3[5] 0.125 -0.25 3 7.5 7.5"},
    {28, "to=1", "float6e3m2[3] 0.0625 -28 5", "f32[3] 0.0625 -28 5"},
};
static const graft_case bit_cast[] = {
    {26, "to=6", "f32[1] 1", "i32[1] 1065353216"},
    {26, "to=7", "f32[2] 1 2", "error: differ in width"},
};
/* clang-format on */

int main(void) {
    return GRAFT_RUN_CASES("Add", add) | GRAFT_RUN_CASES("Div", divide) |
           GRAFT_RUN_CASES("Mod", modulo) | GRAFT_RUN_CASES("Pow", power) |
           GRAFT_RUN_CASES("BitShift", shift) | GRAFT_RUN_CASES("Max", greatest) |
           GRAFT_RUN_CASES("Mean", mean) | GRAFT_RUN_CASES("Equal", equal) |
           GRAFT_RUN_CASES("Less", less) | GRAFT_RUN_CASES("PRelu", prelu) |
           GRAFT_RUN_CASES("Where", where) | GRAFT_RUN_CASES("Abs", absolute) |
           GRAFT_RUN_CASES("Relu", relu) | GRAFT_RUN_CASES("Gelu", gelu) |
           GRAFT_RUN_CASES("Clip", clip) | GRAFT_RUN_CASES("Cast", cast) |
           GRAFT_RUN_CASES("BitCast", bit_cast);
}
