#include "ops/ops.h"

typedef struct {
    bool center_point_box;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, center_point_box), {0}};

enum { BOXES, SCORES, MAX_OUTPUT, IOU_THRESHOLD, SCORE_THRESHOLD };

static graft_status infer(graft_call *c) {
    const graft_shape *boxes = &c->in[BOXES].shape, *scores = &c->in[SCORES].shape;
    GRAFT_REQUIRE(c->cx,
                  boxes->rank == 3 && scores->rank == 3 && !graft_dims_differ(boxes->dims[2], 4) &&
                      !graft_dims_differ(boxes->dims[0], scores->dims[0]) &&
                      !graft_dims_differ(boxes->dims[1], scores->dims[2]),
                  "boxes of shape %s do not fit scores of shape %s", graft_shape_text(boxes).text,
                  graft_shape_text(scores).text);
    GRAFT_REQUIRE(c->cx, boxes->dims[1] <= UINT32_MAX, "there are too many boxes");
    return graft_declare_output(c, 0, GRAFT_I64, GRAFT_SHAPE(GRAFT_UNKNOWN, 3));
}

/* Kept boxes are compared with a candidate a block at a time, which compilers turn into vectors.
 * The unused places of a block are zero: empty boxes, which overlap nothing. */
enum { BLOCK = 8 };
typedef struct box_block {
    float top[BLOCK], left[BLOCK], bottom[BLOCK], right[BLOCK], area[BLOCK];
} box_block;

typedef struct box {
    float top, left, bottom, right, area;
} box;

typedef struct job {
    const float *boxes, *scores;
    size_t count, classes, limit;
    bool centred, thresholded;
    float iou, score;
    uint64_t *heaps;   /* `count` for each worker */
    box_block *blocks; /* enough for `limit` boxes for each worker */
    uint32_t *chosen;  /* `limit` for each class of each image */
    size_t *chosen_count;
} job;

static box read_box(const float *v, bool centred) {
    box b = centred ? (box){v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2, 0}
                    : (box){GRAFT_MIN(v[0], v[2]), GRAFT_MIN(v[1], v[3]), GRAFT_MAX(v[0], v[2]),
                            GRAFT_MAX(v[1], v[3]), 0};
    b.area = (b.bottom - b.top) * (b.right - b.left);
    return b;
}

static bool overlaps(const box_block *kept, box b, float threshold) {
    int any = 0;
    for (int i = 0; i < BLOCK; i++) {
        float height = GRAFT_MIN(kept->bottom[i], b.bottom) - GRAFT_MAX(kept->top[i], b.top);
        float width = GRAFT_MIN(kept->right[i], b.right) - GRAFT_MAX(kept->left[i], b.left);
        float shared = height * width, iou = shared / (kept->area[i] + b.area - shared);
        any |= (height > 0) & (width > 0) & (iou > threshold);
    }
    return any;
}

static void keep(box_block *blocks, size_t index, box b) {
    box_block *block = &blocks[index / BLOCK];
    size_t i = index % BLOCK;
    if (i == 0) memset(block, 0, sizeof *block);
    block->top[i] = b.top, block->left[i] = b.left;
    block->bottom[i] = b.bottom, block->right[i] = b.right;
    block->area[i] = b.area;
}

/* Greater for a higher score, and among equal scores for an earlier box. */
static uint64_t rank_key(float score, size_t index) {
    uint32_t bits;
    score += 0.0f; /* makes -0 equal to 0 */
    memcpy(&bits, &score, sizeof bits);
    bits = bits >> 31 ? ~bits : bits | UINT32_C(1) << 31;
    return (uint64_t)bits << 32 | (uint32_t)~index;
}

static void sift_down(uint64_t *heap, size_t size, size_t at) {
    uint64_t key = heap[at];
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        if (child + 1 < size) child += heap[child + 1] > heap[child];
        if (heap[child] < key) break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

/* A heap, not a sort: most runs stop at the limit long before the last candidate. */
static size_t heap_candidates(const job *j, const float *scores, uint64_t *heap) {
    size_t size = 0;
    for (size_t i = 0; i < j->count; i++)
        if (scores[i] > j->score || !j->thresholded) heap[size++] = rank_key(scores[i], i);
    for (size_t i = size / 2; i-- > 0;) sift_down(heap, size, i);
    return size;
}

static void suppress(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    uint64_t *heap = j->heaps + (size_t)worker * j->count;
    box_block *blocks = j->blocks + (size_t)worker * graft_ceil_div(j->limit, BLOCK);
    for (size_t list = begin; list < end; list++) {
        const float *boxes = j->boxes + list / j->classes * j->count * 4;
        size_t size = heap_candidates(j, j->scores + list * j->count, heap), kept = 0;
        while (size > 0 && kept < j->limit) {
            uint32_t index = ~(uint32_t)heap[0];
            heap[0] = heap[--size];
            sift_down(heap, size, 0);
            box b = read_box(boxes + (size_t)index * 4, j->centred);
            size_t at = 0;
            while (at < kept && !overlaps(&blocks[at / BLOCK], b, j->iou)) at += BLOCK;
            if (at < kept) continue;
            keep(blocks, kept, b);
            j->chosen[list * j->limit + kept++] = index;
        }
        j->chosen_count[list] = kept;
    }
}

static bool given(const graft_tensor *t) { return graft_present(t) && graft_tensor_count(t) > 0; }
static double scalar_or_zero(const graft_tensor *t) { return given(t) ? graft_load(t, 0) : 0; }

static graft_status write_indices(graft_call *c, const job *j, size_t lists) {
    int64_t total = 0;
    for (size_t list = 0; list < lists; list++) total += (int64_t)j->chosen_count[list];
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_I64, GRAFT_SHAPE(total, 3)));
    int64_t *y = c->out[0].data;
    for (size_t list = 0; list < lists; list++)
        for (size_t i = 0; i < j->chosen_count[list]; i++) {
            *y++ = (int64_t)(list / j->classes);
            *y++ = (int64_t)(list % j->classes);
            *y++ = j->chosen[list * j->limit + i];
        }
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) {
    const int64_t *dims = c->in[SCORES].shape.dims;
    job j = {.boxes = graft_widen(c->cx, &c->in[BOXES], GRAFT_F32),
             .scores = graft_widen(c->cx, &c->in[SCORES], GRAFT_F32),
             .count = (size_t)dims[2],
             .classes = (size_t)dims[1],
             .limit = (size_t)fmin(fmax(scalar_or_zero(&c->in[MAX_OUTPUT]), 0), (double)dims[2]),
             .centred = ((const attrs *)c->attrs)->center_point_box,
             .thresholded = given(&c->in[SCORE_THRESHOLD]),
             .iou = (float)scalar_or_zero(&c->in[IOU_THRESHOLD]),
             .score = (float)scalar_or_zero(&c->in[SCORE_THRESHOLD])};
    GRAFT_REQUIRE(c->cx, j.iou >= 0 && j.iou <= 1, "iou_threshold %g is not between 0 and 1",
                  j.iou);
    size_t lists = j.limit ? (size_t)(dims[0] * dims[1]) : 0,
           workers = (size_t)graft_workers(c->cx);
    j.heaps = graft_scratch(c->cx, workers * j.count, sizeof *j.heaps);
    j.blocks = graft_scratch(c->cx, workers * graft_ceil_div(j.limit, BLOCK), sizeof *j.blocks);
    j.chosen = graft_scratch(c->cx, lists * j.limit, sizeof *j.chosen);
    j.chosen_count = graft_scratch(c->cx, lists, sizeof *j.chosen_count);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_parallel_for(c->cx, lists, graft_grain(8 * j.count), suppress, &j);
    return write_indices(c, &j, lists);
}

const graft_op graft_ops_non_max_suppression[] = {
    {"NonMaxSuppression",
     .inputs = GRAFT_PORTS({"boxes", GRAFT_FLOAT}, {"scores", GRAFT_FLOAT},
                           {"max_output_boxes_per_class", GRAFT_INDEX | GRAFT_MAY_OMIT},
                           {"iou_threshold", GRAFT_FLOAT | GRAFT_MAY_OMIT},
                           {"score_threshold", GRAFT_FLOAT | GRAFT_MAY_OMIT}),
     .outputs = GRAFT_PORTS({"selected_indices", GRAFT_TYPE(GRAFT_I64)}), .fields = fields,
     .infer = infer, .reference = reference, .flags = GRAFT_OP_DYNAMIC | GRAFT_OP_SYMBOLIC},
    {0}};
