/* Multiplying by bfloat16 weights as they are, with A rounded to that type too. */
#include "cpu/kernels/gemm/vec_narrow.h"
#include "cpu/vec/vec_dot.h"

#if defined(GRAFT_ISA_AVX512) || defined(GRAFT_ISA_NEON)

/* clang-format off */
#define UP_TO_8(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#if defined(GRAFT_ISA_NEON) /* where each row of A takes a register too */
#define BF16_ROWS 8
#define TILES(X) UP_TO_8(X)
#else
#define BF16_ROWS 12
#define TILES(X) UP_TO_8(X) X(9) X(10) X(11) X(12)
#endif
/* clang-format on */

static void lay_out_bf16(const graft_narrow_matrix *w, const float *a, const graft_narrow_rows *to,
                         size_t row) {
    for (size_t k = 0; k < w->k; k += LANES)
        vf32_store_bf16_flushed(place_of(to, row, k, 2), load_padded(a, k, w->k));
}

VEC_INLINE void multiply_bf16(const graft_narrow_tile *t, size_t rows) {
    const char *a = t->a.values, *b = t->strip;
    uintptr_t ahead = t->prefetch;
    vf32 sum[BF16_ROWS][2] = {0};
    for (size_t k = 0; k < t->w->k; k += GRAFT_CHUNK) {
        ahead = prefetch_chunk(ahead, t->prefetch_step, 16);
        UNROLL for (size_t i = 0; i < GRAFT_CHUNK / 2; i++) {
            vu32 pairs[2] = {load_words(b, i, 0), load_words(b, i, 1)};
            EACH_ROW(r) {
                vi32 x = vi32_load_for_lane(a + r * GRAFT_CHUNK * 2, i);
                vf32 *to = sum[rows == 1 ? i % 2 : r];
                EACH_HALF(v) to[v] = vf32_dot_bf16_lane(to[v], pairs[v], x, i % 4);
            }
        }
        a += rows * GRAFT_CHUNK * 2;
        b += chunk_bytes(16);
    }
    if (rows == 1) EACH_HALF(v) sum[0][v] += sum[1][v];
    store_sums(t, sum, rows);
}

/* clang-format off */
#define DEFINE_TILE(r) static void ISA(gemm_bf16_##r)(const graft_narrow_tile *t) { multiply_bf16(t, r); }
#define LIST_TILE(r) ISA(gemm_bf16_##r),
TILES(DEFINE_TILE)
const graft_gemm_bf16_kernels ISA(gemm_bf16) = {"gemm_bf16", BF16_ROWS, 2, 0, lay_out_bf16, {TILES(LIST_TILE)}};
/* clang-format on */
#else
const graft_gemm_bf16_kernels ISA(gemm_bf16) = {0};
#endif
