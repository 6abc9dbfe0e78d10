/* What is in a model, in a few lines. */
#ifndef CLI_SUMMARY_H
#define CLI_SUMMARY_H

#include "report/plan.h"

/* `plan` may be NULL, and the work and memory of a run are then left out. */
void cli_print_summary(const cli_session *s, const cli_plan *plan);
json_t *cli_summary_json(const cli_session *s, const cli_plan *plan);

#endif
