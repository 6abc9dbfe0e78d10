/* Tensor data in files beside the model. A model may name nothing outside its folder. */
#include "onnx/reader/near_miss.h"
#include "onnx/reader/reader.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Whether the path, as it is written, goes above where it starts. */
static bool climbs(const char *location) {
    int depth = 0;
    for (size_t len; *location && depth >= 0; location += len + (location[len] != '\0')) {
        len = strcspn(location, GRAFT_SEPARATORS);
        if (len == 2 && strncmp(location, "..", 2) == 0)
            depth--;
        else
            depth += len > 1 || (len == 1 && *location != '.');
    }
    return depth < 0;
}

static char *resolve_in(graft_ctx *cx, const char *folder, const char *location) {
    return graft_real_path(cx, graft_arena_printf(cx, &cx->scratch, "%s/%s", folder, location));
}

static bool lies_in(const char *path, const char *folder) {
    size_t len = strlen(folder);
    return strncmp(path, folder, len) == 0 &&
           (!path[len] || path[len] == '/' || folder[len - 1] == '/');
}

/* The option data_folder comes first. A model that is a symbolic link has two folders: the link's
 * and its target's. The Hugging Face cache links a model and its data into one folder of blobs. */
static graft_status locate(graft_reader *r, const char *location, const char **path) {
    graft_ctx *cx = r->cx;
    const char *model = r->source.path, *given = cx->options->data_folder;
    GRAFT_REQUIRE(cx, !strspn(location, GRAFT_SEPARATORS) && !climbs(location),
                  "must be a relative path inside the model's folder");
    GRAFT_REQUIRE(cx, model || given,
                  "a model in memory has no folder; name one with the option data_folder");
    bool in_given = !model || (given && *given && resolve_in(cx, given, location));
    const char *folder = in_given ? graft_real_path(cx, given) : graft_real_folder(cx, model);
    const char *target =
        model && folder ? graft_real_folder(cx, graft_real_path(cx, model)) : folder;
    if (!target)
        return graft_fail(cx, GRAFT_IO, "cannot find the model's folder: %s", strerror(errno));
    *path = resolve_in(cx, folder, location);
    if (!*path && errno == ENOENT) *path = resolve_in(cx, target, location);
    if (!*path && errno == ENOENT)
        return graft_fail(cx, GRAFT_IO,
                          "not found in %s; the model keeps its weights in this file, so copy it "
                          "along with the model",
                          folder);
    if (!*path) return graft_fail(cx, GRAFT_IO, "%s", strerror(errno));
    GRAFT_REQUIRE(cx, lies_in(*path, folder) || lies_in(*path, target),
                  "is a link that leads outside the model's folder");
    return GRAFT_OK;
}

static void report_missing(graft_reader *r, graft_onnx_file *file) {
    graft_ctx *cx = r->cx;
    graft_onnx_reporter reporter = r->source.reporter;
    graft_status status = graft_annotate(cx, "external data file '%s'", file->location);
    if (!reporter.report || (status != GRAFT_IO && status != GRAFT_INVALID)) return;
    reporter.report(reporter.user,
                    &(graft_onnx_fault){.status = status, .message = cx->error.message});
    graft_take_error(cx, NULL);
    file->missing = true;
}

/* A file of a compiled model is known by the location that it was stored under. */
static graft_status locate_embedded(graft_reader *r, const char *location, const char **path,
                                    graft_mapping *mapping) {
    const graft_onnx_file *stored = graft_table_get(r->source.embedded, location);
    GRAFT_REQUIRE(r->cx, stored, "is not in the compiled model");
    *path = stored->location;
    *mapping = stored->mapping;
    return GRAFT_OK;
}

static graft_status map_data(graft_ctx *cx, const char *path, graft_mapping *mapping) {
    GRAFT_TRY(graft_map_file(cx, path, mapping));
    return graft_check_downloaded(cx, (graft_string){(const char *)mapping->data, mapping->size});
}

/* Maps a file once, however the model spells it. */
static graft_onnx_file *open_file(graft_reader *r, const char *location) {
    graft_ctx *cx = r->cx;
    const char *path = NULL;
    graft_mapping mapping = {0};
    bool embedded = r->source.embedded;
    bool found = (embedded ? locate_embedded(r, location, &path, &mapping)
                           : locate(r, location, &path)) == GRAFT_OK &&
                 path;
    graft_onnx_file *file = found ? graft_table_get(&r->by_path, path) : NULL;
    if (file) return file;
    file = GRAFT_NEW(cx, r->arena, graft_onnx_file, 1);
    if (!file || GRAFT_PUSH(cx, r->arena, r->model->files, file) != GRAFT_OK) return NULL;
    *file = (graft_onnx_file){.location = location, .mapping = mapping, .embedded = embedded};
    if (!found || (!embedded && map_data(cx, path, &file->mapping) != GRAFT_OK))
        report_missing(r, file);
    else
        graft_table_put(cx, &cx->scratch, &r->by_path, path, file);
    return cx->status == GRAFT_OK ? file : NULL;
}

static graft_status parse_size(graft_ctx *cx, graft_pair pair, uint64_t *size) {
    char *end;
    *size = strtoull(pair.value, &end, 10);
    GRAFT_REQUIRE(cx, *pair.value >= '0' && *pair.value <= '9' && !*end && *size <= INT64_MAX,
                  "its external data has the %s '%s', which is not a size", pair.key, pair.value);
    return GRAFT_OK;
}

graft_status graft_read_external(graft_reader *r, graft_string tensor, size_t size,
                                 const char **bytes) {
    graft_ctx *cx = r->cx;
    const char *location = "";
    uint64_t offset = 0, length = 0;
    GRAFT_REQUIRE(cx, r->model, "a value file cannot have external data");
    GRAFT_EACH_FIELD (w, cx, tensor) {
        if (w.field != TENSOR_EXTERNAL) continue;
        graft_pair pair = graft_read_pair(r, graft_wire_bytes(&w));
        if (strcmp(pair.key, "location") == 0) location = pair.value;
        if (strcmp(pair.key, "offset") == 0) parse_size(cx, pair, &offset);
        if (strcmp(pair.key, "length") == 0) parse_size(cx, pair, &length);
    }
    GRAFT_TRY(cx->status);
    GRAFT_REQUIRE(cx, *location, "its external data has no location");
    GRAFT_REQUIRE(cx, length == 0 || length == size,
                  "has %llu bytes of external data, but its shape needs %zu",
                  (unsigned long long)length, size);
    graft_onnx_file *file = graft_table_get(&r->by_location, location);
    if (!file) {
        if (!(file = open_file(r, location))) return cx->status;
        GRAFT_TRY(GRAFT_PUSH(cx, r->arena, file->spellings, location));
        GRAFT_TRY(graft_table_put(cx, &cx->scratch, &r->by_location, location, file));
    }
    *bytes = NULL;
    if (file->missing) return GRAFT_OK;
    GRAFT_REQUIRE(cx, offset + size <= file->mapping.size,
                  "its %zu bytes at offset %llu run past the end of '%s', which has %zu", size,
                  (unsigned long long)offset, location, file->mapping.size);
    *bytes = size ? (const char *)file->mapping.data + offset : "";
    return GRAFT_OK;
}
