/* NGramRepeatBlock: a token that would repeat an n-gram gets the score -inf. */
#include "contrib.h"

typedef struct {
    int64_t ngram_size;
} attrs;
const graft_field repeat_block_fields[] = {GRAFT_FIELD(attrs, ngram_size), {0}};

graft_status repeat_block_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "ngram_size", graft_onnx_int(src, "ngram_size", 0));
    return GRAFT_OK;
}

graft_status repeat_block_infer(graft_call *c) {
    const graft_shape *ids = &c->in[0].shape, *scores = &c->in[1].shape;
    GRAFT_REQUIRE(c->cx, ((const attrs *)c->attrs)->ngram_size > 0,
                  "attribute 'ngram_size' must be positive");
    GRAFT_REQUIRE(c->cx, ids->rank == 2 && scores->rank == 2 && ids->dims[0] == scores->dims[0],
                  "'input_ids' must be [batch,tokens], and 'scores' [batch,vocabulary]");
    return graft_declare_output(c, 0, GRAFT_F32, *scores);
}

graft_status repeat_block_run(graft_call *c) {
    int64_t n = ((const attrs *)c->attrs)->ngram_size, length = c->in[0].shape.dims[1];
    int64_t words = c->in[1].shape.dims[1];
    float *y = memcpy(c->out[0].data, c->in[1].data, graft_tensor_count(&c->in[1]) * sizeof *y);
    for (int64_t row = 0; row < c->in[0].shape.dims[0]; row++, y += words) {
        const int64_t *ids = (const int64_t *)c->in[0].data + row * length;
        for (int64_t i = 0; i <= length - n; i++) {
            if (memcmp(ids + i, ids + length - n + 1, (size_t)(n - 1) * sizeof *ids) != 0) continue;
            int64_t token = ids[i + n - 1];
            GRAFT_REQUIRE(c->cx, token >= 0 && token < words, "token %lld is out of range",
                          (long long)token);
            y[token] = -INFINITY;
        }
    }
    return GRAFT_OK;
}
