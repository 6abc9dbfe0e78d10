/* numpy's .npz format: a zip archive of .npy files. */
#include "base/os/file.h"
#include "formats/npy.h"
#include "formats/values.h"
#include "support/files.h"
#include "support/text.h"
#include <minizip/unzip.h>
#include <string.h>

/* The buffer grows with what really comes: the size that an archive states may be any number. */
static graft_status inflate_member(graft_ctx *cx, unzFile zip, graft_buffer *buffer, size_t *size) {
    enum { CHUNK = 1 << 20 };
    GRAFT_REQUIRE(cx, unzOpenCurrentFile(zip) == UNZ_OK,
                  "is packed in a way that numpy does not use");
    int got = 1;
    for (*size = 0; got > 0; *size += (size_t)GRAFT_MAX(got, 0)) {
        GRAFT_TRY(graft_buffer_extend(cx, buffer, *size + CHUNK));
        got = unzReadCurrentFile(zip, (char *)buffer->data + *size, CHUNK);
    }
    GRAFT_REQUIRE(cx, got == 0 && unzCloseCurrentFile(zip) == UNZ_OK, "is damaged");
    return GRAFT_OK;
}

static graft_status read_member(cli *app, unzFile zip, graft_buffer *buffer, cli_tensors *values) {
    unz_file_info64 info;
    char *name = NULL;
    if (unzGetCurrentFileInfo64(zip, &info, NULL, 0, NULL, 0, NULL, 0) == UNZ_OK)
        name = CLI_NEW(app, char, info.size_filename + 1);
    GRAFT_REQUIRE(app->cx, name, "its list of members is damaged");
    unzGetCurrentFileInfo64(zip, NULL, name, info.size_filename, NULL, 0, NULL, 0);
    if (cli_has_extension(name, ".npy")) *strrchr(name, '.') = '\0';

    cli_named value = {.name = name};
    size_t size = 0;
    if (inflate_member(app->cx, zip, buffer, &size) != GRAFT_OK ||
        cli_decode_npy(app, (graft_string){buffer->data, size}, &value.tensor) != GRAFT_OK)
        return graft_annotate(app->cx, "member '%s'", name);
    return CLI_PUSH(app, *values, value);
}

static void *open_archive(void *user, const void *path, int mode) {
    (void)user, (void)mode;
    return graft_open_stream(path, "rb");
}

graft_status cli_read_archive(cli *app, const char *path, cli_tensors *values) {
    zlib_filefunc64_def functions;
    fill_fopen64_filefunc(&functions);
    functions.zopen64_file = open_archive;
    unzFile zip = unzOpen2_64(path, &functions);
    if (!zip)
        return graft_fail(app->cx, GRAFT_INVALID, "%s: %s", path,
                          cli_exists(path) ? "is not a .npz archive, or is cut short"
                                           : "No such file or directory");
    graft_buffer buffer = {0};
    int step = unzGoToFirstFile(zip);
    while (step == UNZ_OK && read_member(app, zip, &buffer, values) == GRAFT_OK)
        step = unzGoToNextFile(zip);
    if (step != UNZ_END_OF_LIST_OF_FILE)
        graft_fail(app->cx, GRAFT_INVALID, "its list of members is damaged");
    graft_buffer_free(&buffer);
    unzClose(zip);
    return graft_annotate(app->cx, "%s", path);
}
