#include "support/files.h"
#include "base/os/file.h"
#include "support/pattern.h"
#include "support/text.h"
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static graft_status system_error(cli *app, const char *path) {
    return graft_fail(app->cx, GRAFT_IO, "%s: %s", path, strerror(errno));
}

graft_status cli_read_file(cli *app, const char *path, graft_string *contents) {
    enum { CHUNK = 1 << 16 };
    FILE *file = graft_open_stream(path, "rb");
    if (!file) return system_error(app, path);
    graft_buffer buffer = {0};
    size_t size = 0, got = CHUNK;
    while (got == CHUNK && graft_buffer_extend(app->cx, &buffer, size + CHUNK) == GRAFT_OK) {
        got = fread((char *)buffer.data + size, 1, CHUNK, file);
        size += got;
    }
    if (ferror(file)) system_error(app, path);
    fclose(file);
    *contents = (graft_string){graft_arena_copy(app->cx, &app->arena, buffer.data, size), size};
    graft_buffer_free(&buffer);
    return app->cx->status;
}

const char *cli_read_text(cli *app, const char *path) {
    static const char bom[] = "\xef\xbb\xbf";
    graft_string file = {0};
    if (cli_read_file(app, path, &file) != GRAFT_OK) return NULL;
    if (strlen(file.data) == file.len)
        return file.data + (strncmp(file.data, bom, strlen(bom)) == 0 ? strlen(bom) : 0);
    graft_fail(app->cx, GRAFT_INVALID, "%s: holds zero bytes, as UTF-16 does; save it as UTF-8",
               path);
    return NULL;
}

FILE *cli_create_file(cli *app, const char *path) {
    FILE *file = strcmp(path, "-") == 0 ? stdout : graft_open_stream(path, "wb");
    if (!file) system_error(app, path);
    return file;
}

graft_status cli_close_file(cli *app, FILE *file, const char *path) {
    bool failed = ferror(file);
    if (file != stdout && (fclose(file) != 0 || failed)) return system_error(app, path);
    return app->cx->status;
}

graft_status cli_make_folder(cli *app, const char *path) {
    for (size_t len = 1; len <= strlen(path); len++) {
        if (path[len] && !strchr(GRAFT_SEPARATORS, path[len])) continue;
        const char *folder = cli_format(app, "%.*s", (int)len, path);
        /* A drive or a server cannot be made, and need not be: only the last part must succeed. */
        if (!graft_make_folder(folder) && errno != EEXIST && !path[len])
            return system_error(app, path);
    }
    return GRAFT_OK;
}

bool cli_exists(const char *path) { return graft_file_size(path) >= 0; }

typedef struct listing {
    cli *app;
    const char *pattern;
    cli_names *names;
} listing;

static void consider(void *arg, const char *name) {
    const listing *l = arg;
    if (*name != '.' && cli_matches(l->pattern, name))
        (void)CLI_PUSH(l->app, *l->names, cli_format(l->app, "%s", name));
}

/* Where two names first differ within numbers, the one with fewer digits comes first. */
static int naturally(const void *left, const void *right) {
    static const char digits[] = "0123456789";
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    bool in_number = false;
    for (; *a && *a == *b; a++, b++) in_number = isdigit((unsigned char)*a);
    size_t a_digits = strspn(a, digits), b_digits = strspn(b, digits);
    if (a_digits != b_digits && (in_number || (a_digits && b_digits)))
        return a_digits < b_digits ? -1 : 1;
    return strcmp(a, b);
}

graft_status cli_list_folder(cli *app, const char *path, const char *pattern, cli_names *names) {
    if (!graft_list_folder(path, consider, &(listing){app, pattern, names}))
        return system_error(app, path);
    if (names->len) qsort((void *)names->at, names->len, sizeof *names->at, naturally);
    return app->cx->status;
}
