/* What the copies of one instruction set share. */
#ifndef GRAFT_CPU_KERNELS_MOVE_VEC_COPY_H
#define GRAFT_CPU_KERNELS_MOVE_VEC_COPY_H

#include "cpu/kernels/move/copy.h"
#include "cpu/vec/vec.h"

/* Visits `count`, which is at least `block`, in blocks. The last overlaps the one before it. */
#define EACH_BLOCK(at, count, block)                         \
    for (int64_t next_##at = 0, at = 0; next_##at < (count); \
         next_##at += (block), at = GRAFT_MIN(next_##at, (count) - (block)))

graft_plane_fn ISA(move_plane); /* for any strides */
graft_plane_fn ISA(transpose_plane);

#endif
