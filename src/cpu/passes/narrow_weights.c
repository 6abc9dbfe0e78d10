#include "cpu/passes/narrow_weights.h"
#include "cpu/kernels/quant/weights.h"
#include "ops/quant/blocks.h"
#include "passes/quant/choices.h"

enum { QUANTS, SCALES, ZEROS, GROUPS };

static bool is_half(graft_value value) {
    return value->tensor.dtype == GRAFT_F16 || value->tensor.dtype == GRAFT_BF16;
}

static graft_value before_widening(graft_value value) {
    const graft_node *cast = graft_produced_by(value, "Cast");
    return cast && value->tensor.dtype == GRAFT_F32 && is_half(graft_input(cast, 0))
               ? graft_input(cast, 0)
               : value;
}

static bool read_constants(const graft_node *node, graft_narrow_weights *w) {
    for (int i = 0; i < node->n_in; i++) {
        w->constants[i] = before_widening(graft_input(node, i));
        if (w->constants[i] && !graft_is_const(w->constants[i])) return false;
    }
    w->source.data = w->constants[QUANTS]->tensor.data;
    w->source.dtype = w->constants[QUANTS]->tensor.dtype;
    return graft_tensor_count(&w->constants[QUANTS]->tensor) > 0;
}

static size_t zero_size(const float *zeros, size_t count, size_t bits) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(zeros[i] >= 0 && zeros[i] <= UINT8_MAX) || zeros[i] != (float)(int)zeros[i])
            return sizeof(float);
        if (zeros[i] != (float)(1 << (bits - 1))) size = 1;
    }
    return size;
}

/* The largest that divides the blocks, or for a single block the smallest that covers k evenly. */
static size_t group_for(size_t block, size_t k) {
    if (block >= k)
        return graft_round_up(graft_ceil_div(k, graft_ceil_div(k, GRAFT_LARGEST_GROUP)),
                              GRAFT_CHUNK);
    size_t group = GRAFT_LARGEST_GROUP;
    while (group && block % group) group -= GRAFT_CHUNK;
    return group;
}

/* Completes `w` once its blocks and zero points are known. */
static bool describe_quants(graft_ctx *cx, graft_narrow_weights *w, size_t bits, size_t zeros) {
    const graft_tensor *scales = &w->constants[SCALES]->tensor;
    w->source.scales.data = graft_copy_as_floats(cx, scales);
    if (cx->status != GRAFT_OK) return false;
    graft_narrow_matrix *m = &w->matrix;
    m->format = bits == 2 ? GRAFT_WEIGHTS_Q2 : bits == 4 ? GRAFT_WEIGHTS_Q4 : GRAFT_WEIGHTS_Q8;
    m->group = group_for(w->source.block, m->k);
    m->scale_size = scales->dtype == GRAFT_F16 ? 2 : 4;
    m->zero_size = zero_size(w->source.zeros.data, zeros, bits);
    return m->group != 0;
}

/* Sorts the rows by their block. That serves if it fills each block. */
static bool sort_rows(graft_ctx *cx, graft_narrow_weights *w, size_t blocks) {

    size_t k = w->matrix.k, size = w->source.block;
    int64_t *order = graft_scratch(cx, k, sizeof *order);
    size_t *filled = GRAFT_NEW(cx, &cx->scratch, size_t, blocks);
    if (!order || !filled) return false;
    for (size_t i = 0; i < k; i++) {
        size_t block = (size_t)graft_load_int(&w->constants[GROUPS]->tensor, i);
        if (block >= blocks || filled[block] == size) return false;
        size_t place = block * size + filled[block]++;
        if (place >= k) return false;
        order[place] = (int64_t)i;
        if (place != i) w->source.order = order;
    }
    return true;
}

bool graft_match_block_weights(const graft_node *node, graft_narrow_weights *w) {
    graft_ctx *cx = graft_node_ctx(node);
    if (!read_constants(node, w)) return false;
    size_t bits = (size_t)graft_get_int(node, "bits"),
           size = (size_t)graft_get_int(node, "block_size");
    size_t n = w->matrix.n, blocks = graft_ceil_div(w->matrix.k, size);
    const graft_tensor none = {0},
                       *zeros = w->constants[ZEROS] ? &w->constants[ZEROS]->tensor : &none;
    w->matrix.rounds_a |= graft_get_bool(node, "allows_int8");
    w->source.dense_bits = true;
    w->source.n_stride = blocks * size;
    w->source.block = size;
    w->source.scales = (graft_block_values){NULL, 1, blocks};
    w->source.zeros =
        (graft_block_values){graft_block_zeros(cx, zeros, bits, n, blocks), 1, blocks};
    return describe_quants(cx, w, bits, n * blocks) &&
           (!w->constants[GROUPS] || sort_rows(cx, w, blocks));
}

/* Where DequantizeLinear's parameters lie, if there are `count`. `along_k` tells of its axis. */
static graft_block_values spread(const graft_narrow_weights *w, size_t count, bool along_k,
                                 bool transposed) {
    if (count == 1) return (graft_block_values){NULL, 0, 0};
    if (!along_k) return (graft_block_values){NULL, 0, 1};
    return transposed ? (graft_block_values){NULL, 1, count / w->matrix.n}
                      : (graft_block_values){NULL, w->matrix.n, 1};
}

static bool read_linear(const graft_node *node, bool transposed, graft_narrow_weights *w) {
    graft_ctx *cx = graft_node_ctx(node);
    const uint64_t is_signed = GRAFT_TYPE(GRAFT_I2) | GRAFT_TYPE(GRAFT_I4) | GRAFT_TYPE(GRAFT_I8);
    if (!read_constants(node, w) ||
        !graft_dtype_in(w->source.dtype, is_signed | GRAFT_NARROW_INTEGER | GRAFT_TYPE(GRAFT_U8)))
        return false;
    size_t bits = (size_t)graft_dtype_bits(w->source.dtype),
           size = (size_t)graft_get_int(node, "block_size");
    size_t scales = graft_tensor_count(&w->constants[SCALES]->tensor);
    size_t count = w->constants[ZEROS] ? graft_tensor_count(&w->constants[ZEROS]->tensor) : 1;
    bool along_k = (graft_get_int(node, "axis") % 2 != 0) == transposed;
    if ((scales > 1 || count > 1) && along_k != (size != 0)) return false;
    float *zeros = GRAFT_NEW(cx, &cx->scratch, float, count);
    if (!zeros) return false;
    if (w->constants[ZEROS])
        graft_convert(GRAFT_F32, zeros, w->source.dtype, w->constants[ZEROS]->tensor.data, count);
    for (size_t i = 0; graft_dtype_in(w->source.dtype, is_signed) && i < count; i++)
        zeros[i] += (float)(1 << (bits - 1));
    w->source.block = size ? size : w->matrix.k;
    w->source.scales = spread(w, scales, along_k, transposed);
    w->source.zeros = spread(w, count, along_k, transposed);
    w->source.zeros.data = zeros;
    return describe_quants(cx, w, bits, count);
}

#define INT4_BLOCK ((size_t)32)

/* The scales are float16, unless that would overflow, or lose small blocks to its subnormals. */
static bool describe_int4(graft_ctx *cx, graft_narrow_weights *w) {
    graft_narrow_matrix *m = &w->matrix;
    if (m->k < INT4_BLOCK || m->n < INT4_BLOCK / 2) return false;
    const void *floats = w->source.dtype == GRAFT_F32
                             ? w->source.data
                             : graft_copy_as_floats(cx, &w->constants[QUANTS]->tensor);
    float largest = floats ? graft_largest_weight(cx, floats, m->k * m->n) : 0;
    if (!graft_can_quantize(largest)) return false;
    w->source.data = floats;
    w->source.dtype = GRAFT_F32;
    m->format = GRAFT_WEIGHTS_Q4;
    m->group = w->source.block = INT4_BLOCK;
    m->scale_size = largest > 0x1p-5F && largest < 0x1p11F ? 2 : 4;
    m->rounds_a = true;
    return true;
}

graft_status graft_quantize_narrow_weights(graft_ctx *cx, graft_narrow_weights *w,
                                           float *row_scales) {
    const graft_narrow_matrix *m = &w->matrix;
    graft_weight_source *s = &w->source;
    graft_weight_quants q = {
        4, s->block, graft_scratch(cx, m->k, m->n),
        graft_scratch(cx, graft_ceil_div(m->k, s->block), m->n * sizeof(float)), row_scales};
    GRAFT_TRY(graft_ctx_status(cx));
    graft_matrix floats = {s->data, m->k, m->n, s->k_stride, s->n_stride, NULL};
    GRAFT_TRY(graft_find_row_scales(cx, &floats, row_scales));
    s->data = q.quants;
    s->dtype = GRAFT_I4;
    s->scales = (graft_block_values){q.scales, m->n, 1};
    return graft_quantize_weights(cx, &floats, &q);
}

static bool read_floats(const graft_node *product, graft_value weights, graft_narrow_weights *w) {
    graft_ctx *cx = graft_node_ctx(product);
    graft_dtype dtype = weights->tensor.dtype;
    w->constants[QUANTS] = weights;
    w->source.data = weights->tensor.data;
    w->source.dtype = dtype;
    if (graft_wants_precision(product, "int8")) return false; /* that is for quantize_matmul */
    if (graft_wants_precision(product, "int4") && describe_int4(cx, w)) return true;
    bool as_bf16 =
        graft_wants_precision(product, "bf16") && graft_cpu_has(&cx->cpu, GRAFT_BF16_DOT);
    w->matrix.format = as_bf16 || dtype == GRAFT_BF16 ? GRAFT_WEIGHTS_BF16 : GRAFT_WEIGHTS_F16;
    w->matrix.group = GRAFT_CHUNK;
    w->matrix.rounds_a = as_bf16;
    return as_bf16 || is_half(weights);
}

bool graft_match_narrow_weights(const graft_node *product, graft_narrow_weights *w) {
    bool transposed = graft_get_bool(product, "transB");
    graft_value weights = graft_input(product, 1);
    if (graft_rank_of(weights) != 2) return false;
    int64_t perm[GRAFT_MAX_RANK];
    if (graft_match_transpose(weights->node, perm)) {
        transposed ^= perm[0] == 1;
        weights = graft_input(weights->node, 0);
    }
    weights = before_widening(weights);
    int64_t k = weights->tensor.shape.dims[transposed], n = weights->tensor.shape.dims[!transposed];
    if (k <= 0 || n <= 0) return false;
    bool rounds = graft_wants_precision(product, "int8") || graft_wants_precision(product, "int4");
    *w = (graft_narrow_weights){
        .matrix = {.k = (size_t)k, .n = (size_t)n, .rounds_a = rounds},
        .source = {.k_stride = transposed ? 1 : (size_t)n, .n_stride = transposed ? (size_t)k : 1}};
    if (graft_is_const(weights)) return read_floats(product, weights, w);
    if (graft_produced_by(weights, "DequantizeBlocks"))
        return transposed && graft_match_block_weights(weights->node, w);
    return graft_produced_by(weights, "DequantizeLinear") &&
           read_linear(weights->node, transposed, w);
}
