#ifndef GRAFT_BASE_SPLIT_H
#define GRAFT_BASE_SPLIT_H

#include <string.h>

/* Cuts `*rest` at its first separator, and gives what came before. NULL past the last field. */
static inline char *graft_next_field(char **rest, const char *separators) {
    char *field = *rest;
    if (!field) return NULL;
    *rest = strpbrk(field, separators);
    if (*rest) *(*rest)++ = '\0';
    return field;
}

#endif
