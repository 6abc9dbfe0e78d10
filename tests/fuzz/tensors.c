/* Fuzzes the command's readers of .npy, .npz, .pb and raw files. What they give is written out and
 * read again, and must come back the same. */
#include "base/tensor.h"
#include "formats/image.h"
#include "formats/npy.h"
#include "formats/values.h"
#include "onnx/reader/tensor_file.h"
#include "tree.h"
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void insist(bool condition, const char *what, const cli *app) {
    if (condition) return;
    fprintf(stderr, "%s: %s\n", what, app->cx->status ? app->cx->error.message : "no error");
    abort();
}

/* In one form for comparing: as a .pb file. */
static graft_string encoded(cli *app, const graft_tensor *value) {
    graft_buffer buffer = {0};
    size_t size = 0;
    graft_onnx_encode_value(app->cx, NULL, value, &buffer, &size);
    graft_string bytes = {graft_arena_copy(app->cx, &app->arena, buffer.data, size), size};
    graft_buffer_free(&buffer);
    return bytes;
}

static void go_through_npy(cli *app, const graft_tensor *value) {
    char *bytes;
    size_t size;
    graft_tensor again;
    FILE *out = open_memstream(&bytes, &size);
    bool written = cli_write_npy(app, out, value) == GRAFT_OK;
    fclose(out);
    bool read = written && cli_decode_npy(app, (graft_string){bytes, size}, &again) == GRAFT_OK;
    /* An empty tensor's shape may be too large for the wider type that .npy gives it. */
    bool too_large = !graft_tensor_count(value) && graft_dtype_size(value->dtype) < sizeof(float) &&
                     strstr(app->cx->error.message, "is too large");
    insist(read || !written || too_large, "reading .npy", app);
    if (read) {
        insist(again.dtype != value->dtype || again.dtype == GRAFT_STRING ||
                   fuzz_same(encoded(app, &again), encoded(app, value)),
               "a .npy file came back changed", app);
    }
    free(bytes);
}

static void go_round(cli *app, const graft_tensor *value, const char *type) {
    graft_tensor again;
    graft_string bytes = encoded(app, value);
    if (!graft_dtype_in(value->dtype, GRAFT_CONTAINER)) type = NULL; /* a sparse one is now dense */
    graft_onnx_decode_value(app->cx, &app->arena, bytes.data, bytes.len, type, &again);
    if (app->cx->status == GRAFT_LIMIT) return;
    insist(app->cx->status == GRAFT_OK, "reading .pb", app);
    insist(fuzz_same(bytes, encoded(app, &again)), "a .pb file came back changed", app);
    if (!graft_dtype_in(value->dtype, GRAFT_CONTAINER)) go_through_npy(app, value);
}

static void try_as(const char *path, const graft_info *info, bool archive) {
    graft_options options = graft_default_options;
    options.max_fold_bytes = 1 << 16;
    graft_ctx cx = {.options = &options, .heap = &(graft_heap){.cap = 32 << 20}};
    cli app = {.cx = &cx};
    cli_tensors values = {0};
    cli_named value;
    if (archive)
        cli_read_archive(&app, path, &values);
    else if (cli_read_value(&app, path, info, &value) == GRAFT_OK)
        (void)CLI_PUSH(&app, values, value);
    insist(cx.status == GRAFT_OK || strstr(cx.error.message, path), "no file is named", &app);
    for (size_t i = 0; i < values.len && cx.status == GRAFT_OK; i++)
        go_round(&app, &values.at[i].tensor, info ? info->type : NULL);
    graft_arena_free(&app.arena);
    graft_ctx_release(&cx);
}

/* The readers go by a file's extension, so the one file in memory has two links. */
static struct {
    int fd;
    char folder[32], plain[48], raw[48];
} file = {.folder = "/tmp/graft-fuzz-XXXXXX"};

static void remove_links(void) {
    unlink(file.plain);
    unlink(file.raw);
    rmdir(file.folder);
}

static void store(graft_string bytes) {
    if (!*file.plain) {
        char target[32];
        if ((file.fd = memfd_create("input", 0)) < 0 || !mkdtemp(file.folder)) abort();
        snprintf(target, sizeof target, "/proc/self/fd/%d", file.fd);
        snprintf(file.plain, sizeof file.plain, "%s/input", file.folder);
        snprintf(file.raw, sizeof file.raw, "%s/input.bin", file.folder);
        if (symlink(target, file.plain) || symlink(target, file.raw) || atexit(remove_links))
            abort();
    }
    if (ftruncate(file.fd, 0) || pwrite(file.fd, bytes.data, bytes.len, 0) < 0) abort();
}

static bool is_archive(graft_string bytes) {
    return bytes.len >= 2 && memcmp(bytes.data, "PK", 2) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const types[] = {"tensor(float)", "seq(", "optional(", "map(",
                                        "sparse_tensor("};
    graft_string bytes = {(const char *)data, size};
    if (cli_is_image(bytes)) return 0;
    store(bytes);
    if (is_archive(bytes) || cli_is_npy(bytes)) {
        try_as(file.plain, NULL, is_archive(bytes));
        return 0;
    }
    for (size_t i = 0; i < GRAFT_LEN(types); i++)
        try_as(file.plain, &(graft_info){.name = "x", .type = types[i]}, false);
    fuzz f = {.state = size ? size * 256 + data[size - 1] : 0};
    graft_info raw = {.name = "x", .type = *types, .dtype = fuzz_dtype(&f)};
    for (size_t i = fuzz_below(&f, 4); i > 0; i--) fuzz_reshape(&f, &raw.shape);
    if (raw.shape.rank) raw.shape.dims[fuzz_below(&f, (size_t)raw.shape.rank)] = GRAFT_UNKNOWN;
    try_as(file.raw, &raw, false);
    return 0;
}

/* Replaces a word or number of the header, and keeps its stated length true. */
static graft_string mutate_header(fuzz *f, graft_string npy) {
    static const char *const words[] = {"True", "False", "f2", "f8",    "c16", "b1",   "u1", "i8",
                                        "U",    "S",     "U3", "S1",    "O",   ">",    "(",  ",1,",
                                        "L",    "[",     "'",  "descr", ":",   "shape"};
    size_t start = npy.data[6] == 1 ? 10 : 12, length = 0;
    memcpy(&length, npy.data + 8, start - 8);
    length = GRAFT_MIN(length, npy.len - start);
    size_t at = start + fuzz_below(f, GRAFT_MIN(length, 80)), end = at;
    while (end < start + length && !strchr("'(), ", npy.data[end])) end++;
    graft_string word =
        fuzz_text(fuzz_one_in(f, 2) ? FUZZ_PICK(f, words)
                                    : graft_arena_printf(f->cx, &f->cx->scratch, "%lld",
                                                         (long long)fuzz_integer(f, 2)));
    length += word.len - (end - at);
    return fuzz_splice(f, fuzz_splice(f, npy, at, end - at, word), 8, start - 8,
                       (graft_string){(const char *)&length, start - 8});
}

static graft_string mutate(fuzz *f, graft_string bytes) {
    static const fuzz_kind kinds[] = {FUZZ_TENSOR, FUZZ_ITEMS, FUZZ_MAP, FUZZ_SPARSE};
    if (is_archive(bytes) || fuzz_one_in(f, 4)) return fuzz_bytes(f, bytes);
    if (cli_is_npy(bytes) && bytes.len > 12) return mutate_header(f, bytes);
    fuzz_field *message = fuzz_parse(f, bytes, FUZZ_PICK(f, kinds));
    const fuzz_field *inner = fuzz_choose(f, message, FUZZ_TENSOR, TENSOR_TYPE);
    if (message->kind == FUZZ_LEAF) return fuzz_bytes(f, bytes);
    if (fuzz_one_in(f, 16)) { /* one level deeper */
        message = fuzz_parse(f, fuzz_text(""), FUZZ_ITEMS);
        fuzz_add(f, message, ITEMS_TENSOR + (uint32_t)fuzz_below(f, 5), bytes);
    } else if (inner && fuzz_one_in(f, 3)) {
        fuzz_mutate_tensor(f, inner->parent);
    } else {
        fuzz_mutate_field(f, message);
    }
    return fuzz_serialize(f, message);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    fuzz f = FUZZ_START(seed);
    return fuzz_finish(&f, mutate(&f, (graft_string){(const char *)data, size}), data, max_size);
}
