#include "base/os/pages.h"
#include "base/memory.h"
#include "base/os/posix/posix.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE ((size_t)2 << 20)

void *graft_pages_map(size_t size) {
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    size = graft_round_up(size, graft_page_size());
    char *raw =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (raw == MAP_FAILED) return NULL;
    if (!slack) return raw;
    size_t lead = -(uintptr_t)raw & (HUGE_PAGE - 1);
    if (lead) munmap(raw, lead);
    munmap(raw + lead + size, slack - lead);
    graft_ask_for_huge_pages(raw + lead, size);
    return raw + lead;
}

void graft_pages_unmap(void *pages, size_t size) { munmap(pages, size); }
size_t graft_page_size(void) { return (size_t)getpagesize(); }

void *graft_aligned_alloc(size_t size, size_t alignment) {
    void *block;
    return posix_memalign(&block, alignment, size) == 0 ? block : NULL;
}

void graft_aligned_free(void *block) { free(block); }
