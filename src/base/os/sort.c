#include "base/os/sort.h"
#include <stdlib.h>

#if defined(_WIN32) || defined(__APPLE__)
typedef struct order {
    graft_compare_fn *compare;
    void *context;
} order;

static int with_context_first(void *arg, const void *left, const void *right) {
    const order *o = arg;
    return o->compare(left, right, o->context);
}
#endif

void graft_sort(void *items, size_t count, size_t size, graft_compare_fn *compare, void *context) {
#if defined(_WIN32)
    qsort_s(items, count, size, with_context_first, &(order){compare, context});
#elif defined(__APPLE__)
    qsort_r(items, count, size, &(order){compare, context}, with_context_first);
#else
    qsort_r(items, count, size, compare, context);
#endif
}
