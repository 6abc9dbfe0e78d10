/* Lists in the text of an option, whose items name tensors, and so may hold any character. */
#ifndef GRAFT_BASE_ITEMS_H
#define GRAFT_BASE_ITEMS_H

#include "base/ctx.h"

typedef struct graft_items {
    const char *rest; /* NULL past the last item */
    const char *separators;
    bool (*fits)(const void *arg, const char *item); /* whether the model has what it names */
    const void *arg;
    char ended_by; /* the separator after the latest item, or zero */
} graft_items;

/* The next item, which may be empty, in `arena`. NULL past the last, or on failure.
 *
 * An item ends at the first separator at which it fits. So plain splitting comes first, and a
 * backslash before a separator is needed only where the part before that is a name too. */
char *graft_next_item(graft_ctx *cx, graft_arena *arena, graft_items *items);

/* The name with a backslash before each semicolon and bar; empty on failure. */
const char *graft_escape_item(graft_ctx *cx, graft_arena *arena, const char *name);

#endif
