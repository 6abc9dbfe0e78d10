#include "cpu/kernels/quant/int8_winograd.h"

#if defined(GRAFT_ISA_AVX2)
#include "cpu/kernels/quant/int8_tile.h"
#include "cpu/vec/vec_dot.h"

#define WIDTH GRAFT_INT8_WIDTH
#define EACH(i, count) UNROLL for (size_t i = 0; i < (count); i++)
_Static_assert(WIDTH == 2 * LANES, "a vector of int16");

VEC_INLINE vi16 input_point(const vi16 d[4], size_t i) {
    return i == 0 ? d[0] - d[2] : i == 1 ? d[1] + d[2] : i == 2 ? d[2] - d[1] : d[1] - d[3];
}

static void input(int16_t *points, size_t stride, const uint8_t *const rows[4],
                  const size_t columns[4], size_t channels) {
    for (size_t c = 0; c < channels; c += WIDTH, points += GRAFT_INT8_ROWS * WIDTH) {
        vi16 across[4][4], pixels[4];
        EACH(i, 4) {
            EACH(j, 4) pixels[j] = vi16_load_u8(rows[i] + columns[j] + c);
            EACH(j, 4) across[j][i] = input_point(pixels, j);
        }
        EACH(j, 4)
        EACH(i, 4) vi32_store(points + (4 * i + j) * stride, (vi32)input_point(across[j], i));
    }
}

VEC_INLINE void multiply_group(int32_t *products, const int16_t *x, const int16_t *w,
                               size_t channels, const char *ahead, size_t step, size_t rows) {
    vi32 sum[GRAFT_INT8_ROWS][2] = {0};
    for (; channels; channels -= WIDTH, x += GRAFT_INT8_ROWS * WIDTH) EACH(k, WIDTH / 2) {
            if (k % 2 == 0) vec_prefetch_l2(ahead), ahead += step;
            vi16 weights[2];
            EACH(v, 2) weights[v] = (vi16)vi32_load(w + v * WIDTH);
            EACH(r, rows) vec_add_pair(sum[r], x + r * WIDTH + 2 * k, weights);
            w += 2 * WIDTH;
        }
    EACH(r, rows)
    EACH(v, 2) vi32_store(products + r * GRAFT_INT8_POINTS * WIDTH + v * LANES, sum[r][v]);
}

static void multiply(int32_t *products, const int16_t *x, size_t tiles, const int16_t *w,
                     size_t channels) {
    const size_t groups = graft_ceil_div(tiles, GRAFT_INT8_ROWS);
    const size_t step = GRAFT_MIN(graft_ceil_div(2 * GRAFT_ALIGN, groups), GRAFT_ALIGN);
    for (size_t p = 0; p < GRAFT_INT8_POINTS; p++, w += channels * WIDTH) {
        const char *ahead = (const char *)(w + channels * WIDTH);
        for (size_t t = 0; t < tiles; t += GRAFT_INT8_ROWS) {
            int32_t *to = products + (t * GRAFT_INT8_POINTS + p) * WIDTH;
            switch (tiles - t) {
            case 1: multiply_group(to, x, w, channels, ahead, step, 1); break;
            case 2: multiply_group(to, x, w, channels, ahead, step, 2); break;
            case 3: multiply_group(to, x, w, channels, ahead, step, 3); break;
            case 4: multiply_group(to, x, w, channels, ahead, step, 4); break;
            case 5: multiply_group(to, x, w, channels, ahead, step, 5); break;
            default: multiply_group(to, x, w, channels, ahead, step, GRAFT_INT8_ROWS);
            }
            x += GRAFT_INT8_ROWS * channels, ahead += step * channels / 4;
        }
    }
}

VEC_INLINE void output_half(int32_t *sums, const int32_t *products, size_t tiles, bool lower,
                            const int32_t *start) {
    for (; tiles; tiles--, products += GRAFT_INT8_POINTS * WIDTH, sums += 2 * GRAFT_INT8_PANEL)
        EACH(v, 2) {
            vu32 m[3], down[4];
            EACH(j, 4) {
                EACH(i, 3)
                m[i] = (vu32)vi32_load(products + (4 * (i + lower) + j) * WIDTH + v * LANES);
                down[j] = lower ? m[0] - m[1] - m[2] : m[0] + m[1] + m[2];
            }
            vi32 first = vi32_load(start + v * LANES);
            vi32_store(sums + v * LANES, vi32_add(first, (vi32)(down[0] + down[1] + down[2]) >> 2));
            vi32_store(sums + GRAFT_INT8_PANEL + v * LANES,
                       vi32_add(first, (vi32)(down[1] - down[2] - down[3]) >> 2));
        }
}

static void output(int32_t *sums, const int32_t *products, size_t tiles, bool lower,
                   const int32_t *start) {
    if (lower)
        output_half(sums, products, tiles, true, start);
    else
        output_half(sums, products, tiles, false, start);
}

const graft_int8_winograd_kernels ISA(int8_winograd) = {input, multiply, output};
#else
const graft_int8_winograd_kernels ISA(int8_winograd) = {0};
#endif
