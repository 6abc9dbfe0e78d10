/* A JPEG or PNG as a model's input. */
#ifndef CLI_IMAGE_H
#define CLI_IMAGE_H

#include "support/command.h"

extern const cli_option cli_image_options[];

bool cli_is_image(graft_string bytes);

/* Decodes, resizes and normalises it for an input that is [N,]C,H,W or [N,]H,W,C. */
graft_status cli_decode_image(cli *app, graft_string bytes, const graft_info *info,
                              graft_tensor *tensor);

#endif
