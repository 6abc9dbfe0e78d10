#include "formats/values.h"
#include "formats/image.h"
#include "formats/npy.h"
#include "onnx/reader/fields.h"
#include "onnx/reader/near_miss.h"
#include "onnx/reader/tensor_file.h"
#include "onnx/reader/wire.h"
#include "support/files.h"
#include "support/text.h"
#include <string.h>

bool cli_is_raw_file(const char *path) {
    return cli_has_extension(path, ".bin") || cli_has_extension(path, ".raw");
}

/* Bare elements. The size of the file may settle one open dimension. */
static graft_status decode_raw(cli *app, graft_string bytes, const graft_info *info,
                               graft_tensor *tensor) {
    GRAFT_REQUIRE(app->cx, info && graft_dtype_in(info->dtype, GRAFT_SCALAR_TYPES | GRAFT_COMPLEX),
                  "raw bytes can only stand for a tensor of numbers whose type is known");
    *tensor = (graft_tensor){info->dtype, info->shape, (void *)bytes.data};
    int open = 0, axis = 0;
    for (int i = 0; i < info->shape.rank; i++) {
        if (info->shape.dims[i] >= 0) continue;
        open++;
        tensor->shape.dims[axis = i] = 1;
    }
    GRAFT_REQUIRE(app->cx, info->shape.rank >= 0 && open <= 1,
                  "raw bytes have no shape, and '%s' is %s; give one with --input-shape",
                  info->name, cli_declared_text(app, info));
    size_t size;
    GRAFT_TRY(graft_shape_bytes(app->cx, tensor->dtype, &tensor->shape, &size));
    GRAFT_REQUIRE(app->cx, open && size ? bytes.len % size == 0 : bytes.len == size,
                  "has %zu bytes, but '%s' is %s, which takes %s%zu", bytes.len, info->name,
                  cli_declared_text(app, info), open ? "a multiple of " : "", size);
    if (open && size) tensor->shape.dims[axis] = (int64_t)(bytes.len / size);
    uint8_t *flags = tensor->dtype == GRAFT_BOOL ? tensor->data : NULL;
    for (size_t i = 0; flags && i < bytes.len; i++) flags[i] = flags[i] != 0;
    return GRAFT_OK;
}

static graft_status decode_pb(cli *app, graft_string bytes, const graft_info *info,
                              cli_named *value) {
    GRAFT_TRY(graft_onnx_decode_value(app->cx, &app->arena, bytes.data, bytes.len,
                                      info ? info->type : NULL, &value->tensor));
    if (graft_dtype_in(value->tensor.dtype, GRAFT_CONTAINER)) return GRAFT_OK;
    GRAFT_EACH_FIELD (w, app->cx, bytes) {
        if (w.field == TENSOR_NAME) value->name = graft_wire_text(&w, &app->arena);
    }
    return app->cx->status;
}

static graft_status decode(cli *app, const char *path, graft_string bytes, const graft_info *info,
                           cli_named *value) {
    GRAFT_TRY(graft_check_downloaded(app->cx, bytes));
    if (cli_has_extension(path, ".npy") || cli_is_npy(bytes))
        return cli_decode_npy(app, bytes, &value->tensor);
    if (cli_is_raw_file(path)) return decode_raw(app, bytes, info, &value->tensor);
    if (cli_is_image(bytes)) return cli_decode_image(app, bytes, info, &value->tensor);
    if (decode_pb(app, bytes, info, value) == GRAFT_OK || cli_has_extension(path, ".pb"))
        return app->cx->status;
    GRAFT_TRY(graft_forgive(app->cx));
    return graft_fail(app->cx, GRAFT_INVALID,
                      "is in no format that graft reads: .npy, .npz, .pb, raw .bin, JPEG or PNG");
}

graft_status cli_read_value(cli *app, const char *path, const graft_info *info, cli_named *value) {
    graft_string bytes;
    *value = (cli_named){.name = ""};
    GRAFT_TRY(cli_read_file(app, path, &bytes));
    decode(app, path, bytes, info, value);
    return graft_annotate(app->cx, "%s", path);
}

static void write_pb(cli *app, FILE *out, const char *name, const graft_tensor *tensor) {
    graft_buffer message = {0};
    size_t size;
    if (graft_onnx_encode_value(app->cx, name, tensor, &message, &size) == GRAFT_OK)
        fwrite(message.data, 1, size, out);
    graft_buffer_free(&message);
}

graft_status cli_write_value(cli *app, const char *path, const char *name,
                             const graft_tensor *tensor) {
    bool pb = cli_has_extension(path, ".pb");
    const char *type = graft_dtype_name(tensor->dtype);
    GRAFT_REQUIRE(app->cx, pb || !graft_dtype_in(tensor->dtype, GRAFT_CONTAINER),
                  "'%s' is a value of the kind '%s', which .npy cannot hold; use --format pb", name,
                  type);
    if (!pb && cli_npy_dtype(tensor->dtype) != tensor->dtype)
        cli_note("numpy has no %s, so %s holds %s", type, path,
                 graft_dtype_name(cli_npy_dtype(tensor->dtype)));
    FILE *out = cli_create_file(app, path);
    if (!out) return app->cx->status;
    if (pb)
        write_pb(app, out, name, tensor);
    else
        cli_write_npy(app, out, tensor);
    graft_annotate(app->cx, "%s", path);
    return cli_close_file(app, out, path);
}
