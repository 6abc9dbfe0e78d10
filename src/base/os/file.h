/* Paths, folders, and files mapped for reading. On Windows a path is UTF-8. */
#ifndef GRAFT_BASE_OS_FILE_H
#define GRAFT_BASE_OS_FILE_H

#include <graft/plugin.h>
#include <stdio.h>

/* What may stand between the parts of a path. A real path has only the first. */
#ifdef _WIN32
#define GRAFT_SEPARATORS "/\\"
#else
#define GRAFT_SEPARATORS "/"
#endif

/* A path, or the folder that holds it, without symbolic links and in scratch memory. NULL, with
 * errno set, if nothing is there. Both take NULL. */
char *graft_real_path(graft_ctx *cx, const char *path);
char *graft_real_folder(graft_ctx *cx, const char *path);

/* Whether replacing `target` would replace the file that `path`, which may be NULL, leads to. */
bool graft_same_file(const char *path, const char *target);

/* These set errno when they fail. */
FILE *graft_open_stream(const char *path, const char *mode); /* as fopen */
int64_t graft_file_size(const char *path);                   /* -1 if nothing is there */
bool graft_make_folder(const char *path);
bool graft_remove(const char *path); /* a file, or an empty folder */
/* Visits what is in a folder, in no order. */
bool graft_list_folder(const char *path, void (*visit)(void *arg, const char *name), void *arg);

typedef struct graft_mapping {
    const uint8_t *data; /* NULL for an empty file */
    size_t size;
} graft_mapping;

/* Maps a regular file. The error gives the cause; the caller adds the name. */
graft_status graft_map_file(graft_ctx *cx, const char *path, graft_mapping *mapping);
void graft_unmap(graft_mapping *mapping);

/* Takes the pages under a part of a mapping out of this process. They return if read again. Only
 * for bytes that graft_map_file mapped. */
void graft_release_pages(const void *data, size_t size);

/* Copies such bytes, and releases their pages as it goes, so that they are never in memory twice.
 */
void graft_copy_mapped(graft_ctx *cx, void *to, const void *data, size_t size);

#endif
