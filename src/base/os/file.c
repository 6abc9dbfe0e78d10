#include "base/os/file.h"
#include "base/ctx.h"
#include "base/os/pages.h"
#include <string.h>

#define PIECE ((size_t)2 << 20)

typedef struct copy {
    char *to;
    const char *from;
} copy;

static void copy_pieces(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const copy *c = arg;
    for (size_t size; begin < end; begin += size) {
        size = GRAFT_MIN(PIECE, end - begin);
        memcpy(c->to + begin, c->from + begin, size);
        if (size >= graft_page_size()) graft_release_pages(c->from + begin, size);
    }
}

void graft_copy_mapped(graft_ctx *cx, void *to, const void *data, size_t size) {
    graft_parallel_for(cx, size, PIECE, copy_pieces, &(copy){to, data});
}
