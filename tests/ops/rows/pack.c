#include "support/cases.h"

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
    return GRAFT_RUN_CASES("Pack", pack) | GRAFT_RUN_CASES("Unpack", unpack) |
           GRAFT_RUN_CASES("DequantizePacked", blocks);
}
