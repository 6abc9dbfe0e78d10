/* Giving a model its inputs. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "formats/image.h"
#include "formats/values.h"
#include "support/session.h"

extern const cli_option cli_input_options[];
#define CLI_INPUT_OPTIONS cli_input_options, cli_image_options

/* What to do about an input that has no file. */
typedef enum cli_missing {
    CLI_REFUSE_MISSING,
    CLI_MAKE_UP_MISSING,
    CLI_SKETCH_MISSING /* enough to plan with: a large tensor's contents are left unset */
} cli_missing;

/* Reads the files of -i. The tensors live in the command's arena, so they may serve any session. */
graft_status cli_gather_inputs(const cli_session *s, cli_missing missing, cli_tensors *inputs);
graft_status cli_set_inputs(const cli_session *s, const cli_tensors *inputs);

/* Reads one file that holds all the inputs. */
graft_status cli_read_sample(const cli_session *s, const char *path, cli_tensors *inputs);

/* Gathers and sets them. */
graft_status cli_feed(const cli_session *s, cli_missing missing);

/* The input, or the initializer that a caller may override, of this name; else NULL. */
const graft_info *cli_find_input(const graft_model *model, const char *name);

#endif
