/* What people have in place of the file that they meant to give. */
#ifndef GRAFT_ONNX_READER_NEAR_MISS_H
#define GRAFT_ONNX_READER_NEAR_MISS_H

#include "base/ctx.h"

/* Fails, saying what to do, if the file is what a download leaves when it goes wrong. */
graft_status graft_check_downloaded(graft_ctx *cx, graft_string file);

/* For a file that could not be read as a model. If its kind is known, replaces the recorded error
 * by one that says what it is and what to do. Returns the recorded status. */
graft_status graft_explain_near_miss(graft_ctx *cx, graft_string file);

#endif
