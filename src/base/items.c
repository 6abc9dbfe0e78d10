#include "base/items.h"
#include <string.h>

#define MOST_PARTS 256 /* of one name; a long list of unknown names must not take cubic time */

static char *unescaped(graft_ctx *cx, graft_arena *arena, const char *text, size_t len) {
    char *item = graft_arena_alloc(cx, arena, len + 1, 1), *to = item;
    for (size_t i = 0; item && i < len; i++)
        if (text[i] != '\\' || i + 1 == len || !strchr(",;|", text[i + 1])) *to++ = text[i];
    return item;
}

static bool fits(graft_ctx *cx, const graft_items *items, size_t len, bool literally) {
    graft_mark mark = graft_arena_mark(&cx->scratch);
    const char *item = literally ? graft_arena_copy(cx, &cx->scratch, items->rest, len)
                                 : unescaped(cx, &cx->scratch, items->rest, len);
    bool found = item && items->fits(items->arg, item);
    graft_arena_rewind(&cx->scratch, mark);
    return found;
}

static size_t next_end(const graft_items *items, size_t from) {
    return from + strcspn(items->rest + from, items->separators);
}

static char *take(graft_items *items, size_t end, char *item) {
    items->ended_by = items->rest[end];
    items->rest = items->ended_by ? items->rest + end + 1 : NULL;
    return item;
}

char *graft_next_item(graft_ctx *cx, graft_arena *arena, graft_items *items) {
    const char *text = items->rest;
    if (!text) return NULL;
    size_t first = next_end(items, 0), end = first;
    if (first == 0 || fits(cx, items, first, true))
        return take(items, first, graft_arena_copy(cx, arena, text, first));
    for (int parts = 0; parts < MOST_PARTS; parts++, end = next_end(items, end + 1)) {
        if (fits(cx, items, end, false)) return take(items, end, unescaped(cx, arena, text, end));
        if (!text[end]) break;
    }
    /* Nothing fits. An escaped separator still separates if a name stands before it. */
    for (end = first; text[end] && text[end - 1] == '\\'; end = next_end(items, end + 1))
        if (fits(cx, items, end - 1, false))
            return take(items, end, unescaped(cx, arena, text, end - 1));
    return take(items, end, unescaped(cx, arena, text, end));
}

const char *graft_escape_item(graft_ctx *cx, graft_arena *arena, const char *name) {
    char *item = graft_arena_alloc(cx, arena, 2 * strlen(name) + 1, 1);
    for (char *to = item; item && *name; *to++ = *name++)
        if (strchr(";|", *name)) *to++ = '\\';
    return item ? item : "";
}
