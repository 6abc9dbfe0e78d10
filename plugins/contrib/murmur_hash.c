/* MurmurHash3: Austin Appleby's x86_32 variant, of each element's bytes. The constants are its. */
#include "contrib.h"

typedef struct {
    int64_t seed;
    bool positive;
} attrs;
const graft_field murmur_fields[] = {GRAFT_FIELD(attrs, seed), GRAFT_FIELD(attrs, positive), {0}};

graft_status murmur_parse(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "seed", graft_onnx_int(src, "seed", 0));
    graft_set_bool(dst, "positive", graft_onnx_int(src, "positive", 1) == 1);
    return GRAFT_OK;
}

graft_status murmur_infer(graft_call *c) {
    const attrs *a = c->attrs;
    return graft_declare_output(c, 0, a->positive ? GRAFT_U32 : GRAFT_I32, c->in[0].shape);
}

static uint32_t rotate_left(uint32_t x, int bits) { return x << bits | x >> (32 - bits); }

static uint32_t hash(graft_string key, uint32_t h) {
    for (size_t at = 0; at < key.len; at += 4) {
        uint32_t word = 0;
        for (size_t i = 0; i < 4 && at + i < key.len; i++)
            word |= (uint32_t)(unsigned char)key.data[at + i] << 8 * i;
        h ^= rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593;
        if (at + 4 <= key.len) h = rotate_left(h, 13) * 5 + 0xe6546b64;
    }
    h ^= (uint32_t)key.len;
    h = (h ^ h >> 16) * 0x85ebca6b;
    h = (h ^ h >> 13) * 0xc2b2ae35;
    return h ^ h >> 16;
}

graft_status murmur_run(graft_call *c) {
    const graft_tensor *x = &c->in[0];
    uint32_t *y = c->out[0].data, seed = (uint32_t)((const attrs *)c->attrs)->seed;
    size_t size = graft_dtype_size(x->dtype);
    for (size_t i = 0, count = graft_tensor_count(x); i < count; i++)
        y[i] =
            hash(x->dtype == GRAFT_STRING ? ((const graft_string *)x->data)[i]
                                          : (graft_string){(const char *)x->data + i * size, size},
                 seed);
    return GRAFT_OK;
}
