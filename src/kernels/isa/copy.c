/* Copies of one plane. Each loop is inlined for constant sizes, which turns memcpy into plain moves
 * and lets the compiler vectorise constant strides. */
#include "kernels/copy.h"
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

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

INLINE void move_unit(char *dst, const char *src, int64_t unit, int64_t piece) {
    const int64_t worth_a_call = 512;
    if (piece == 32 && unit > worth_a_call) {
        memcpy(dst, src, (size_t)unit);
        return;
    }
    memcpy(dst, src, (size_t)piece);
    if (piece == 32)
        for (int64_t at = piece; at < unit - piece; at += piece) memcpy(dst + at, src + at, 32);
    memcpy(dst + unit - piece, src + unit - piece, (size_t)piece); /* overlaps the one before */
}

INLINE void move_plane(char *dst, const char *src, graft_copy_axis rows, graft_copy_axis columns,
                       int64_t unit, int64_t piece) {
    for (int64_t r = 0; r < rows.count; r++) {
        char *restrict to = dst + r * rows.dst;
        const char *restrict from = src + r * rows.src;
        for (int64_t i = 0; i < columns.count; i++)
            move_unit(to + i * columns.dst, from + i * columns.src, unit, piece);
    }
}

static void move_any(char *dst, const char *src, const graft_copy_plane *p) {
#define MOVE(unit, piece) move_plane(dst, src, p->rows, p->columns, unit, piece)
    BY_UNIT(p->unit, MOVE)
#undef MOVE
}

static void gather(char *dst, const char *src, const int64_t *indices, size_t count, size_t size) {
    int64_t bytes = (int64_t)size;
#define GATHER(unit, piece)                      \
    for (int64_t i = 0; i < (int64_t)count; i++) \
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

const graft_copy_kernels ISA(copy) = {move_any, move_any, gather, scatter};
