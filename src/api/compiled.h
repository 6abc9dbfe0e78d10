/* A model's side of the compiled file: what is stored, and when its prepared part may be used. */
#ifndef GRAFT_API_COMPILED_H
#define GRAFT_API_COMPILED_H

#include "api/model.h"

/* All that the prepared part depends on, beside the source and the other options. */
const char *graft_compiled_tag(graft_ctx *cx, const graft_model *model);

/* Opens the container in model->bytes, adopts its options, and points model->bytes at the source
 * model inside. */
graft_status graft_open_portable_part(graft_ctx *cx, graft_model *model);

/* Sets model->module: from the prepared part if that fits, else from the source. */
graft_status graft_open_prepared_part(graft_ctx *cx, graft_model *model);

graft_status graft_write_compiled(graft_ctx *cx, const graft_model *model, const char *path);

#endif
