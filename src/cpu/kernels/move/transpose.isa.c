/* Transposes one plane in registers. */
#include "cpu/kernels/move/vec_copy.h"

static void transpose_words(char *dst, const char *src, graft_copy_plane p) {
    EACH_BLOCK(r, p.rows.count, LANES) {
        EACH_BLOCK(c, p.columns.count, LANES) {
            vf32 v[LANES];
            UNROLL for (int i = 0; i < LANES; i++) v[i] =
                vf32_load(src + (c + i) * p.columns.src + r * 4);
            vf32_transpose(v);
            UNROLL for (int i = 0; i < LANES; i++)
                vf32_store(dst + (r + i) * p.rows.dst + c * 4, v[i]);
        }
    }
}

/* Every instruction set shuffles 16-byte vectors cheaply, whatever the size of their units. */
typedef uint8_t chunk __attribute__((vector_size(16)));

/* Where byte i of one half of the result comes from, in two chunks side by side. */
#define ZIP(unit, half, i) \
    ((i) / (unit) % 2 * 16 + (half)*8 + (i) / (unit) / 2 * (unit) + (i) % (unit))
#define UNZIP(unit, half, i) (((i) / (unit)*2 + (half)) * (unit) + (i) % (unit))

#define FOUR(f, u, h, i) f(u, h, i), f(u, h, (i) + 1), f(u, h, (i) + 2), f(u, h, (i) + 3)
#define HALF(f, u, h)                                                                   \
    __builtin_shufflevector(a, b, FOUR(f, u, h, 0), FOUR(f, u, h, 4), FOUR(f, u, h, 8), \
                            FOUR(f, u, h, 12))
#define HALVES(f, u) (*first = HALF(f, u, 0), *second = HALF(f, u, 1))

VEC_INLINE void zip(chunk *first, chunk *second, chunk a, chunk b, int64_t unit, bool undo) {
    switch (unit) {
    case 1: undo ? HALVES(UNZIP, 1) : HALVES(ZIP, 1); break;
    case 2: undo ? HALVES(UNZIP, 2) : HALVES(ZIP, 2); break;
    case 4: undo ? HALVES(UNZIP, 4) : HALVES(ZIP, 4); break;
    default: HALVES(ZIP, 8); /* its own inverse */
    }
}

/* Transposes a matrix that has `rows` rows, a power of 2, and fills `count` chunks; or undoes that.
 * A perfect shuffle doubles each unit's position modulo the last one, so log2(rows) of them do it.
 */
VEC_INLINE void riffle(chunk *v, int64_t count, int64_t rows, int64_t unit, bool undo) {
    chunk next[16];
    UNROLL for (int round = 0; round < __builtin_ctzll((uint64_t)rows); round++) {
        UNROLL for (int64_t i = 0; i < count / 2; i++) {
            if (undo)
                zip(&next[i], &next[i + count / 2], v[2 * i], v[2 * i + 1], unit, true);
            else
                zip(&next[2 * i], &next[2 * i + 1], v[i], v[i + count / 2], unit, false);
        }
        UNROLL for (int64_t i = 0; i < count; i++) v[i] = next[i];
    }
}

VEC_INLINE void transpose_chunks(char *dst, const char *src, graft_copy_plane p, int64_t unit) {
    const int64_t n = 16 / unit;
    EACH_BLOCK(r, p.rows.count, n) {
        EACH_BLOCK(c, p.columns.count, n) {
            chunk v[16];
            UNROLL for (int64_t i = 0; i < n; i++)
                memcpy(&v[i], src + (c + i) * p.columns.src + r * unit, 16);
            riffle(v, n, n, unit, false);
            UNROLL for (int64_t i = 0; i < n; i++)
                memcpy(dst + (r + i) * p.rows.dst + c * unit, &v[i], 16);
        }
    }
}

/* Pixels of a few channels, to and from one plane for each: two chunks of every plane at a time. */
VEC_INLINE void to_planes(char *dst, const char *src, graft_copy_plane p, int64_t channels,
                          int64_t unit) {
    EACH_BLOCK(at, p.columns.count * unit, 32) {
        chunk v[8];
        UNROLL for (int64_t i = 0; i < 2 * channels; i++)
            memcpy(&v[i], src + at * channels + i * 16, 16);
        riffle(v, 2 * channels, 32 / unit, unit, false);
        UNROLL for (int64_t i = 0; i < 2 * channels; i++)
            memcpy(dst + i / 2 * p.rows.dst + at + i % 2 * 16, &v[i], 16);
    }
}

VEC_INLINE void to_pixels(char *dst, const char *src, graft_copy_plane p, int64_t channels,
                          int64_t unit) {
    EACH_BLOCK(at, p.rows.count * unit, 32) {
        chunk v[8];
        UNROLL for (int64_t i = 0; i < 2 * channels; i++)
            memcpy(&v[i], src + i / 2 * p.columns.src + at + i % 2 * 16, 16);
        riffle(v, 2 * channels, channels == 3 ? 32 / unit : channels, unit, channels == 3);
        UNROLL for (int64_t i = 0; i < 2 * channels; i++)
            memcpy(dst + at * channels + i * 16, &v[i], 16);
    }
}

VEC_INLINE bool transpose_channels(char *dst, const char *src, const graft_copy_plane *p,
                                   int64_t channels, int64_t unit) {
    if (p->rows.count == channels && p->columns.src == channels * unit &&
        p->columns.count >= 32 / unit)
        to_planes(dst, src, *p, channels, unit);
    else if (p->columns.count == channels && p->rows.dst == channels * unit &&
             p->rows.count >= 32 / unit)
        to_pixels(dst, src, *p, channels, unit);
    else
        return false;
    return true;
}

VEC_INLINE void transpose_units(char *dst, const char *src, const graft_copy_plane *p,
                                int64_t unit) {
    int64_t side = GRAFT_MIN(p->rows.count, p->columns.count);
    if (unit <= 4 &&
        (transpose_channels(dst, src, p, 2, unit) || transpose_channels(dst, src, p, 3, unit) ||
         transpose_channels(dst, src, p, 4, unit)))
        return;
    if (unit == 4 && side >= LANES)
        transpose_words(dst, src, *p);
    else if (side >= 16 / unit)
        transpose_chunks(dst, src, *p, unit);
    else
        ISA(move_plane)(dst, src, p);
}

void ISA(transpose_plane)(char *dst, const char *src, const graft_copy_plane *p) {
    switch (p->unit) {
    case 1: transpose_units(dst, src, p, 1); break;
    case 2: transpose_units(dst, src, p, 2); break;
    case 4: transpose_units(dst, src, p, 4); break;
    case 8: transpose_units(dst, src, p, 8); break;
    default: ISA(move_plane)(dst, src, p);
    }
}
