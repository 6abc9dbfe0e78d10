#include "base/os/pages.h"
#include "base/os/windows/system.h"
#include <malloc.h>

/* Huge pages take a privilege that programs seldom have. */
void *graft_pages_map(size_t size) {
    return VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void graft_pages_unmap(void *pages, size_t size) {
    (void)size;
    VirtualFree(pages, 0, MEM_RELEASE);
}

size_t graft_page_size(void) { return 4096; }

void *graft_aligned_alloc(size_t size, size_t alignment) {
    return _aligned_malloc(size, alignment);
}
void graft_aligned_free(void *block) { _aligned_free(block); }
