/* The frame of a compiled-model file: header, section table and checksums. The format is described
 * in docs/compiled-models.md. */
#ifndef GRAFT_STORE_CONTAINER_H
#define GRAFT_STORE_CONTAINER_H

#include "base/ctx.h"

#define GRAFT_FORMAT_VERSION 1

typedef enum graft_section_kind {
    /* The portable part, which every later release reads. */
    GRAFT_SECTION_OPTIONS = 1,
    GRAFT_SECTION_SOURCE = 2,
    GRAFT_SECTION_DATA_NAMES = 3,
    GRAFT_SECTION_DATA = 4,
    GRAFT_SECTION_PLUGINS = 5,
    /* The prepared part, which only the build that wrote it reads. */
    GRAFT_SECTION_TAG = 16,
    GRAFT_SECTION_GRAPH = 17,
    GRAFT_SECTION_WEIGHTS = 18
} graft_section_kind;

typedef struct graft_section {
    uint32_t kind;
    const char *data;
    size_t size;
    uint64_t checksum;
} graft_section;

/* It borrows the file's bytes. */
typedef struct graft_container {
    const char *bytes;
    bool mapped; /* by graft_map_file */
    const graft_section *sections;
    size_t count;
} graft_container;

bool graft_is_compiled(const void *bytes, size_t size);

/* Checks the header, the table, and the sections that hold no weights. */
graft_status graft_container_open(graft_ctx *cx, graft_arena *arena, const void *bytes, size_t size,
                                  graft_container *container);

/* The first section of a kind, or NULL. */
const graft_section *graft_find_section(const graft_container *container, graft_section_kind kind);

/* Checks every byte of the sections up to `last`, and the padding before them. */
graft_status graft_container_verify(graft_ctx *cx, const graft_container *container,
                                    graft_section_kind last);

/* A section to be written. Each of its pieces starts at a multiple of GRAFT_ALIGN. */
typedef struct graft_draft {
    graft_section_kind kind;
    const graft_string *pieces;
    size_t count;
} graft_draft;

/* Replaces the file at `path`, whole or not at all. */
graft_status graft_container_write(graft_ctx *cx, const char *path, const graft_draft *drafts,
                                   size_t count);

#endif
