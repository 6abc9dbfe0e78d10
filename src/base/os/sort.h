/* qsort with a context, which each C library spells in its own way. */
#ifndef GRAFT_BASE_OS_SORT_H
#define GRAFT_BASE_OS_SORT_H

#include <stddef.h>

typedef int graft_compare_fn(const void *left, const void *right, void *context);

/* Equal items end in any order. */
void graft_sort(void *items, size_t count, size_t size, graft_compare_fn *compare, void *context);

#endif
