#include "support/cases.h"

/* Keys of 0 weigh the visible values equally. */
#define THREE "f32[1,1,3,1] 1 1 1; f32[1,1,3,1] 0 0 0; f32[1,1,3,1] 3 6 12"

static const graft_case attention[] = {
    {23, "", THREE, "f32[1,1,3,1] 7 7 7"},
    {23, "is_causal=1", THREE, "f32[1,1,3,1] 3 4.5 7"},
    {25, "left_window_size=0 right_window_size=1", THREE, "f32[1,1,3,1] 4.5 9 12"},
    {23, "", THREE "; bool[3,3] 1 0 1 0 0 0 0 1 0", "f32[1,1,3,1] 7.5 0 6"},
    {24, "", THREE "; f32[2] 0 0", "f32[1,1,3,1] 4.5 4.5 4.5"},
    {23, "softcap=1.0", THREE "; f32[3] 0 -inf -inf", "f32[1,1,3,1] 3 3 3"},
    {24, "is_causal=1", THREE "; _; _; _; i64[1] 2", "f32[1,1,3,1] 0 3 4.5"},
    {24, "", "f32[1,1,1,1] 1; f32[1,1,2,1] 0 nan; f32[1,1,2,1] 3 nan; _; _; _; i64[1] 1",
     "f32[1,1,1,1] 3"},
    {23, "q_num_heads=2 kv_num_heads=1",
     "f16[1,1,2] 1 1; f16[1,1,1] 0; f16[1,1,1] 4; _; f16[1,1,1,1] 0; f16[1,1,1,1] 2",
     "f16[1,1,2] 3 3; f16[1,1,2,1] 0 0; f16[1,1,2,1] 2 4"},
    {25, "scale=2.0", "f32[1,1,1,1] 3; f32[1,1,1,1] 4; f32[1,1,1,1] 5",
     "f32[1,1,1,1] 5; _; _; f32[1,1,1,1] 24"},
    {23, "", "f32[1,1,1,1] 1; f32[1,1,0,1]; f32[1,1,0,2]", "f32[1,1,1,2] 0 0"},
    {24, "", THREE "; _; _; _; i64[1] 4", "error: a length of 4 does not fit 3 keys"},
    {23, "", THREE "; f32[2,3] *", "error: does not broadcast"},
    {23, "", THREE "; _; f32[1,1,1,1] 0", "error: must come together"},
    {23, "", "f32[1,3,1,1] *; f32[1,2,1,1] *; f32[1,2,1,1] *", "error: cannot share"},
    {23, "", "f32[1,1,2] *; f32[1,1,2] *; f32[1,1,2] *", "error: does not divide into 0 heads"},
};

/* Row 1 of the caches turns the first pair by a quarter. */
#define CACHES "f32[2,2] 1 1 0 1; f32[2,2] 0 0 1 0"

static const graft_case rotary[] = {
    {23, "", "f32[1,1,1,4] 1 2 3 4; " CACHES "; i64[1,1] 1", "f32[1,1,1,4] -3 2 1 4"},
    {23, "interleaved=1 num_heads=1 rotary_embedding_dim=4",
     "f32[1,1,5] 1 2 3 4 5; " CACHES "; i64[1,1] 1", "f32[1,1,5] -2 1 3 4 5"},
    {23, "", "f16[1,2,1,2] 1 2 3 4; f16[1,1,1] 0; f16[1,1,1] 1", "f16[1,2,1,2] -2 1 -4 3"},
    {23, "", "f32[1,1,1,4] *; " CACHES "; i64[1,1] 2", "error: position 2 is outside"},
    {23, "", "f32[1,1,1,6] *; " CACHES "; i64[1,1] 0", "error: the caches have shapes"},
};

static const graft_case flex[] = {
    {1, "scale=1.0", "f32[1,2,1,1] 0 1; f32[1,1,2,1] 0 1; f32[1,1,2,1] 0 1",
     "f32[1,2,1,1] 0.5 0.731059"},
};

int main(void) {
    return GRAFT_RUN_CASES("Attention", attention) | GRAFT_RUN_CASES("RotaryEmbedding", rotary) |
           GRAFT_RUN_CASES("ai.onnx.preview::FlexAttention", flex);
}
