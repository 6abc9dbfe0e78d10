/* An optimised graph as bytes. Only the build that wrote them reads them, so the encoding is free
 * to change: 64-bit words, and strings as a length, the bytes and a zero. Values are numbered as by
 * graft_graph_number. No shape inside the graph and no memory plan is stored. */
#ifndef GRAFT_STORE_GRAPH_CODEC_H
#define GRAFT_STORE_GRAPH_CODEC_H

#include "ir/graph.h"
#include "store/container.h"

/* The word that stands for an omitted input, and for data that follows in the stream itself. */
#define GRAFT_CODEC_NONE UINT64_MAX

typedef struct graft_encoded {
    graft_buffer stream;
    size_t size;
    GRAFT_LIST(graft_string) weights; /* the pieces of the section of weights, in scratch memory */
} graft_encoded;

/* A constant that lies in one of the `count` drafts, which have a piece each, is stored as a
 * reference to it. The section of weights must come right after those. Free `out->stream`. */
graft_status graft_encode_graph(graft_ctx *cx, const graft_graph *graph, const graft_draft *drafts,
                                size_t count, graft_encoded *out);

/* Fills module->main, whose constants and names borrow from the file. Trusts nothing. */
graft_status graft_decode_graph(graft_module *module, const graft_container *container,
                                const graft_section *section);

#endif
