/* Lays weights out as cpu/kernels/gemm/gemm_narrow.h describes. */
#include "base/dtype.h"
#include "base/os/pool.h"
#include "cpu/kernels/gemm/narrow_tile.h"
#include <string.h>

typedef struct job {
    graft_narrow_matrix w;
    graft_weight_source from;
    char *packed;
    size_t width;
} job;

/* To nearest even. The carry could turn a NaN into a number, so that is made quiet. */
static uint16_t round_to_bf16(uint32_t bits) {
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (uint16_t)((is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static uint16_t half_at(const graft_weight_source *from, graft_weight_format format, size_t index) {
    if (from->dtype == GRAFT_F32) {
        uint32_t bits;
        memcpy(&bits, (const char *)from->data + index * sizeof bits, sizeof bits);
        return round_to_bf16(bits);
    }
    uint16_t half;
    memcpy(&half, (const char *)from->data + index * sizeof half, sizeof half);
    if (from->dtype == GRAFT_BF16 || format == GRAFT_WEIGHTS_F16) return half;
    return (uint16_t)graft_encode_float(GRAFT_BF16, graft_decode_float(GRAFT_F16, half), false);
}

/* Each of these fills in rows [k, k + depth) of the columns from n on, in a zeroed group. */

static void pack_halves(const job *j, char *group, size_t k, size_t depth, size_t n,
                        size_t columns) {
    const graft_weight_source from = j->from;
    const graft_weight_format format = j->w.format;
    const size_t run = format == GRAFT_WEIGHTS_BF16 ? 2 : 1;
    for (size_t i = 0; i < depth; i++) {
        uint16_t *row = (uint16_t *)group + (i - i % run) * j->width + i % run;
        size_t first = (k + i) * from.k_stride + n * from.n_stride;
        for (size_t c = 0; c < columns; c++)
            row[c * run] = half_at(&from, format, first + c * from.n_stride);
    }
}

static uint32_t word_at(const job *j, size_t k, size_t count, size_t n) {
    const graft_weight_source *from = &j->from;
    const uint8_t *bytes = from->data;
    size_t bits = graft_weight_bits(j->w.format);
    uint32_t word = 0, mask = (1U << bits) - 1;
    if (from->dense_bits && !from->order && count * bits == 32) {
        memcpy(&word, bytes + (n * from->n_stride + k) * bits / 8, sizeof word);
        return word;
    }
    bool is_signed = from->dtype == GRAFT_I8 || from->dtype == GRAFT_I4 || from->dtype == GRAFT_I2;
    uint32_t flip = is_signed ? 1U << (bits - 1) : 0;
    for (size_t i = 0; i < count; i++) {
        size_t row = from->order ? (size_t)from->order[k + i] : k + i;
        size_t at = row * from->k_stride + n * from->n_stride;
        uint32_t code = from->dense_bits ? bytes[at * bits / 8] >> (at * bits % 8) : bytes[at];
        word |= ((code ^ flip) & mask) << (i * bits);
    }
    return word;
}

static void pack_values(char *to, size_t size, const graft_block_values *from, size_t block,
                        size_t n, size_t columns) {
    float row[GRAFT_WIDEST_STRIP];
    if (!size) return;
    for (size_t c = 0; c < columns; c++)
        row[c] = from->data[block * from->block_stride + (n + c) * from->column_stride];
    if (size == sizeof *row)
        memcpy(to, row, columns * size);
    else
        graft_convert(size == 1 ? GRAFT_U8 : GRAFT_F16, to, GRAFT_F32, row, columns);
}

static void pack_quants(const job *j, char *group, size_t k, size_t depth, size_t n,
                        size_t columns) {
    size_t in_word = 32 / graft_weight_bits(j->w.format), block = k / j->from.block;
    char *zeros = group + j->width * j->w.scale_size, *words = zeros + j->width * j->w.zero_size;
    pack_values(group, j->w.scale_size, &j->from.scales, block, n, columns);
    pack_values(zeros, j->w.zero_size, &j->from.zeros, block, n, columns);
    for (size_t i = 0; i < depth; i += in_word, words += j->width * sizeof(uint32_t)) {
        for (size_t c = 0; c < columns; c++) {
            uint32_t word = word_at(j, k + i, GRAFT_MIN(in_word, depth - i), n + c);
            memcpy(words + c * sizeof word, &word, sizeof word);
        }
    }
}

static void pack_strips(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_narrow_matrix *w = &j->w;
    size_t group_bytes = graft_group_bytes(w, j->width);
    char *group = j->packed + begin * graft_strip_bytes(w, j->width);
    for (size_t n = begin * j->width; n < end * j->width; n += j->width) {
        for (size_t k = 0; k < w->k; k += w->group, group += group_bytes) {
            size_t depth = GRAFT_MIN(w->group, w->k - k), columns = GRAFT_MIN(j->width, w->n - n);
            if (depth < w->group || columns < j->width) memset(group, 0, group_bytes);
            (w->scale_size ? pack_quants : pack_halves)(j, group, k, depth, n, columns);
        }
    }
}

void graft_narrow_pack(graft_ctx *cx, const graft_narrow_matrix *w, const graft_weight_source *from,
                       void *packed) {
    job j = {*w, *from, packed, graft_strip_width(cx)};
    graft_parallel_for(cx, graft_ceil_div(w->n, j.width), graft_grain(w->k * j.width), pack_strips,
                       &j);
}
