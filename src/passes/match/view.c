/* A tensor's index is a number in a mixed radix, with a digit for each axis. Reshaping cuts digits
 * into smaller ones and groups them anew, transposing reorders the groups, and slicing narrows one
 * digit. So any chain of these is told by a list of digits, the factors, each of which knows its
 * place in the source and its axis in the result. It is the view of numpy's strided arrays, with
 * sizes that may be symbols.
 *
 *     source           [ batch | tokens |      768      ]
 *     Reshape          [ batch | tokens |  12   |   64  ]     splits the factor 768
 *     Transpose        [ batch |   12   | tokens|   64  ]     changes only each factor's axis
 *     factors            batch:0, tokens:2, 12:1, 64:3        size:axis, in the source's order
 *
 * First come the operations on factors, then one function for each operator, then the step that
 * chooses among those. */
#include "passes/match/view.h"
#include "passes/match/match.h"

#define PLACES 1024 /* for each axis; far more than its factors need */

static bool is_live(const graft_factor *f) { return f->in_source.axis >= 0; }

bool graft_trace_begin(graft_trace *t, const graft_shape *source) {
    t->count = 0;
    for (int i = 0; i < source->rank; i++) {
        int64_t dim = source->dims[i];
        if (dim == 0 || dim == GRAFT_UNKNOWN) return false;
        if (dim != 1)
            t->factors[t->count++] =
                (graft_factor){{dim > 0 ? dim : -1 - i, i, 0, 0}, dim, 0, false};
    }
    return source->rank >= 0;
}

static int64_t position(const graft_factor *f) { return f->in_source.axis * PLACES + f->place; }

/* Numbers the live factors from 0 in the result's order, and returns their count. */
static int renumber(graft_trace *t) {
    int places[GRAFT_VIEW_FACTORS] = {0}, live = 0;
    for (int i = 0; i < t->count; i++)
        for (int j = 0; j < t->count; j++)
            places[i] +=
                is_live(&t->factors[j]) && position(&t->factors[j]) < position(&t->factors[i]);
    for (int i = 0; i < t->count; i++) {
        t->factors[i].place = is_live(&t->factors[i]) ? places[i] : -1;
        live += is_live(&t->factors[i]);
    }
    return live;
}

static graft_factor *at_place(graft_trace *t, int place) {
    for (int i = 0; i < t->count; i++)
        if (t->factors[i].place == place) return &t->factors[i];
    return NULL;
}

/* Cuts a factor in two, the second of length `inner`, which takes the next place. */
static bool split(graft_trace *t, graft_factor *f, int64_t inner) {
    graft_view_factor *whole = &f->in_source;
    if (t->count == GRAFT_VIEW_FACTORS || whole->size % inner || whole->start % inner) return false;
    for (int i = 0; i < t->count; i++) t->factors[i].place += t->factors[i].place > f->place;
    memmove(f + 1, f, (size_t)(t->factors + t->count++ - f) * sizeof *f);
    f[1] = (graft_factor){{inner, whole->axis, 0, 0}, inner, f->place + 1, f->repeats};
    *whole = (graft_view_factor){whole->size / inner, whole->axis, whole->start / inner,
                                 whole->count / inner};
    f->length /= inner;
    return true;
}

/* The places [begin, end) that no axis of a reshaped result has yet. */
typedef struct unclaimed {
    int begin, end;
} unclaimed;

/* Gives an axis its factors from one end of those that are left. */
static bool claim(graft_trace *t, unclaimed *u, bool from_end, int axis, int64_t dim) {
    while (dim != 1) {
        if (u->begin == u->end || dim == 0) return false;
        graft_factor *f = at_place(t, from_end ? u->end - 1 : u->begin);
        if (dim < 0 || f->length < 0) {
            if (dim != f->length) return false;
        } else if (dim % f->length) {
            if (f->length % dim || !split(t, f, from_end ? dim : f->length / dim)) return false;
            u->end++;
            f += from_end;
        }
        dim /= f->length;
        f->in_source.axis = axis;
        from_end ? u->end-- : u->begin++;
    }
    return true;
}

static bool try_claim(graft_trace *t, unclaimed *u, bool from_end, int axis, int64_t dim) {
    graft_trace trial = *t;
    unclaimed left = *u;
    if (!claim(&trial, &left, from_end, axis, dim)) return false;
    *t = trial;
    *u = left;
    return true;
}

/* Matches axes from both ends. One that is left in the middle must have all the other factors. */
static bool reshape(graft_trace *t, const graft_shape *to) {
    unclaimed u = {0, renumber(t)};
    int first = 0, end = to->rank;
    while (first < end && try_claim(t, &u, false, first, to->dims[first])) first++;
    while (first < end && try_claim(t, &u, true, end - 1, to->dims[end - 1])) end--;
    if (first == end) return u.begin == u.end;
    if (end - first > 1 || to->dims[first] >= 0) return false;
    for (int place = u.begin; place < u.end; place++) at_place(t, place)->in_source.axis = first;
    return true;
}

static bool transpose(graft_trace *t, const graft_node *node) {
    int64_t perm[GRAFT_MAX_RANK], inverse[GRAFT_MAX_RANK];
    if (!graft_match_transpose(node, perm)) return false;
    for (int i = 0; i < graft_rank_of(node->out[0]); i++) inverse[perm[i]] = i;
    for (graft_factor *f = t->factors; f < t->factors + t->count; f++)
        if (is_live(f)) f->in_source.axis = inverse[f->in_source.axis];
    return true;
}

/* Keeps `count` indices of an axis of length `dim`, from `start` on. */
static bool narrow(graft_trace *t, int64_t axis, int64_t dim, int64_t start, int64_t count) {
    if (dim < 0 || start < 0 || count <= 0 || start > dim - count) return false;
    if (count == dim) return true;
    for (graft_factor *f = t->factors; f < t->factors + t->count; f++) {
        if (f->in_source.axis != axis || f->length != dim) continue;
        f->in_source.start += start;
        f->in_source.count = f->length = count;
        if (count == 1) f->in_source.axis = -1;
        return true;
    }
    return false;
}

static int64_t from_start(int64_t index, int64_t length) {
    return index < 0 ? index + length : index;
}

static bool slice(graft_trace *t, const graft_node *node, const graft_shape *from,
                  const graft_shape *to) {
    graft_ints starts = graft_get_ints(node, "starts"), axes = graft_get_ints(node, "axes");
    graft_ints steps = graft_get_ints(node, "steps");
    for (size_t i = 0; i < starts.len; i++) {
        int64_t axis = axes.len ? from_start(axes.data[i], from->rank) : (int64_t)i;
        int64_t dim = from->dims[axis];
        if (dim < 0 || (steps.len && steps.data[i] != 1) ||
            !narrow(t, axis, dim, GRAFT_MAX(from_start(starts.data[i], dim), 0), to->dims[axis]))
            return false;
    }
    return true;
}

static bool take_part(graft_trace *t, graft_value part, const graft_shape *from) {
    int64_t axis = from_start(graft_get_int(part->node, "axis"), from->rank), start = 0;
    for (int i = 0; i < part->index; i++) {
        const graft_shape *earlier = &part->node->out[i]->tensor.shape;
        if (earlier->rank != from->rank || earlier->dims[axis] < 0) return false;
        start += earlier->dims[axis];
    }
    return narrow(t, axis, from->dims[axis], start, part->tensor.shape.dims[axis]);
}

static bool gather(graft_trace *t, const graft_node *node, const graft_shape *from,
                   const graft_shape *to) {
    int64_t axis = from_start(graft_get_int(node, "axis"), from->rank), dim = from->dims[axis];
    double index;
    return graft_const_scalar(graft_input(node, 1), &index) && fabs(index) <= (double)dim &&
           narrow(t, axis, dim, from_start((int64_t)index, dim), 1) && reshape(t, to);
}

static bool expand(graft_trace *t, const graft_shape *from, const graft_shape *to) {
    if (from->rank != to->rank) return false;
    for (int i = 0; i < to->rank; i++) {
        int64_t dim = to->dims[i];
        if (dim == from->dims[i]) continue;
        if (from->dims[i] != 1 || dim <= 0 || t->count == GRAFT_VIEW_FACTORS) return false;
        t->factors[t->count++] = (graft_factor){{dim, i, 0, 0}, dim, 0, true};
    }
    return true;
}

/* A Reshape's result. Inference cannot trust a requested symbol, which copies the input's dimension
 * if it turns out to be 0; but then there are no elements to follow. */
static graft_shape requested_shape(const graft_node *node) {
    graft_shape shape = node->out[0]->tensor.shape;
    graft_value request = graft_pending_source(node, "shape");
    for (int i = 0; request && request->symbolic && i < shape.rank; i++) {
        int64_t dim = request->symbolic[i];
        if (shape.dims[i] < 0 && graft_is_symbol(dim) && dim != GRAFT_ANY_VALUE)
            shape.dims[i] = dim;
    }
    return shape;
}

bool graft_only_rearranges(const graft_node *node) {
    if (graft_node_has_trait(node, GRAFT_OP_RESHAPES) || graft_node_is(node, "Expand"))
        return true; /* the shapes tell all */
    return (graft_node_is(node, "Transpose") || graft_node_is(node, "Slice") ||
            graft_node_is(node, "Split") || graft_node_is(node, "Gather")) &&
           !graft_node_has_pending(node);
}

bool graft_trace_step(graft_trace *t, graft_value value) {
    const graft_node *node = value->node;
    const graft_shape *from = &graft_input(node, 0)->tensor.shape, *to = &value->tensor.shape;
    if (to->rank < 0) return false;
    if (graft_node_has_trait(node, GRAFT_OP_RESHAPES)) {
        graft_shape requested = requested_shape(node);
        graft_trace trial = *t;
        return reshape(t, reshape(&trial, to) ? to : &requested);
    }
    if (graft_node_is(node, "Transpose")) return transpose(t, node);
    if (graft_node_is(node, "Slice")) return slice(t, node, from, to);
    if (graft_node_is(node, "Split")) return take_part(t, value, from);
    return graft_node_is(node, "Gather") ? gather(t, node, from, to) : expand(t, from, to);
}
