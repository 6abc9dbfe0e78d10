#include "base/ctx.h"
#include "base/os/pages.h"
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_BLOCK ((size_t)1 << 50)

/* Under AddressSanitizer every allocation is its own malloc, so that overruns show. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define GUARDED 1
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define GUARDED 1
#endif
#ifndef GUARDED
#define GUARDED 0
#endif

/* Larger blocks bypass malloc, which would keep their pages after they are freed. */
#define MAP_THRESHOLD (GUARDED ? SIZE_MAX : (size_t)256 << 10)
#define FIRST_CHUNK (GUARDED ? 0 : (size_t)4 << 10)
#define LARGEST_CHUNK (GUARDED ? 0 : ((size_t)2 << 20) - 2 * GRAFT_ALIGN) /* one huge page */

/* Stands GRAFT_ALIGN bytes before a block. */
typedef struct header {
    size_t size; /* with the header */
    graft_heap *heap;
} header;

static bool total_size(graft_ctx *cx, size_t count, size_t size, size_t *total) {
    if (!__builtin_mul_overflow(count, size, total) && *total <= MAX_BLOCK) return true;
    graft_fail(cx, GRAFT_NO_MEMORY, "out of memory: %zu items of %zu bytes", count, size);
    return false;
}

void *graft_alloc(graft_ctx *cx, size_t count, size_t size) {
    size_t total;
    if (!total_size(cx, count, size, &total)) return NULL;
    total += GRAFT_ALIGN;
    graft_heap *heap = cx->heap;
    size_t used = heap ? atomic_fetch_add(&heap->used, total) + total : 0;
    if (heap && heap->cap && used > heap->cap) {
        graft_fail(cx, GRAFT_LIMIT, "%zu more bytes would pass the limit max_memory (%zu bytes)",
                   total, heap->cap);
    } else {
        header *h = total >= MAP_THRESHOLD ? graft_pages_map(total)
                                           : graft_aligned_alloc(total, GRAFT_ALIGN);
        if (h) {
            *h = (header){total, heap};
            return (char *)h + GRAFT_ALIGN;
        }
        graft_fail(cx, GRAFT_NO_MEMORY, "out of memory: cannot allocate %zu bytes", total);
    }
    if (heap) atomic_fetch_sub(&heap->used, total);
    return NULL;
}

void *graft_alloc_zeroed(graft_ctx *cx, size_t count, size_t size) {
    void *block = graft_alloc(cx, count, size);
    if (block && count * size < MAP_THRESHOLD) memset(block, 0, count * size);
    return block;
}

void graft_free(void *block) {
    if (!block) return;
    header *h = (header *)((char *)block - GRAFT_ALIGN);
    if (h->heap) atomic_fetch_sub(&h->heap->used, h->size);
    if (h->size >= MAP_THRESHOLD)
        graft_pages_unmap(h, h->size);
    else
        graft_aligned_free(h);
}

graft_status graft_buffer_reserve(graft_ctx *cx, graft_buffer *buffer, size_t size) {
    if (buffer->data && size <= buffer->capacity) return GRAFT_OK;
    /* A size that creeps up, as a decoder's does, should not allocate each time. */
    if (buffer->data && !GUARDED && size <= MAX_BLOCK) size += size / 8;
    graft_buffer_free(buffer);
    buffer->data = graft_alloc(cx, size, 1);
    if (!buffer->data) return cx->status;
    buffer->capacity = size;
    return GRAFT_OK;
}

graft_status graft_buffer_extend(graft_ctx *cx, graft_buffer *buffer, size_t size) {
    if (buffer->data && size <= buffer->capacity) return GRAFT_OK;
    size = GRAFT_MAX(size, 2 * buffer->capacity);
    void *data = graft_alloc(cx, size, 1);
    if (!data) return cx->status;
    if (buffer->data) memcpy(data, buffer->data, buffer->capacity);
    graft_free(buffer->data);
    *buffer = (graft_buffer){data, size};
    return GRAFT_OK;
}

void graft_buffer_free(graft_buffer *buffer) {
    graft_free(buffer->data);
    *buffer = (graft_buffer){0};
}

/* Its bytes follow at GRAFT_ALIGN. */
struct graft_chunk {
    struct graft_chunk *next;
    size_t size;
};

static void free_chunks(struct graft_chunk *chunk) {
    while (chunk) {
        struct graft_chunk *next = chunk->next;
        graft_free(chunk);
        chunk = next;
    }
}

/* Moves on to a chunk of at least `size` bytes: the next one that a rewind left, or a new one. */
static bool advance(graft_ctx *cx, graft_arena *arena, size_t size) {
    struct graft_chunk **link = arena->current ? &arena->current->next : &arena->first;
    if (!*link || (*link)->size < size || GUARDED) {
        size_t usual = arena->current ? 4 * arena->current->size : FIRST_CHUNK;
        if (usual > LARGEST_CHUNK) usual = LARGEST_CHUNK;
        if (*link && !GUARDED) size += size / 8;
        free_chunks(*link);
        size = GRAFT_MAX(size, usual);
        *link = graft_alloc(cx, size + GRAFT_ALIGN, 1);
        if (!*link) return false;
        **link = (struct graft_chunk){.size = size};
    }
    graft_arena_rewind(arena, (graft_mark){*link, 0});
    return true;
}

static void *take(graft_ctx *cx, graft_arena *arena, size_t count, size_t size, size_t align) {
    size_t total, start = (arena->used + align - 1) & ~(align - 1);
    if (!total_size(cx, count, size, &total)) return NULL;
    if (!arena->current || start + total > arena->current->size) {
        if (!advance(cx, arena, total)) return NULL;
        start = 0;
    }
    arena->used = start + total;
    return (char *)arena->current + GRAFT_ALIGN + start;
}

void *graft_arena_alloc(graft_ctx *cx, graft_arena *arena, size_t count, size_t size) {
    void *bytes = take(cx, arena, count, size, 16);
    return bytes ? memset(bytes, 0, count * size) : NULL;
}

void *graft_arena_block(graft_ctx *cx, graft_arena *arena, size_t count, size_t size) {
    return take(cx, arena, count, size, GRAFT_ALIGN);
}

void *graft_arena_copy(graft_ctx *cx, graft_arena *arena, const void *bytes, size_t size) {
    char *copy = take(cx, arena, size + 1, 1, 16);
    if (!copy) return NULL;
    if (size) memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *graft_arena_printf(graft_ctx *cx, graft_arena *arena, const char *format, ...) {
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    char *text = take(cx, arena, size ? size : SIZE_MAX, 1, 1);
    if (text) vsnprintf(text, size, format, again);
    va_end(again);
    va_end(args);
    return text;
}

void graft_arena_free(graft_arena *arena) {
    free_chunks(arena->first);
    *arena = (graft_arena){0};
}

bool graft_list_grow(graft_ctx *cx, graft_arena *arena, void *at, size_t len, size_t *capacity,
                     size_t size) {
    if (len < *capacity) return true;
    void *old, *grown = take(cx, arena, 2 * len + 4, size, 16);
    if (!grown) return false;
    memcpy(&old, at, sizeof old);
    if (len) memcpy(grown, old, len * size);
    memcpy(at, &grown, sizeof grown);
    *capacity = 2 * len + 4;
    return true;
}
