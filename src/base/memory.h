/* All of graft's memory: counted blocks, arenas, and growing arrays. A failed allocation returns
 * NULL and records GRAFT_NO_MEMORY, or GRAFT_LIMIT past the cap, in the context. */
#ifndef GRAFT_BASE_MEMORY_H
#define GRAFT_BASE_MEMORY_H

#include <graft/plugin.h>
#include <stdatomic.h>

#define GRAFT_ALIGN 64 /* a cache line, and the widest vector */

#define GRAFT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GRAFT_MAX(a, b) ((a) > (b) ? (a) : (b))
static inline size_t graft_ceil_div(size_t n, size_t d) { return n / d + (n % d != 0); }
static inline size_t graft_round_up(size_t n, size_t d) { return graft_ceil_div(n, d) * d; }

/* What one model and its runners have allocated. It outlives every block counted in it. */
typedef struct graft_heap {
    atomic_size_t used;
    size_t cap; /* 0: none */
} graft_heap;

/* Uninitialised and aligned to GRAFT_ALIGN. Large blocks ask for huge pages. */
void *graft_alloc(graft_ctx *cx, size_t count, size_t size);
void *graft_alloc_zeroed(graft_ctx *cx, size_t count, size_t size);
void graft_free(void *block);

/* A block that only grows. Zero is the empty buffer. */
typedef struct graft_buffer {
    void *data;
    size_t capacity;
} graft_buffer;

/* Reserves capacity for `size` bytes; the contents are lost if it has to grow. */
graft_status graft_buffer_reserve(graft_ctx *cx, graft_buffer *buffer, size_t size);
/* The same, but keeps the contents, and at least doubles when it grows. */
graft_status graft_buffer_extend(graft_ctx *cx, graft_buffer *buffer, size_t size);
void graft_buffer_free(graft_buffer *buffer);

/* Many allocations with one end of life. Zero is the empty arena. */
typedef struct graft_arena {
    struct graft_chunk *first, *current;
    size_t used; /* of the current chunk */
} graft_arena;

typedef struct graft_mark {
    struct graft_chunk *chunk;
    size_t used;
} graft_mark;

/* Zeroed and aligned to 16 bytes. Not NULL for a count of 0. */
void *graft_arena_alloc(graft_ctx *cx, graft_arena *arena, size_t count, size_t size);
/* Uninitialised and aligned to GRAFT_ALIGN. */
void *graft_arena_block(graft_ctx *cx, graft_arena *arena, size_t count, size_t size);
/* A copy followed by a zero byte. */
void *graft_arena_copy(graft_ctx *cx, graft_arena *arena, const void *bytes, size_t size);
char *graft_arena_printf(graft_ctx *cx, graft_arena *arena, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void graft_arena_free(graft_arena *arena);

/* Rewinding ends what was allocated since the mark, and keeps its memory for reuse. The zero mark
 * is the start. */
static inline graft_mark graft_arena_mark(const graft_arena *arena) {
    return (graft_mark){arena->current, arena->used};
}
static inline void graft_arena_rewind(graft_arena *arena, graft_mark mark) {
    arena->current = mark.chunk;
    arena->used = mark.used;
}

#define GRAFT_NEW(cx, arena, type, count) \
    ((type *)graft_arena_alloc(cx, arena, count, sizeof(type)))

/* An array that grows in an arena. Zero is the empty list. Growing moves the elements. */
#define GRAFT_LIST(type)      \
    struct {                  \
        type *at;             \
        size_t len, capacity; \
    }

/* Appends the element given by the last arguments, and is the status of doing so. */
#define GRAFT_PUSH(cx, arena, list, ...)                                  \
    (graft_list_grow(cx, arena, &(list).at, (list).len, &(list).capacity, \
                     sizeof(__typeof__(*(list).at)))                      \
         ? ((list).at[(list).len] = __VA_ARGS__, (list).len++, GRAFT_OK)  \
         : GRAFT_NO_MEMORY)
bool graft_list_grow(graft_ctx *cx, graft_arena *arena, void *at, size_t len, size_t *capacity,
                     size_t size);

#endif
