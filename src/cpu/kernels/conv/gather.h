/* The tables through which the matrix kernel reads an image as rows of patches. */
#ifndef GRAFT_CPU_KERNELS_CONV_GATHER_H
#define GRAFT_CPU_KERNELS_CONV_GATHER_H

#include "cpu/kernels/window/window.h"

/* Writes offsets[pixel][tap], in elements, or -1 for padding, for `count` output pixels from
 * `first` on, which run through the batch. `axes` is a widened window; the offsets must fit their
 * type. */
void graft_gather_offsets(const graft_window_axis *axes, int64_t channels, int64_t first,
                          int64_t count, int32_t *offsets);

#endif
