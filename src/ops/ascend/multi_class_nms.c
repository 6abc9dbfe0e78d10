/* BatchMultiClassNonMaxSuppression: suppresses within each class, then merges the classes of an
 * image by score into outputs of a fixed size. Ties go to the lower class, then the earlier box. */
#include "ops/ascend/ascend.h"
#include "ops/sampling/suppression.h"

#define MOST_BOXES 1000 /* CANN's bound on both limits */

typedef struct {
    double score_threshold, iou_threshold;
    int64_t max_size_per_class, max_total_size;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, score_threshold),
                                     GRAFT_FIELD(attrs, iou_threshold),
                                     GRAFT_FIELD(attrs, max_size_per_class),
                                     GRAFT_FIELD(attrs, max_total_size),
                                     {0}};

enum { BOXES, SCORES, WINDOW, VALID };
enum { CLASSES = SCORES + 1, COUNT };

static graft_status check_limit(graft_ctx *cx, const char *name, int64_t limit) {
    GRAFT_REQUIRE(cx, limit >= 1 && limit <= MOST_BOXES, "%s %" PRId64 " is not between 1 and %d",
                  name, limit, MOST_BOXES);
    return GRAFT_OK;
}

static graft_status check_inputs(graft_call *c) {
    GRAFT_TRY(graft_require_shape(c, SCORES, graft_shape_of_rank(3)));
    const int64_t *s = c->in[SCORES].shape.dims;
    const graft_shape *boxes = &c->in[BOXES].shape;
    int64_t sets = boxes->rank == 4 && boxes->dims[2] == 1 ? 1 : s[2];
    GRAFT_TRY(graft_require_shape(c, BOXES, GRAFT_SHAPE(s[0], s[1], sets, 4)));
    GRAFT_REQUIRE(c->cx, s[1] <= INT32_MAX && s[2] <= INT32_MAX / MOST_BOXES,
                  "there are too many boxes or classes");
    if (graft_present(&c->in[WINDOW]))
        GRAFT_TRY(graft_require_shape(c, WINDOW, GRAFT_SHAPE(s[0], 4)));
    if (!graft_present(&c->in[VALID])) return GRAFT_OK;
    return graft_require_shape(c, VALID, GRAFT_SHAPE(s[0]));
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, a->iou_threshold >= 0 && a->iou_threshold <= 1,
                  "iou_threshold %g is not between 0 and 1", a->iou_threshold);
    GRAFT_TRY(check_limit(c->cx, "max_size_per_class", a->max_size_per_class));
    GRAFT_TRY(check_limit(c->cx, "max_total_size", a->max_total_size));
    GRAFT_TRY(check_inputs(c));
    int64_t batch = c->in[SCORES].shape.dims[0], total = a->max_total_size;
    graft_declare_output(c, BOXES, c->in[BOXES].dtype, GRAFT_SHAPE(batch, total, 4));
    graft_declare_output(c, SCORES, c->in[BOXES].dtype, GRAFT_SHAPE(batch, total));
    graft_declare_output(c, CLASSES, c->in[BOXES].dtype, GRAFT_SHAPE(batch, total));
    return graft_declare_output(c, COUNT, GRAFT_I32, GRAFT_SHAPE(batch));
}

/* One image. */
typedef struct job {
    const attrs *a;
    const float *boxes, *scores, *window;
    size_t count, valid, classes, sets, limit;
    uint64_t *heaps;         /* `count` for each worker */
    graft_box_block *blocks; /* enough for `limit` boxes for each worker */
    uint32_t *chosen;        /* `limit` for each class */
    size_t *chosen_count;
    uint64_t *merged; /* as many as `chosen` */
} job;

static graft_box read_box(const job *j, size_t index, size_t class) {
    const float *v = j->boxes + (index * j->sets + (j->sets > 1 ? class : 0)) * 4, *w = j->window;
    graft_box b = {v[0], v[1], v[2], v[3], 0};
    if (w)
        b = (graft_box){b.top < w[0] ? w[0] : b.top, b.left < w[1] ? w[1] : b.left,
                        b.bottom > w[2] ? w[2] : b.bottom, b.right > w[3] ? w[3] : b.right, 0};
    b.area = (b.bottom - b.top) * (b.right - b.left);
    return b;
}

static void suppress(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    uint64_t *heap = j->heaps + (size_t)worker * j->count;
    graft_box_block *blocks = j->blocks + (size_t)worker * graft_ceil_div(j->limit, GRAFT_BOXES);
    for (size_t class = begin; class < end; class ++) {
        size_t size = 0, kept = 0;
        for (size_t i = 0; i < j->valid; i++) {
            float score = j->scores[i * j->classes + class];
            if (score > (float)j->a->score_threshold) heap[size++] = graft_candidate_key(score, i);
        }
        graft_heap_candidates(heap, size);
        while (size > 0 && kept < j->limit) {
            uint32_t index = graft_next_candidate(heap, &size);
            graft_box b = read_box(j, index, class);
            if (b.bottom > b.top && b.right > b.left &&
                !graft_box_is_suppressed(blocks, kept, b, (float)j->a->iou_threshold, 1e-12f)) {
                graft_keep_box(blocks, kept, b);
                j->chosen[class * j->limit + kept++] = index;
            }
        }
        j->chosen_count[class] = kept;
    }
}

static float chosen_score(const job *j, size_t slot) {
    return j->scores[j->chosen[slot] * j->classes + slot / j->limit];
}

static void merge(const job *j, const graft_tensor *out, size_t image) {
    size_t size = 0, total = (size_t)j->a->max_total_size;
    for (size_t class = 0; class < j->classes; class ++)
        for (size_t k = 0, slot = class * j->limit; k < j->chosen_count[class]; k++, slot++)
            j->merged[size++] = graft_candidate_key(chosen_score(j, slot), slot);
    graft_heap_candidates(j->merged, size);
    size_t count = GRAFT_MIN(size, total);
    graft_store_int(&out[COUNT], image, (int64_t)count);
    for (size_t at = image * total; at < image * total + count; at++) {
        size_t slot = graft_next_candidate(j->merged, &size), class = slot / j->limit;
        graft_box b = read_box(j, j->chosen[slot], class);
        const float sides[] = {b.top, b.left, b.bottom, b.right};
        for (size_t i = 0; i < 4; i++) graft_store(&out[BOXES], at * 4 + i, sides[i]);
        graft_store(&out[SCORES], at, chosen_score(j, slot));
        graft_store(&out[CLASSES], at, (double)class);
    }
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t *dims = c->in[SCORES].shape.dims;
    for (int i = BOXES; i <= COUNT; i++) memset(c->out[i].data, 0, graft_tensor_bytes(&c->out[i]));
    if (graft_tensor_count(&c->in[SCORES]) == 0) return GRAFT_OK;
    job j = {a,
             graft_widen(c->cx, &c->in[BOXES], GRAFT_F32),
             graft_widen(c->cx, &c->in[SCORES], GRAFT_F32),
             .count = (size_t)dims[1],
             .classes = (size_t)dims[2],
             .sets = (size_t)c->in[BOXES].shape.dims[2],
             .limit = (size_t)GRAFT_MIN(a->max_size_per_class, dims[1])};
    if (graft_present(&c->in[WINDOW])) j.window = graft_widen(c->cx, &c->in[WINDOW], GRAFT_F32);
    size_t workers = (size_t)graft_workers(c->cx);
    j.heaps = graft_scratch(c->cx, workers * j.count, sizeof *j.heaps);
    j.blocks =
        graft_scratch(c->cx, workers * graft_ceil_div(j.limit, GRAFT_BOXES), sizeof *j.blocks);
    j.chosen = graft_scratch(c->cx, j.classes * j.limit, sizeof *j.chosen);
    j.merged = graft_scratch(c->cx, j.classes * j.limit, sizeof *j.merged);
    j.chosen_count = graft_scratch(c->cx, j.classes, sizeof *j.chosen_count);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (size_t image = 0; image < (size_t)dims[0]; image++) {
        int64_t valid =
            graft_present(&c->in[VALID]) ? graft_load_int(&c->in[VALID], image) : dims[1];
        GRAFT_REQUIRE(c->cx, valid >= 0, "num_valid_boxes is %" PRId64 " for image %zu", valid,
                      image);
        j.valid = (size_t)GRAFT_MIN(valid, dims[1]);
        GRAFT_TRY(graft_parallel_items(c->cx, j.classes, 8 * j.count, suppress, &j));
        merge(&j, c->out, image);
        j.boxes += j.count * j.sets * 4;
        j.scores += j.count * j.classes;
        if (j.window) j.window += 4;
    }
    return GRAFT_OK;
}

#define LIKE_BOXES (GRAFT_F16_F32 | GRAFT_SAME_TYPE)
const graft_op graft_ops_multi_class_nms[] = {
    {"BatchMultiClassNonMaxSuppression",
     GRAFT_PORTS({"boxes", GRAFT_F16_F32}, {"scores", LIKE_BOXES},
                 {"clip_window", LIKE_BOXES | GRAFT_MAY_OMIT},
                 {"num_valid_boxes", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"boxes", GRAFT_F16_F32}, {"scores", GRAFT_F16_F32}, {"classes", GRAFT_F16_F32},
                 {"count", GRAFT_TYPE(GRAFT_I32)}),
     fields, infer, reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
