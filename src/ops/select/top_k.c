/* TopK and Hardmax. Of equal elements the earliest wins. */
#include "cpu/kernels/elementwise/span.h"
#include "ops/select/order.h"

typedef struct {
    int64_t k, axis;
    bool largest;
    bool flatten; /* Hardmax before opset 13: all axes from `axis` on count as one */
} attrs;
static const graft_field top_fields[] = {
    GRAFT_FIELD(attrs, k), GRAFT_FIELD_OR(attrs, axis, -1), GRAFT_FIELD_OR(attrs, largest, 1), {0}};
static const graft_field hardmax_fields[] = {
    GRAFT_FIELD_OR(attrs, axis, -1), GRAFT_FIELD(attrs, flatten), {0}};

/* A key above its inverted index: the better of two candidates is the greater. */
typedef unsigned __int128 candidate;

static inline candidate candidate_of(uint64_t key, size_t index) {
    return (candidate)key << 64 | ~(uint64_t)index;
}
static inline size_t index_of(candidate c) { return ~(uint64_t)c; }

/* Puts `item` at or below `top` in a heap whose root is the worst. The hole first goes all the way
 * down, which takes no branch that is hard to predict; the item seldom has far to rise. */
static void sift(candidate *heap, size_t count, size_t top, candidate item) {
    size_t hole = top, child = 2 * top + 1;
    for (; child + 1 < count; hole = child, child = 2 * child + 1) {
        child += heap[child + 1] < heap[child];
        heap[hole] = heap[child];
    }
    if (child < count) {
        heap[hole] = heap[child];
        hole = child;
    }
    for (; hole > top && item < heap[(hole - 1) / 2]; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

typedef struct job job;
struct job {
    const graft_call *c;
    void (*store)(const job *j, size_t row, const candidate *best);
    graft_around x;
    size_t k, size;
    uint64_t flip; /* of keys, to find the smallest */
    const char *rows;
    candidate *heaps;
    graft_span_fn *loses; /* a comparison in the type of the rows, or NULL */
};

static inline void offer(const job *j, candidate *heap, uint64_t key, size_t index) {
    candidate item = candidate_of(key ^ j->flip, index);
    if (index < j->k) {
        heap[index] = item;
        for (size_t top = j->k / 2; index + 1 == j->k && top-- > 0;)
            sift(heap, j->k, top, heap[top]);
    } else if (item > heap[0]) {
        sift(heap, j->k, 0, item);
    }
}

enum { BLOCK_OF_ANY = 64 };

/* Whether a vector comparison shows that none of `count` elements beats the one at `worst`. */
static bool all_lose(const job *j, const char *row, size_t first, size_t count, size_t worst) {
    uint64_t verdicts[BLOCK_OF_ANY / sizeof(uint64_t)], all = UINT64_MAX;
    if (!j->loses || count < BLOCK_OF_ANY) return false;
    j->loses(&(graft_span){
        verdicts, {row + first * j->size, row + worst * j->size}, {1, 0}, count, NULL});
    for (size_t i = 0; i < GRAFT_LEN(verdicts); i++) all &= verdicts[i];
    return all == UINT64_MAX / UINT8_MAX;
}

static void scan_any(const job *j, const char *row, candidate *heap) {
    uint64_t keys[BLOCK_OF_ANY];
    for (size_t first = 0; first < j->x.length; first += GRAFT_LEN(keys)) {
        size_t count = GRAFT_MIN(j->x.length - first, GRAFT_LEN(keys));
        if (first >= j->k && all_lose(j, row, first, count, index_of(heap[0]))) continue;
        graft_order_keys(j->c->in[0].dtype, row + first * j->size, count, keys);
        for (size_t i = 0; i < count; i++)
            if (first + i < j->k || (keys[i] ^ j->flip) > (uint64_t)(heap[0] >> 64))
                offer(j, heap, keys[i], first + i);
    }
}

enum { BLOCK = 32 };

/* A bit for each element of a block that may beat `worst`, as a NaN on either side may. */
static inline uint32_t contenders(const float *x, float sign, float worst) {
    static const uint32_t bits[BLOCK] = {
#define FOUR(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
        FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)};
#undef FOUR
    uint32_t mask = 0;
    for (int i = 0; i < BLOCK; i++) mask |= bits[i] & ((uint32_t)(x[i] * sign <= worst * sign) - 1);
    return mask;
}

/* Most elements lose to the worst so far, which a vector comparison shows. */
static void scan_floats(const job *j, const float *x, candidate *heap) {
    size_t i = 0, length = j->x.length;
    float sign = j->flip ? -1 : 1;
    for (; i < j->k; i++) offer(j, heap, graft_real_key(x[i]), i);
    for (; i + BLOCK <= length; i += BLOCK) {
        for (uint32_t m = contenders(x + i, sign, x[index_of(heap[0])]); m; m &= m - 1) {
            size_t at = i + (size_t)__builtin_ctz(m);
            offer(j, heap, graft_real_key(x[at]), at);
        }
    }
    for (; i < length; i++) offer(j, heap, graft_real_key(x[i]), i);
}

enum { SHORT_ROW = 128 };

/* For a few out of a short row, one pass for each costs less than mispredicted branches do. The key
 * of a float32 leaves its low byte free for the index. */
static void pick_floats(const job *j, const float *x, candidate *best) {
    uint64_t items[SHORT_ROW], top = 0;
    size_t length = j->x.length;
    for (size_t i = 0; i < length; i++) {
        items[i] = ((graft_real_key(x[i]) ^ j->flip) | UINT8_MAX) - i;
        top = GRAFT_MAX(top, items[i]);
    }
    for (size_t rank = 0;; rank++) {
        size_t index = UINT8_MAX - (top & UINT8_MAX);
        best[rank] = candidate_of(0, index);
        if (rank + 1 == j->k) return;
        items[index] = top = 0;
        for (size_t i = 0; i < length; i++) top = GRAFT_MAX(top, items[i]);
    }
}

/* The best of a row, or false if that holds a NaN. */
static bool pick_best_float(const job *j, const float *x, candidate *best) {
    enum { WIDTH = 8 };
    size_t length = j->x.length, index = 0;
    float sign = j->flip ? -1 : 1, tops[WIDTH];
    int nans[WIDTH] = {0};
    if (length < WIDTH) return false;
    for (int k = 0; k < WIDTH; k++) tops[k] = -INFINITY;
    for (size_t i = 0; i < length; i += WIDTH) {
        const float *block = x + GRAFT_MIN(i, length - WIDTH);
        for (int k = 0; k < WIDTH; k++) {
            tops[k] = GRAFT_MAX(block[k] * sign, tops[k]);
            nans[k] |= isnan(block[k]);
        }
    }
    for (int k = 1; k < WIDTH; k++) {
        tops[0] = GRAFT_MAX(tops[k], tops[0]);
        nans[0] |= nans[k];
    }
    if (nans[0]) return false;
    while (x[index] != tops[0] * sign) index++;
    *best = candidate_of(0, index);
    return true;
}

static void sort_heap(candidate *heap, size_t count) {
    for (size_t last = count - 1; last > 0; last--) {
        candidate worst = heap[0];
        sift(heap, last, 0, heap[last]);
        heap[last] = worst;
    }
}

static void select_row(const job *j, const void *x, candidate *best) {
    bool floats = j->c->in[0].dtype == GRAFT_F32, is_short = j->x.length <= SHORT_ROW;
    if (floats && is_short && j->k == 1 && pick_best_float(j, x, best)) return;
    if (floats && is_short && j->k <= 16) {
        pick_floats(j, x, best);
        return;
    }
    if (floats)
        scan_floats(j, x, best);
    else
        scan_any(j, x, best);
    sort_heap(best, j->k);
}

static void select_task(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    candidate *best = j->heaps + (size_t)worker * graft_round_up(j->k, 8);
    for (size_t row = begin; row < end; row++) {
        select_row(j, j->rows + row * j->x.length * j->size, best);
        j->store(j, row, best);
    }
}

/* Gives `store` the k best of each row, best first. */
static graft_status select_best(graft_call *c, job j) {
    j.c = c;
    j.size = graft_dtype_size(c->in[0].dtype);
    graft_mapping test =
        graft_mapping_for(c->cx, j.flip ? "GreaterOrEqual" : "LessOrEqual", c->in[0].dtype, 2);
    if (test.dtype == c->in[0].dtype) j.loses = test.fn;
    j.rows = graft_move_axis(c, j.x, true);
    j.heaps = graft_scratch(c->cx, (size_t)graft_workers(c->cx) * graft_round_up(j.k, 8),
                            sizeof *j.heaps); /* rounded so that workers share no cache line */
    if (!j.rows || !j.heaps) return graft_ctx_status(c->cx);
    graft_parallel_for(c->cx, j.x.outer * j.x.inner, graft_grain(2 * j.x.length + 256 * j.k),
                       select_task, &j);
    return GRAFT_OK;
}

static int axis_of(const graft_call *c) {
    return graft_resolve_axis(c->cx, c->in[0].shape.rank, ((const attrs *)c->attrs)->axis);
}

/* The flat index of a row's element, in a tensor whose axis has `length`. */
static size_t position(const job *j, size_t row, size_t length, size_t index) {
    if (j->x.inner == 1) return row * length + index;
    return (row / j->x.inner * length + index) * j->x.inner + row % j->x.inner;
}

static graft_status infer_top_k(graft_call *c) {
    graft_shape y = c->in[0].shape;
    int axis = axis_of(c);
    int64_t k = graft_dim_from_attr(c->cx, "k", ((const attrs *)c->attrs)->k);
    GRAFT_REQUIRE(c->cx, y.dims[axis] < 0 || k <= y.dims[axis],
                  "k is %" PRId64 ", but axis %d has length %" PRId64, k, axis, y.dims[axis]);
    y.dims[axis] = k;
    GRAFT_TRY(graft_declare_moved(c, y));
    return graft_declare_output(c, 1, GRAFT_I64, y);
}

static void store_top_k(const job *j, size_t row, const candidate *best) {
    char *values = j->c->out[0].data;
    int64_t *indices = j->c->out[1].data;
    const char *x = j->rows + row * j->x.length * j->size;
    for (size_t i = 0, at = position(j, row, j->k, 0); i < j->k; i++, at += j->x.inner) {
        const char *value = x + index_of(best[i]) * j->size;
        if (values && j->size == sizeof(float)) /* without a call */
            memcpy(values + at * sizeof(float), value, sizeof(float));
        else if (values)
            memcpy(values + at * j->size, value, j->size);
        if (indices) indices[at] = (int64_t)index_of(best[i]);
    }
}

static graft_status top_k(graft_call *c) {
    const attrs *a = c->attrs;
    if (a->k == 0 || graft_tensor_count(&c->in[0]) == 0) return GRAFT_OK;
    return select_best(c, (job){.store = store_top_k,
                                .x = graft_around_axis(&c->in[0].shape, axis_of(c)),
                                .k = (size_t)a->k,
                                .flip = a->largest ? 0 : UINT64_MAX});
}

static graft_status infer_hardmax(graft_call *c) {
    axis_of(c);
    return graft_declare_moved(c, c->in[0].shape);
}

static void store_hardmax(const job *j, size_t row, const candidate *best) {
    graft_store(&j->c->out[0], position(j, row, j->x.length, index_of(best[0])), 1);
}

static graft_status hardmax(graft_call *c) {
    graft_around x = graft_around_axis(&c->in[0].shape, axis_of(c));
    if (((const attrs *)c->attrs)->flatten) x = (graft_around){x.outer, x.length * x.inner, 1};
    memset(c->out[0].data, 0, graft_tensor_bytes(&c->out[0]));
    return select_best(c, (job){.store = store_hardmax, .x = x, .k = 1});
}

const graft_op graft_ops_top_k[] = {
    {"TopK", GRAFT_PORTS({"X", GRAFT_NUMERIC}),
     GRAFT_PORTS({"Values", GRAFT_NUMERIC | GRAFT_MAY_OMIT},
                 {"Indices", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT}),
     top_fields, infer_top_k, top_k, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DISCONTINUOUS},
    {"Hardmax", GRAFT_PORTS({"input", GRAFT_FLOAT}), GRAFT_PORTS({"output", GRAFT_FLOAT}),
     hardmax_fields, infer_hardmax, hardmax, .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DISCONTINUOUS},
    {0}};
