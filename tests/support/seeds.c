#include "support/seeds.h"
#include "base/dtype.h"
#include "base/table.h"
#include "onnx/reader/tensor_file.h"
#include <stdio.h>
#include <stdlib.h>

void graft_seed_add_input(graft_message *model, const char *name, const graft_tensor *value) {
    graft_message inner = {.cx = model->cx};
    graft_onnx_encode_value(model->cx, name, value, &inner.buffer, &inner.size);
    graft_put_message(model,
                      graft_dtype_in(value->dtype, GRAFT_CONTAINER) ? SEED_CONTAINER : SEED_TENSOR,
                      &inner);
}

void graft_seed_save(const graft_message *model) {
    graft_ctx *cx = model->cx;
    const char *folder = getenv("GRAFT_SEEDS");
    if (!folder || cx->status != GRAFT_OK) return;
    unsigned long long name = graft_hash(model->buffer.data, model->size, 0);
    FILE *file = fopen(graft_arena_printf(cx, &cx->scratch, "%s/%016llx", folder, name), "wb");
    if (file) fwrite(model->buffer.data, 1, model->size, file);
    if (!file || fclose(file) != 0) graft_fail(cx, GRAFT_IO, "cannot write a seed in %s", folder);
}
