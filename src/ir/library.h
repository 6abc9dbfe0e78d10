/* Reading the tables of a library, which may have been built against an older graft/plugin.h. */
#ifndef GRAFT_IR_LIBRARY_H
#define GRAFT_IR_LIBRARY_H

#include "base/memory.h"

/* Gives the tables in today's layout, with zero in the members that their rows lack. Those that
 * have that layout already are borrowed; the others are copied into `arena`. */
graft_status graft_library_read(graft_ctx *cx, graft_arena *arena, const graft_library *library,
                                const graft_plugin **plugins, const graft_op **ops);

#endif
