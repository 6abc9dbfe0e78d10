/* The names of IR operators that plugins rely on, and that no release may take away. */
#ifndef GRAFT_IR_PROMISED_H
#define GRAFT_IR_PROMISED_H

#include <stdbool.h>

/* Whether release 0.1.0 had a built-in operator of this name, which no plugin could then have. */
bool graft_op_is_original(const char *name);

/* Today's name for a built-in operator that was renamed; any other name as it is. */
const char *graft_op_current_name(const char *name);

#endif
