/* What opsets 27 to 29 add. The backend cases that the tests run end at 26. */
#include "support/cases.h"

static const graft_case cast[] = {
    {28, "to=27", "f32[5] 0.125 -0.3 3.1 7.5 100", "float6e2m3[5] 0.125 -0.25 3 7.5 7.5"},
    {28, "to=1", "float6e3m2[3] 0.0625 -28 5", "f32[3] 0.0625 -28 5"},
};

static const graft_case swiglu[] = {
    {28, "alpha=2.0", "f32[2] 0 1; f32[2] 5 2", "f32[2] 0 1.761594"},
};

static const graft_case geglu[] = {
    {29, "", "f64[2] -1 1; f64[2] 1 2", "f64[2] -0.158655 1.682689"},
};

static const graft_case gemm[] = {
    {29, "alpha=2.0", "f32[2,1,2] 1 2 3 4; f32[2,1] 1 1; f32[1] 1", "f32[2,1,1] 7 15"},
    {29, "transA=1", "i32[2] 1 2; i32[2,2] 1 2 3 4", "i32[2] 7 10"},
    {13, "", "f32[2] *; f32[2,2] *", "error: must be matrices"},
};

#define EXPERTS "f32[2,2] 1 2 3 4; f32[2,2,2] 1 0 0 1 0 2 0 0; "
static const graft_case grouped[] = {
    {29, "", EXPERTS "i64[2,2] 1 0 1 1", "f32[2,2,2] 0 2 1 2 0 6 0 6"},
    {29, "transB=1", EXPERTS "i32[2,1] 0 1; f32[2,2] 0 1 2 3", "f32[2,1,2] 1 3 10 3"},
    {29, "", EXPERTS "i64[2,1] 0 -1", "error: group -1 is out of range"},
};

static const graft_case causal[] = {
    {27, "", "f32[1,1,3] 1 2 3; f32[1,1,2] 10 1", "f32[1,1,3] 1 12 23; f32[1,1,1] 3"},
    {29, "dilation=2 activation=silu", "f16[1,1,1] 1; f16[1,1,2] 1 1; f16[1] -5; f16[1,1,2] 5 6",
     "f16[1,1,1] 0.731; f16[1,1,2] 6 1"},
    {27, "", "f32[1,1,0]; f32[1,1,2] *; _; f32[1,1,1] 4", "f32[1,1,0]; f32[1,1,1] 4"},
    {27, "", "f32[1,2,3] *; f32[1,1,2] *", "error: has shape [1,1,2], not [2,1,2]"},
};

#define TOKENS "f32[1,2,1] 1 2; f32[1,2,1] 1 1; f32[1,2,1] 4 6"
static const graft_case linear[] = {
    {27, "q_num_heads=1 kv_num_heads=1 update_rule=linear", TOKENS,
     "f32[1,2,1] 4 20; f32[1,1,1,1] 10"},
    {29, "q_num_heads=1 kv_num_heads=1",
     TOKENS "; f32[1,1,1,1] 4; f32[1,2,1] -0.693147 0; f32[1,2,1] 0.5 1",
     "f32[1,2,1] 3 12; f32[1,1,1,1] 6; f32[1,2,1,1,1] 3 6"},
    {27, "q_num_heads=1 kv_num_heads=1", TOKENS, "error: takes 'decay' and 'beta'"},
    {27, "q_num_heads=2 kv_num_heads=1 update_rule=linear", TOKENS, "error: does not hold 2 heads"},
};

static const graft_case flex[] = {
    {1, "scale=1.0", "f32[1,2,1,1] 0 1; f32[1,1,2,1] 0 1; f32[1,1,2,1] 0 1",
     "f32[1,2,1,1] 0.5 0.731059"},
};

static const graft_case pack[] = {
    {29, "bits=3", "u8[8] 0 1 2 3 4 5 6 7", "u8[3] 136 198 250"},
    {29, "bits=5 axis=0 output_type=12", "u8[3,2] 1 0 2 0 3 1", "u32[1,2] 3137 1024"},
    {29, "radix=3 group_size=5", "u8[7] 0 1 2 0 1 1 2", "u8[2] 102 7"},
    {29, "radix=256 group_size=8", "u8[8] *", "error: 63 bits"},
};

static const graft_case unpack[] = {
    {29, "bits=5 axis=0", "u32[1,2] 3137 1024; i64[] 3", "u8[3,2] 1 0 2 0 3 1"},
    {29, "radix=3 group_size=5", "u8[2] 102 7; i64[] 7", "u8[7] 0 1 2 0 1 1 2"},
    {29, "bits=4", "u8[1] *; i64[] 3", "error: 3 codes take 2 words"},
};

#define EIGHT(x) x x x x x x x x
static const graft_case blocks[] = {
    {29, "format=\"gguf:q4_0\" shape=[1,32]", "u8[18] 0 64" EIGHT(" 159 152"),
     "f32[1,32]" EIGHT(" 14 0") EIGHT(" 2 2")},
    {29, "format=\"gguf:q4_0\" shape=[64]", "u8[18] *", "error: not [36]"},
    {29, "format=\"gguf:iq1_s\" shape=[256]", "u8[50] *", "error: not supported"},
};

int main(void) {
    return GRAFT_RUN_CASES("Cast", cast) | GRAFT_RUN_CASES("SwiGLU", swiglu) |
           GRAFT_RUN_CASES("GeGLU", geglu) | GRAFT_RUN_CASES("Gemm", gemm) |
           GRAFT_RUN_CASES("GroupedMatMul", grouped) |
           GRAFT_RUN_CASES("CausalConvWithState", causal) |
           GRAFT_RUN_CASES("LinearAttention", linear) |
           GRAFT_RUN_CASES("ai.onnx.preview::FlexAttention", flex) | GRAFT_RUN_CASES("Pack", pack) |
           GRAFT_RUN_CASES("Unpack", unpack) | GRAFT_RUN_CASES("DequantizePacked", blocks);
}
