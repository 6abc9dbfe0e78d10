#include "ops/sampling/suppression.h"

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

typedef struct job {
    const float *boxes, *scores;
    size_t count, classes, limit;
    bool centred, thresholded;
    float iou, score;
    uint64_t *heaps;         /* `count` for each worker */
    graft_box_block *blocks; /* blocks_for(count) for each worker */
    uint32_t *chosen;        /* `limit` for each class of each image */
    size_t *chosen_count;
} job;

static graft_box read_box(const float *v, bool centred) {
    graft_box b =
        centred ? (graft_box){v[1] - v[3] / 2, v[0] - v[2] / 2, v[1] + v[3] / 2, v[0] + v[2] / 2, 0}
                : (graft_box){GRAFT_MIN(v[0], v[2]), GRAFT_MIN(v[1], v[3]), GRAFT_MAX(v[0], v[2]),
                              GRAFT_MAX(v[1], v[3]), 0};
    b.area = (b.bottom - b.top) * (b.right - b.left);
    return b;
}

static size_t heap_candidates(const job *j, const float *scores, uint64_t *heap) {
    size_t size = 0;
    for (size_t i = 0; i < j->count; i++)
        if (scores[i] > j->score || !j->thresholded)
            heap[size++] = graft_candidate_key(scores[i], i);
    graft_heap_candidates(heap, size);
    return size;
}

/* Kept boxes are filed by their top edge in horizontal bands, and a candidate meets only the bands
 * that it reaches. That pays where an exporter has moved each class to a region of its own. */
enum { MOST_BANDS = 64, BOXES_PER_BAND = 128 };
typedef struct bands {
    size_t count;
    float origin, scale;
    struct band {
        float top, bottom; /* of all its boxes */
        size_t kept;
        graft_box_block *blocks;
    } at[MOST_BANDS];
} bands;

static size_t blocks_for(size_t boxes) { return boxes / GRAFT_BOXES + MOST_BANDS; }

static size_t band_of(const bands *all, float top) {
    float place = (top - all->origin) * all->scale;
    return place > 0 ? (size_t)GRAFT_MIN(place, (float)(all->count - 1)) : 0;
}

static float top_of(const job *j, const float *boxes, uint64_t key) {
    return read_box(boxes + (size_t)graft_candidate_index(key) * 4, j->centred).top;
}

static void lay_out(bands *all, const job *j, const float *boxes, const uint64_t *keys, size_t size,
                    graft_box_block *blocks) {
    all->count = GRAFT_MIN(GRAFT_MIN(size, j->limit) / BOXES_PER_BAND + 1, MOST_BANDS);
    size_t filed = all->count > 1 ? size : 0, capacity[MOST_BANDS] = {0};
    float least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < filed; i++) {
        float top = top_of(j, boxes, keys[i]);
        if (top < least) least = top;
        if (top > most) most = top;
    }
    all->origin = least;
    all->scale = (float)all->count / (most - least);
    for (size_t i = 0; i < filed; i++) capacity[band_of(all, top_of(j, boxes, keys[i]))]++;
    for (size_t i = 0; i < all->count; i++) {
        all->at[i] = (struct band){INFINITY, -INFINITY, 0, blocks};
        blocks += graft_ceil_div(capacity[i], GRAFT_BOXES);
    }
}

static bool keep(bands *all, graft_box b, float iou) {
    for (const struct band *band = all->at; band < all->at + all->count; band++)
        if (band->top < b.bottom && b.top < band->bottom &&
            graft_box_is_suppressed(band->blocks, band->kept, b, iou, -INFINITY))
            return false;
    struct band *own = &all->at[band_of(all, b.top)];
    graft_keep_box(own->blocks, own->kept++, b);
    if (b.top < own->top) own->top = b.top;
    if (b.bottom > own->bottom) own->bottom = b.bottom;
    return true;
}

static void suppress(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    uint64_t *heap = j->heaps + (size_t)worker * j->count;
    for (size_t list = begin; list < end; list++) {
        const float *boxes = j->boxes + list / j->classes * j->count * 4;
        size_t size = heap_candidates(j, j->scores + list * j->count, heap), kept = 0;
        bands all;
        lay_out(&all, j, boxes, heap, size, j->blocks + (size_t)worker * blocks_for(j->count));
        while (size > 0 && kept < j->limit) {
            uint32_t index = graft_next_candidate(heap, &size);
            if (keep(&all, read_box(boxes + (size_t)index * 4, j->centred), j->iou))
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
    j.blocks = graft_scratch(c->cx, workers * blocks_for(j.count), sizeof *j.blocks);
    j.chosen = graft_scratch(c->cx, lists * j.limit, sizeof *j.chosen);
    j.chosen_count = graft_scratch(c->cx, lists, sizeof *j.chosen_count);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(graft_parallel_slices(c->cx, lists, graft_grain(8 * j.count),
                                    (double)j.count * (double)j.limit, suppress, &j));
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
