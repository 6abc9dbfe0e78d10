/* Where the indices of the Elements and ND forms of Gather and Scatter point. Input 0 is the data,
 * seen as a table of rows, and input 1 the indices, each of whose entries picks a row. */
#ifndef GRAFT_OPS_MOVE_LOCATE_H
#define GRAFT_OPS_MOVE_LOCATE_H

#include "ops/move/move.h"

#define GRAFT_LOCATE_BATCH 512 /* entries that are worth locating at once */

typedef struct graft_locator {
    const graft_tensor *indices;
    size_t entries, row_length;
    int depth;              /* indices in an entry */
    const int64_t *lengths; /* of the axes that they index */
    int64_t stride;         /* of the last of those, in rows */
    graft_walk walk;        /* over the entries: the row that indices of 0 would pick */
} graft_locator;

/* In infer: checks the shapes, and gives that of the elements that the indices pick. */
graft_shape graft_picked_elements(graft_call *c, int64_t axis);
graft_shape graft_picked_slices(graft_call *c, int64_t batch_dims);

graft_locator graft_locate_elements(const graft_call *c, int64_t axis);
graft_locator graft_locate_slices(const graft_call *c, int64_t batch_dims);

/* The rows of `count` entries from `first` on. False if an index is out of range. */
bool graft_locate(const graft_locator *locator, size_t first, size_t count, int64_t *rows);

/* The same for rows of 4 bytes, which it reads from `data` as it goes. */
bool graft_fetch_words(const graft_locator *locator, size_t first, size_t count, const void *data,
                       void *words);

/* Records the first index that is out of range, if there is one. */
graft_status graft_check_located(graft_ctx *cx, const graft_locator *locator);

#endif
