/* Einsum by its definition. The pass lower_einsum turns it into matrix multiplies. */
#include "ops/matrix/einsum.h"

typedef struct {
    const char *equation;
} attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, equation), {0}};

enum { FIRST_LETTER = GRAFT_MAX_RANK };

/* -1 for what is no letter. */
static int letter_label(char c) {
    if (c >= 'A' && c <= 'Z') return FIRST_LETTER + (c - 'A');
    return c >= 'a' && c <= 'z' ? FIRST_LETTER + 26 + (c - 'a') : -1;
}

static graft_status append(graft_ctx *cx, graft_einsum_term *term, int label) {
    GRAFT_REQUIRE(cx, term->rank < GRAFT_MAX_RANK, "a term of the equation has too many axes");
    term->labels[term->rank++] = (uint8_t)label;
    return GRAFT_OK;
}

/* Reads up to `end`. An ellipsis stands for `hidden` axes, aligned at the right as in broadcasting.
 */
static graft_status read_term(graft_ctx *cx, const char *text, const char *end, int hidden,
                              graft_einsum_term *term) {
    term->rank = 0;
    for (bool dotted = false; text < end; text++) {
        if (!dotted && strncmp(text, "...", 3) == 0) {
            for (int i = hidden; i > 0; i--) GRAFT_TRY(append(cx, term, FIRST_LETTER - i));
            dotted = true;
            text += 2;
        } else if (*text != ' ') {
            GRAFT_REQUIRE(cx, letter_label(*text) >= 0, "the equation has a stray '%c'", *text);
            GRAFT_TRY(append(cx, term, letter_label(*text)));
        }
    }
    return GRAFT_OK;
}

static graft_status read_operand(graft_ctx *cx, const char *text, const char *end, int index,
                                 graft_einsum_term *term) {
    int rank = term->rank;
    GRAFT_TRY(read_term(cx, text, end, 0, term));
    GRAFT_TRY(read_term(cx, text, end, rank - term->rank, term));
    GRAFT_REQUIRE(cx, term->rank == rank, "operand %d has rank %d, but its term has %d axes", index,
                  rank, term->rank);
    return GRAFT_OK;
}

graft_status graft_einsum_parse(graft_ctx *cx, const char *equation, graft_einsum_term *terms,
                                int count) {
    const graft_labels letters = ~(graft_label_bit(FIRST_LETTER) - 1);
    const char *text = equation ? equation : "", *stop = text + strlen(text),
               *arrow = strstr(text, "->");
    graft_labels seen = 0, repeated = 0;
    for (int i = 0; i < count; i++) {
        const char *end = text + strcspn(text, ",-");
        GRAFT_REQUIRE(cx, i + 1 < count ? *end == ',' : end == (arrow ? arrow : stop),
                      "the equation does not have a term for each of the %d operands", count);
        GRAFT_TRY(read_operand(cx, text, end, i, &terms[i]));
        for (int k = 0; k < terms[i].rank; k++) {
            repeated |= seen & graft_label_bit(terms[i].labels[k]);
            seen |= graft_label_bit(terms[i].labels[k]);
        }
        text = end + 1;
    }
    graft_einsum_term *output = &terms[count];
    output->rank = 0;
    if (arrow)
        GRAFT_TRY(read_term(cx, arrow + 2, stop, __builtin_popcountll(seen & ~letters), output));
    for (int label = 0; !arrow && label < GRAFT_EINSUM_LABELS; label++)
        if (seen & ~(repeated & letters) & graft_label_bit(label))
            GRAFT_TRY(append(cx, output, label));
    GRAFT_REQUIRE(cx, __builtin_popcountll(graft_term_labels(output) & seen) == output->rank,
                  "the output of the equation repeats a letter, or has one that no operand has");
    return GRAFT_OK;
}

typedef struct equation {
    graft_einsum_term *terms;
    int64_t sizes[GRAFT_EINSUM_LABELS];
} equation;

static graft_status measure(graft_ctx *cx, const graft_einsum_term *term, const int64_t *dims,
                            int64_t *sizes) {
    for (int i = 0; i < term->rank; i++) {
        int64_t *size = &sizes[term->labels[i]];
        *size = graft_shape_broadcast(cx, &GRAFT_SHAPE(*size), &GRAFT_SHAPE(dims[i])).dims[0];
        for (int k = 0; k < i; k++)
            GRAFT_REQUIRE(
                cx, term->labels[k] != term->labels[i] || !graft_dims_differ(dims[k], dims[i]),
                "a diagonal runs along axes of different lengths");
    }
    return graft_ctx_status(cx);
}

static graft_status resolve(graft_call *c, equation *e) {
    GRAFT_REQUIRE(c->cx, c->n_in > 0, "there is no operand");
    e->terms = graft_scratch(c->cx, (size_t)c->n_in + 1, sizeof *e->terms);
    if (!e->terms) return GRAFT_NO_MEMORY;
    for (int i = 0; i < c->n_in; i++) e->terms[i].rank = c->in[i].shape.rank;
    GRAFT_TRY(graft_einsum_parse(c->cx, ((const attrs *)c->attrs)->equation, e->terms, c->n_in));
    for (int label = 0; label < GRAFT_EINSUM_LABELS; label++) e->sizes[label] = 1;
    for (int i = 0; i < c->n_in; i++)
        GRAFT_TRY(measure(c->cx, &e->terms[i], c->in[i].shape.dims, e->sizes));
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    equation e;
    GRAFT_TRY(resolve(c, &e));
    double products = c->n_in;
    for (int label = 0; label < GRAFT_EINSUM_LABELS; label++) products *= (double)e.sizes[label];
    graft_set_flops(c, products);
    graft_shape y = {.rank = e.terms[c->n_in].rank};
    for (int i = 0; i < y.rank; i++) y.dims[i] = e.sizes[e.terms[c->n_in].labels[i]];
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* An operand, or the output, as the loop over all labels walks through it. */
typedef struct operand {
    union {
        double real;
        uint64_t whole;
    } * data;
    int64_t offset, strides[GRAFT_EINSUM_LABELS];
} operand;

static void set_strides(operand *o, const graft_einsum_term *term, const graft_shape *shape) {
    int64_t strides[GRAFT_MAX_RANK];
    graft_strides(shape, strides);
    for (int i = 0; i < term->rank; i++)
        if (shape->dims[i] != 1) o->strides[term->labels[i]] += strides[i];
}

/* Moves to the next combination of labels; false after the last. */
static bool advance(const equation *e, int64_t *index, operand *operands, int count) {
    for (int label = GRAFT_EINSUM_LABELS - 1; label >= 0; label--) {
        if (e->sizes[label] == 1) continue;
        bool carry = ++index[label] == e->sizes[label];
        for (operand *o = operands; o < operands + count; o++)
            o->offset += (carry ? 1 - e->sizes[label] : 1) * o->strides[label];
        if (!carry) return true;
        index[label] = 0;
    }
    return false;
}

static void add_product(const operand *operands, const operand *y, bool real) {
    double product = 1;
    uint64_t whole = 1;
    for (const operand *o = operands; o < y; o++)
        if (real)
            product *= o->data[o->offset].real;
        else
            whole *= o->data[o->offset].whole;
    if (real)
        y->data[y->offset].real += product;
    else
        y->data[y->offset].whole += whole;
}

static graft_status reference(graft_call *c) {
    equation e;
    GRAFT_TRY(resolve(c, &e));
    graft_dtype wide = graft_dtype_is_float(c->out[0].dtype) ? GRAFT_F64 : GRAFT_U64;
    operand *operands = graft_scratch(c->cx, (size_t)c->n_in + 1, sizeof *operands);
    if (!operands) return graft_ctx_status(c->cx);
    bool more = true;
    for (int i = 0; i <= c->n_in; i++) {
        const graft_tensor *t = i < c->n_in ? &c->in[i] : &c->out[0];
        operands[i] = (operand){.data = i < c->n_in ? (void *)graft_widen(c->cx, t, wide)
                                                    : graft_wide_output(c->cx, t, wide)};
        set_strides(&operands[i], &e.terms[i], &t->shape);
        more &= graft_tensor_count(t) > 0;
    }
    GRAFT_TRY(graft_ctx_status(c->cx));
    const operand *y = &operands[c->n_in];
    memset(y->data, 0, graft_tensor_count(&c->out[0]) * sizeof *y->data);
    int64_t index[GRAFT_EINSUM_LABELS] = {0};
    for (uint16_t tick = 1; more; more = advance(&e, index, operands, c->n_in + 1)) {
        add_product(operands, y, wide == GRAFT_F64);
        if (tick++ == 0) GRAFT_TRY(graft_check_cancel(c->cx));
    }
    graft_narrow(&c->out[0], wide, y->data);
    return GRAFT_OK;
}

const graft_op graft_ops_einsum[] = {
    {"Einsum", .inputs = GRAFT_PORTS({"x", GRAFT_NUMERIC | GRAFT_VARIADIC | GRAFT_SAME_TYPE}),
     .outputs = GRAFT_PORTS({"y", GRAFT_NUMERIC}), .fields = fields, .infer = infer,
     .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
