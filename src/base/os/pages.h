/* Memory from the system. base/memory.h is what the rest of graft allocates with. */
#ifndef GRAFT_BASE_OS_PAGES_H
#define GRAFT_BASE_OS_PAGES_H

#include <stddef.h>

/* Zeroed pages, huge ones if there are enough; NULL if there are none. */
void *graft_pages_map(size_t size);
void graft_pages_unmap(void *pages, size_t size);
size_t graft_page_size(void);

/* A smaller block, from the C library's heap; NULL if there is none. */
void *graft_aligned_alloc(size_t size, size_t alignment);
void graft_aligned_free(void *block);

#endif
