/* NMSRotated: keeps, best first, the boxes that no better one of their label overlaps too much. */
#include "rotated.h"
#include <stdlib.h>
#include <string.h>

typedef struct {
    double iou_threshold;
} attrs;
const graft_field suppress_fields[] = {GRAFT_FIELD(attrs, iou_threshold), {0}};

enum { BOXES, SCORES, LABELS };

graft_status suppress_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "iou_threshold");
    graft_set_float(dst, "iou_threshold", graft_onnx_float(src, "iou_threshold", 0));
    return GRAFT_OK;
}

graft_status suppress_infer(graft_call *c) {
    const graft_shape *boxes = &c->in[BOXES].shape;
    GRAFT_REQUIRE(c->cx, boxes->rank == 2 && boxes->dims[1] == 5, "boxes is not [n,5]");
    for (int i = SCORES; i <= LABELS; i++)
        GRAFT_REQUIRE(c->cx,
                      c->in[i].dtype == GRAFT_UNDEFINED ||
                          graft_tensor_count(&c->in[i]) == (size_t)boxes->dims[0],
                      "there is not one score or label for each box");
    graft_declare_output(c, 0, c->in[BOXES].dtype, (graft_shape){2, {GRAFT_UNKNOWN, 5}});
    return graft_declare_output(c, 1, GRAFT_I64, (graft_shape){1, {GRAFT_UNKNOWN}});
}

static double cross(point origin, point a, point b) {
    return (a.x - origin.x) * (b.y - origin.y) - (a.y - origin.y) * (b.x - origin.x);
}

static point corner(const rotated_box *b, int i) {
    return point_in(b, (i + 1) & 2 ? 0.5 : -0.5, i & 2 ? 0.5 : -0.5);
}

/* Cuts one box by each side of the other (Sutherland and Hodgman). A cut at most doubles the
 * corners, even when rounding makes the polygon concave. */
static double shared_area(const rotated_box *a, const rotated_box *b) {
    point polygon[64], cut[64];
    int count = 4;
    for (int i = 0; i < count; i++) polygon[i] = corner(a, i);
    for (int side = 0; side < 4; side++) {
        int kept = 0;
        point from = corner(b, side), to = corner(b, side + 1);
        for (int i = 0; i < count; i++) {
            point p = polygon[i], q = polygon[(i + 1) % count];
            double s = cross(from, to, p), t = cross(from, to, q);
            if (s >= 0) cut[kept++] = p;
            if ((s >= 0) != (t >= 0))
                cut[kept++] =
                    (point){p.x + (q.x - p.x) * s / (s - t), p.y + (q.y - p.y) * s / (s - t)};
        }
        memcpy(polygon, cut, (size_t)(count = kept) * sizeof *cut);
    }
    double area = 0;
    for (int i = 2; i < count; i++) area += cross(polygon[0], polygon[i - 1], polygon[i]) / 2;
    return area;
}

typedef struct candidate {
    double score;
    int64_t index, label;
    rotated_box box;
} candidate;

static int best_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool suppresses(const candidate *a, const candidate *b, double threshold) {
    double areas[] = {a->box.size.x * a->box.size.y, b->box.size.x * b->box.size.y};
    if (a->label != b->label || !(areas[0] > 0 && areas[1] > 0)) return false;
    double shared = shared_area(&a->box, &b->box);
    return shared > threshold * (areas[0] + areas[1] - shared);
}

graft_status suppress_run(graft_call *c) {
    size_t count = graft_tensor_count(&c->in[SCORES]), kept = 0;
    candidate *all = graft_scratch(c->cx, count, sizeof *all);
    if (!all) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < count; i++)
        all[i] = (candidate){
            fmax(graft_load(&c->in[SCORES], i), -INFINITY), (int64_t)i,
            c->in[LABELS].dtype == GRAFT_UNDEFINED ? 0 : graft_load_int(&c->in[LABELS], i),
            read_box(&c->in[BOXES], 5 * i)};
    qsort(all, count, sizeof *all, best_first);
    for (size_t i = 0; i < count; i++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        size_t k = 0;
        while (k < kept && !suppresses(&all[k], &all[i], ((const attrs *)c->attrs)->iou_threshold))
            k++;
        if (k == kept) all[kept++] = all[i];
    }
    GRAFT_TRY(
        graft_allocate_output(c, 0, c->in[BOXES].dtype, (graft_shape){2, {(int64_t)kept, 5}}));
    GRAFT_TRY(graft_allocate_output(c, 1, GRAFT_I64, (graft_shape){1, {(int64_t)kept}}));
    for (size_t i = 0; i < 5 * kept; i++)
        graft_store(&c->out[0], i, graft_load(&c->in[BOXES], 5 * (size_t)all[i / 5].index + i % 5));
    for (size_t i = 0; i < kept; i++) graft_store_int(&c->out[1], i, all[i].index);
    return GRAFT_OK;
}
