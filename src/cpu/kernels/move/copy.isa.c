/* Copies of one plane. Each loop is inlined for constant sizes, which turns memcpy into plain moves
 * and lets the compiler vectorise constant strides. */
#include "cpu/kernels/move/vec_copy.h"

#define UNROLL_SMALL _Pragma("GCC unroll 4")

enum { VECTOR_BYTES = sizeof(vf32) };

/* Runs `call(unit, piece)` with a constant piece: unit is piece if that can be, and else less than
 * twice it. The widest piece also serves all larger units. */
#define BY_UNIT(unit, call)    \
    switch (unit) {            \
    case 1: call(1, 1); break; \
    case 2: call(2, 2); break; \
    case 3: call(3, 2); break; \
    case 4: call(4, 4); break; \
    case 8: call(8, 8); break; \
    default:                   \
        if ((unit) < 8)        \
            call(unit, 4);     \
        else if ((unit) < 16)  \
            call(unit, 8);     \
        else if ((unit) < 32)  \
            call(unit, 16);    \
        else                   \
            call(unit, 32);    \
    }

VEC_INLINE void move_unit(char *dst, const char *src, int64_t unit, int64_t piece) {
    const int64_t worth_a_call = 1024;
    if (piece == 32 && unit > worth_a_call) {
        memcpy(dst, src, (size_t)unit);
    } else if (piece == 32 && unit >= VECTOR_BYTES) {
        int64_t last = unit - VECTOR_BYTES;
        for (int64_t at = 0; at < last; at += VECTOR_BYTES)
            vi32_store(dst + at, vi32_load(src + at));
        vi32_store(dst + last, vi32_load(src + last));
    } else {
        memcpy(dst, src, (size_t)piece);
        memcpy(dst + unit - piece, src + unit - piece, (size_t)piece);
    }
}

VEC_INLINE void move_units(char *dst, const char *src, graft_copy_axis rows,
                           graft_copy_axis columns, int64_t unit, int64_t piece) {
    for (int64_t r = 0; r < rows.count; r++) {
        char *restrict to = dst + r * rows.dst;
        const char *restrict from = src + r * rows.src;
        UNROLL_SMALL for (int64_t i = 0; i < columns.count; i++)
            move_unit(to + i * columns.dst, from + i * columns.src, unit, piece);
    }
}

void ISA(move_plane)(char *dst, const char *src, const graft_copy_plane *p) {
    bool swap = p->columns.count < 8 && p->rows.count > p->columns.count; /* long loop inside */
    graft_copy_axis outer = swap ? p->columns : p->rows, inner = swap ? p->rows : p->columns;
    int64_t bytes = p->unit;
#define MOVE(unit, piece) move_units(dst, src, outer, inner, unit, piece)
    BY_UNIT(bytes, MOVE)
#undef MOVE
}

/* ---- Dense rows from a source that stands still, runs backwards or skips ---- */

VEC_INLINE void fill_rows(char *dst, const char *src, graft_copy_plane p, int64_t unit) {
    const uint64_t repeat = UINT64_MAX / (UINT64_MAX >> (64 - 8 * unit));
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
    for (int64_t r = 0; r < p.rows.count; r++) {
        uint64_t element = 0;
        memcpy(&element, src + r * p.rows.src, (size_t)unit);
        vi32 pattern = (vi32)((words){0} + element * repeat);
        EACH_BLOCK(at, p.columns.count * unit, VECTOR_BYTES) {
            vi32_store(dst + r * p.rows.dst + at, pattern);
        }
    }
}

#define LIST_2(f, i) f(i), f((i) + 1)
#define LIST_4(f, i) LIST_2(f, i), LIST_2(f, (i) + 2)
#define LIST_8(f, i) LIST_4(f, i), LIST_4(f, (i) + 4)
#define LIST_16(f, i) LIST_8(f, i), LIST_8(f, (i) + 8)
#define LIST(count, f) LIST_##count(f, 0)
/* Lane i of the result is lane f(i) of a and b side by side. */
#define SHUFFLE(count, a, b, f) __builtin_shufflevector(a, b, LIST(count, f))

#define BACKWARDS(i) (LANES - 1 - (i))
#define EVERY_OTHER(i) (2 * (i) + ((i) >= LANES / 2))

/* For 4-byte units. No load passes the last element that is wanted. */
VEC_INLINE void step_rows(char *dst, const char *src, graft_copy_plane p, int64_t step) {
    for (int64_t r = 0; r < p.rows.count; r++) {
        EACH_BLOCK(i, p.columns.count, LANES) {
            const char *from = src + r * p.rows.src + i * step * 4;
            vi32 first = vi32_load(step < 0 ? from - (VECTOR_BYTES - 4) : from);
            vi32_store(
                dst + r * p.rows.dst + i * 4,
                step < 0 ? SHUFFLE(LANES, first, first, BACKWARDS)
                         : SHUFFLE(LANES, first, vi32_load(from + VECTOR_BYTES - 4), EVERY_OTHER));
        }
    }
}

static void plane(char *dst, const char *src, const graft_copy_plane *p) {
    bool vectors = p->columns.dst == p->unit && p->columns.count * p->unit >= VECTOR_BYTES;
    bool still = vectors && p->columns.src == 0, words = vectors && p->unit == 4;
    if (still && p->unit == 1)
        fill_rows(dst, src, *p, 1);
    else if (still && p->unit == 2)
        fill_rows(dst, src, *p, 2);
    else if (still && p->unit == 4)
        fill_rows(dst, src, *p, 4);
    else if (still && p->unit == 8)
        fill_rows(dst, src, *p, 8);
    else if (words && p->columns.src == -4)
        step_rows(dst, src, *p, -1);
    else if (words && p->columns.src == 8)
        step_rows(dst, src, *p, 2);
    else
        ISA(move_plane)(dst, src, p);
}

/* ---- By index ---- */

static void gather(char *dst, const char *src, const int64_t *indices, size_t count, size_t size) {
    int64_t bytes = (int64_t)size;
#define GATHER(unit, piece)                                   \
    UNROLL_SMALL for (int64_t i = 0; i < (int64_t)count; i++) \
        move_unit(dst + i * (unit), src + indices[i] * (unit), unit, piece)
    BY_UNIT(bytes, GATHER)
#undef GATHER
}

static void scatter(char *dst, const char *src, const int64_t *indices, size_t count, size_t size) {
    int64_t bytes = (int64_t)size;
#define SCATTER(unit, piece)                     \
    for (int64_t i = 0; i < (int64_t)count; i++) \
    move_unit(dst + indices[i] * (unit), src + i * (unit), unit, piece)
    BY_UNIT(bytes, SCATTER)
#undef SCATTER
}

const graft_copy_kernels ISA(copy) = {plane, ISA(transpose_plane), gather, scatter};
