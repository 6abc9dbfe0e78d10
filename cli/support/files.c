#include "support/files.h"
#include "support/text.h"
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static graft_status system_error(cli *app, const char *path) {
    return graft_fail(app->cx, GRAFT_IO, "%s: %s", path, strerror(errno));
}

graft_status cli_read_file(cli *app, const char *path, graft_string *contents) {
    enum { CHUNK = 1 << 16 };
    FILE *file = fopen(path, "rb");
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
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "wb");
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
        if (path[len] != '/' && path[len] != '\0') continue;
        const char *folder = cli_format(app, "%.*s", (int)len, path);
        if (mkdir(folder, 0777) != 0 && errno != EEXIST) return system_error(app, folder);
    }
    return GRAFT_OK;
}

bool cli_exists(const char *path) { return access(path, F_OK) == 0; }

graft_status cli_list_folder(cli *app, const char *path, const char *pattern, cli_names *names) {
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0) return system_error(app, path);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            (void)CLI_PUSH(app, *names, cli_format(app, "%s", entries[i]->d_name));
        free(entries[i]);
    }
    free((void *)entries);
    return app->cx->status;
}
