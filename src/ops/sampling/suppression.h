/* What the operators that suppress overlapping boxes share: the boxes kept so far, and a heap of
 * candidates. A heap, not a sort: most runs stop at a limit long before the last candidate. */
#ifndef GRAFT_OPS_SAMPLING_SUPPRESSION_H
#define GRAFT_OPS_SAMPLING_SUPPRESSION_H

#include "ops/ops.h"

typedef struct graft_box {
    float top, left, bottom, right, area;
} graft_box;

/* Kept boxes are compared with a candidate a block at a time, which compilers turn into vectors.
 * The unused places of a block are zero: empty boxes, which overlap nothing. */
enum { GRAFT_BOXES = 8 };
typedef struct graft_box_block {
    float top[GRAFT_BOXES], left[GRAFT_BOXES], bottom[GRAFT_BOXES], right[GRAFT_BOXES],
        area[GRAFT_BOXES];
} graft_box_block;

static inline bool graft_block_overlaps(const graft_box_block *kept, graft_box b, float threshold,
                                        float least_union) {
    int any = 0;
    for (int i = 0; i < GRAFT_BOXES; i++) {
        float height = GRAFT_MIN(kept->bottom[i], b.bottom) - GRAFT_MAX(kept->top[i], b.top);
        float width = GRAFT_MIN(kept->right[i], b.right) - GRAFT_MAX(kept->left[i], b.left);
        float shared = height * width, both = kept->area[i] + b.area - shared;
        float iou = shared / (both < least_union ? least_union : both);
        any |= (height > 0) & (width > 0) & (iou > threshold);
    }
    return any;
}

/* Whether the IoU of a box with one of the `count` that are kept is above the threshold. */
static inline bool graft_box_is_suppressed(const graft_box_block *blocks, size_t count, graft_box b,
                                           float threshold, float least_union) {
    for (size_t at = 0; at < count; at += GRAFT_BOXES)
        if (graft_block_overlaps(&blocks[at / GRAFT_BOXES], b, threshold, least_union)) return true;
    return false;
}

static inline void graft_keep_box(graft_box_block *blocks, size_t count, graft_box b) {
    graft_box_block *block = &blocks[count / GRAFT_BOXES];
    size_t i = count % GRAFT_BOXES;
    if (i == 0) memset(block, 0, sizeof *block);
    block->top[i] = b.top, block->left[i] = b.left;
    block->bottom[i] = b.bottom, block->right[i] = b.right;
    block->area[i] = b.area;
}

/* Greater for a higher score, and among equal scores for a lower index, which has 32 bits. */
static inline uint64_t graft_candidate_key(float score, size_t index) {
    uint32_t bits;
    score += 0.0f; /* makes -0 equal to 0 */
    memcpy(&bits, &score, sizeof bits);
    bits = bits >> 31 ? ~bits : bits | UINT32_C(1) << 31;
    return (uint64_t)bits << 32 | (uint32_t)~index;
}

static inline uint32_t graft_candidate_index(uint64_t key) { return ~(uint32_t)key; }

static inline void graft_sift_candidate(uint64_t *heap, size_t size, size_t at) {
    uint64_t key = heap[at];
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size) child += heap[child + 1] > heap[child];
        if (heap[child] < key) break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

static inline void graft_heap_candidates(uint64_t *keys, size_t size) {
    for (size_t i = size / 2; i-- > 0;) graft_sift_candidate(keys, size, i);
}

/* Takes the best candidate off the heap, and gives its index. */
static inline uint32_t graft_next_candidate(uint64_t *heap, size_t *size) {
    uint32_t index = graft_candidate_index(heap[0]);
    heap[0] = heap[--*size];
    graft_sift_candidate(heap, *size, 0);
    return index;
}

#endif
