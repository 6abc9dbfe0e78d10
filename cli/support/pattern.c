#include "support/pattern.h"
#include <stddef.h>

static unsigned char take(const char **pattern) {
    if (**pattern == '\\' && (*pattern)[1]) ++*pattern;
    return (unsigned char)*(*pattern)++;
}

/* Moves past the set at `*pattern`. False, and no move, if its bracket is never closed. */
static bool take_set(const char **pattern, unsigned char c, bool *matches) {
    const char *at = *pattern + 1;
    bool negated = *at == '!' || *at == '^', found = false;
    at += negated;
    do {
        if (!*at) return false;
        unsigned char low = take(&at), high = low;
        if (*at == '-' && at[1] && at[1] != ']') at++, high = take(&at);
        found |= low <= c && c <= high;
    } while (*at != ']');
    *pattern = at + 1;
    *matches = found != negated;
    return true;
}

static bool take_one(const char **pattern, unsigned char c) {
    bool matches = **pattern == '?';
    if (**pattern == '[' && take_set(pattern, c, &matches)) return matches;
    return take(pattern) == c || matches;
}

/* After a mismatch, only the latest star has to take one more character. */
bool cli_matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *resume = NULL;
    while (*name || *pattern == '*') {
        if (*pattern == '*')
            after_star = ++pattern, resume = name;
        else if (*pattern && take_one(&pattern, (unsigned char)*name))
            name++;
        else if (after_star)
            pattern = after_star, name = ++resume;
        else
            return false;
    }
    return !*pattern;
}
