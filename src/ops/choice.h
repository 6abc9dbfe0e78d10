/* String attributes that name one of a few choices. */
#ifndef GRAFT_OPS_CHOICE_H
#define GRAFT_OPS_CHOICE_H

#include <graft/plugin.h>
#include <string.h>

/* The index of `value` in the NULL-terminated `choices`. An unset attribute is the first, and so is
 * an unknown one, which also records an error. */
static inline int graft_choose(graft_ctx *cx, const char *name, const char *value,
                               const char *const *choices) {
    if (!value || !*value) return 0;
    for (int i = 0; choices[i]; i++)
        if (strcmp(value, choices[i]) == 0) return i;
    graft_fail(cx, GRAFT_INVALID, "attribute '%s' cannot be '%s'", name, value);
    return 0;
}

#endif
