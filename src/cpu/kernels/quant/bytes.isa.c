#include "cpu/kernels/quant/bytes.h"
#include "cpu/kernels/elementwise/vec_span.h"

/* The table is 64 words. Where four registers hold it, permutations find a byte's word. */
static void look_up(const graft_span *s) {
    const uint8_t *table = s->arg, *x = s->x[0];
    uint8_t *y = s->y;
    size_t i = 0, n = s->n;
#if LANES == 16
    vf32 quarters[4];
    memcpy(quarters, table, sizeof quarters);
    for (; i + LANES <= n; i += LANES) {
        vi32 index = vi32_load_u8(x + i), word = index >> 2 & (LANES - 1);
        vf32 found = vf32_permute(quarters[0], word), value = vf32_from_i32(index);
        UNROLL for (int k = 1; k < 4; k++) found = vf32_select(
            vf32_ge(value, vf32_splat(64.0f * (float)k)), vf32_permute(quarters[k], word), found);
        vi32_store_8(y + i, (vi32)found >> (index & 3) * 8);
    }
#endif
    _Pragma("GCC unroll 4") for (; i < n; i++) y[i] = table[x[i]];
}

VEC_INLINE void multiply_vector(graft_quantized_product p, uint8_t *y, const uint8_t *a,
                                const uint8_t *b) {
    vf32 left = vf32_from_i32((vi32_load_u8(a) ^ p.flip) - p.zeros[0]) * p.scales[0];
    vf32 right = vf32_from_i32((vi32_load_u8(b) ^ p.flip) - p.zeros[1]) * p.scales[1];
    vf32 product = left * right / p.scales[2];
    vf32 held = vf32_clamp(product, vf32_splat((float)-p.zeros[2]),
                           vf32_splat((float)(UINT8_MAX - p.zeros[2])));
    vi32_store_8(y, (vi32_from_f32(vf32_round(held)) + p.zeros[2]) ^ p.flip);
}

static void multiply(const graft_span *s) {
    graft_quantized_product p = *(const graft_quantized_product *)s->arg;
    OPERAND(uint8_t, a, 0)
    OPERAND(uint8_t, b, 1)
    uint8_t *y = s->y, rest[2][BATCH] = {0};
    size_t n = s->n;
    for (; n >= BATCH; n -= BATCH, y += BATCH, a += a_step, b += b_step)
        for (size_t i = 0; i < BATCH; i += LANES) multiply_vector(p, y + i, a + i, b + i);
    memcpy(rest[0], a, n);
    memcpy(rest[1], b, n);
    for (size_t i = 0; i < n; i += LANES) multiply_vector(p, rest[0] + i, rest[0] + i, rest[1] + i);
    memcpy(y, rest[0], n);
}

const graft_bytes_kernels ISA(bytes) = {look_up, multiply};
