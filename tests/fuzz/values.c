/* Choosing numbers, shapes, elements and bytes. */
#include "fuzz.h"
#include <float.h>
#include <math.h>
#include <string.h>

size_t fuzz_finish(fuzz *f, graft_string mutant, uint8_t *out, size_t max_size) {
    size_t size = mutant.len <= max_size ? mutant.len : 0;
    if (size) memmove(out, mutant.data, size);
    graft_ctx_release(f->cx);
    return size;
}

/* SplitMix64. */
static uint64_t next(fuzz *f) {
    uint64_t z = f->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

size_t fuzz_below(fuzz *f, size_t bound) { return bound ? next(f) % bound : 0; }
bool fuzz_one_in(fuzz *f, size_t n) { return fuzz_below(f, n) == 0; }

int64_t fuzz_integer(fuzz *f, int64_t old) {
    static const int edges[] = {7, 8, 15, 16, 24, 30, 31, 31, 32, 32, 40, 46, 47, 48, 62, 63, 63};
    uint64_t near = fuzz_below(f, 3) - 1;
    switch (fuzz_below(f, 10)) {
    case 0: return (int64_t)((uint64_t)old + near);
    case 1: return (int64_t)(fuzz_one_in(f, 2) ? ~(uint64_t)old + 1 : (uint64_t)old * 2);
    case 2: return fuzz_dimension(f, old);
    case 3:
    case 4: return (int64_t)((UINT64_C(1) << FUZZ_PICK(f, edges)) + near);
    case 5:
        if (fuzz_one_in(f, 4)) return GRAFT_ANY_VALUE + (int64_t)fuzz_below(f, 4);
        return (int64_t)(near - (UINT64_C(1) << FUZZ_PICK(f, edges)));
    default: return (int64_t)fuzz_below(f, 9) - 3;
    }
}

int64_t fuzz_dimension(fuzz *f, int64_t old) {
    static const int64_t widths[] = {8, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 256, 512, 1024};
    switch (fuzz_below(f, 16)) {
    case 0: return 0;
    case 1: return (INT64_C(1) << fuzz_below(f, 48)) - (int64_t)fuzz_below(f, 2);
    case 2:
    case 3: return (old & 0xffff) * (int64_t)(2 + fuzz_below(f, 3));
    case 4:
    case 5: return (int64_t)fuzz_below(f, 70);
    case 6:
    case 7:
    case 8: return FUZZ_PICK(f, widths) + (int64_t)fuzz_below(f, 3) - 1;
    default: return 1 + (int64_t)fuzz_below(f, 7);
    }
}

double fuzz_real(fuzz *f, double old) {
    static const double edges[] = {0,       0.5,   1,     1e-3,    1e-10,   1e-42,    1e10,
                                   FLT_MAX, 1e300, 65504, DBL_MAX, FLT_MIN, INFINITY, NAN};
    switch (fuzz_below(f, 4)) {
    case 0: return old * ((double)fuzz_below(f, 41) - 10) / 10;
    case 1: return (double)fuzz_integer(f, 1);
    default: return FUZZ_PICK(f, edges) * (fuzz_one_in(f, 3) ? -1 : 1);
    }
}

graft_dtype fuzz_dtype(fuzz *f) {
    static const graft_dtype usual[] = {GRAFT_F32, GRAFT_F32, GRAFT_F16, GRAFT_F64,    GRAFT_I64,
                                        GRAFT_I32, GRAFT_I8,  GRAFT_U8,  GRAFT_STRING, GRAFT_BOOL};
    graft_dtype any = (graft_dtype)fuzz_below(f, GRAFT_SEQUENCE);
    return graft_dtype_size(any) ? any : FUZZ_PICK(f, usual);
}

void fuzz_reshape(fuzz *f, graft_shape *shape) {
    int64_t *dims = shape->dims;
    int at = (int)fuzz_below(f, (size_t)shape->rank), choice = (int)fuzz_below(f, 8);
    if (shape->rank == 0 || (choice == 0 && shape->rank < GRAFT_MAX_RANK)) {
        memmove(dims + at + 1, dims + at, (size_t)(shape->rank++ - at) * sizeof *dims);
        dims[at] = fuzz_one_in(f, 2) ? 1 : fuzz_dimension(f, 1);
    } else if (choice == 1) {
        memmove(dims + at, dims + at + 1, (size_t)(--shape->rank - at) * sizeof *dims);
    } else if (choice == 2) { /* an empty tensor can have sizes that no memory would hold */
        dims[at] = INT64_C(1) << (20 + fuzz_below(f, 25));
        dims[fuzz_below(f, (size_t)shape->rank)] = 0;
    } else {
        dims[at] = fuzz_dimension(f, dims[at]);
    }
}

void fuzz_elements(fuzz *f, const graft_tensor *t) {
    size_t count = graft_tensor_count(t), at = fuzz_below(f, count);
    if (count == 0 || !graft_dtype_in(t->dtype, GRAFT_SCALAR_TYPES)) return;
    if (graft_dtype_is_float(t->dtype))
        graft_store(t, at, fuzz_real(f, graft_load(t, at)));
    else
        graft_store_int(t, at, fuzz_integer(f, graft_load_int(t, at)));
    size_t size = graft_dtype_size(t->dtype);
    for (size_t i = fuzz_one_in(f, 4) ? 0 : count; i < count; i++)
        memmove((char *)t->data + i * size, (char *)t->data + at * size, size);
}

/* Gives the number of elements that it has filled in. */
static size_t start_like(const graft_tensor *from, const graft_tensor *to) {
    static const graft_string words[] = {{"a b", 3}, {"", 0}, {"-1.5e3", 6}, {"\xc3\xa9\xff", 3}};
    static const int8_t numbers[] = {1, 0, 1, 2, 0, 1, 1};
    size_t room = graft_tensor_count(to), count = GRAFT_MIN(graft_tensor_count(from), room);
    if (count && from->dtype == to->dtype) {
        memcpy(to->data, from->data, count * graft_dtype_size(to->dtype));
    } else if (to->dtype == GRAFT_STRING) {
        count = GRAFT_MIN(GRAFT_LEN(words), room);
        memcpy(to->data, words, count * sizeof *words);
    } else if (!graft_dtype_in(to->dtype, GRAFT_SCALAR_TYPES)) {
        count = room;
    } else if (count && graft_dtype_in(from->dtype, GRAFT_SCALAR_TYPES)) {
        graft_convert(to->dtype, to->data, from->dtype, from->data, count);
    } else {
        count = GRAFT_MIN(GRAFT_LEN(numbers), room);
        graft_convert(to->dtype, to->data, GRAFT_I8, numbers, count);
    }
    return count;
}

graft_tensor fuzz_tensor_like(fuzz *f, const graft_tensor *from, graft_dtype dtype,
                              graft_shape shape, size_t max_bytes) {
    graft_tensor t = {dtype, shape, NULL};
    size_t bytes;
    if (!graft_dtype_size(dtype) || graft_dtype_in(dtype, GRAFT_CONTAINER) ||
        graft_shape_bytes(&(graft_ctx){.options = f->cx->options}, dtype, &shape, &bytes) ||
        bytes > max_bytes)
        return t;
    t.data = FUZZ_NEW(f, char, bytes);
    for (size_t done = start_like(from, &t) * graft_dtype_size(dtype); done < bytes; done *= 2)
        memcpy((char *)t.data + done, t.data, GRAFT_MIN(done, bytes - done));
    return t;
}

graft_string fuzz_splice(fuzz *f, graft_string bytes, size_t at, size_t removed,
                         graft_string added) {
    removed = GRAFT_MIN(removed, bytes.len - at);
    size_t rest = bytes.len - at - removed;
    char *out = FUZZ_NEW(f, char, at + added.len + rest + 1);
    if (at) memcpy(out, bytes.data, at);
    if (added.len) memcpy(out + at, added.data, added.len);
    if (rest) memcpy(out + at + added.len, bytes.data + at + removed, rest);
    return (graft_string){out, at + added.len + rest};
}

graft_string fuzz_bytes(fuzz *f, graft_string bytes) {
    if (bytes.len == 0) return fuzz_text("0");
    size_t at = fuzz_below(f, bytes.len), from = fuzz_below(f, bytes.len),
           run = (size_t)1 << fuzz_below(f, 4);
    int64_t word = 0;
    memcpy(&word, bytes.data + at, GRAFT_MIN(run, bytes.len - at));
    graft_string written = {(const char *)&word, 1},
                 copied = {bytes.data + from, GRAFT_MIN(run, bytes.len - from)};
    switch (fuzz_below(f, 8)) {
    case 0: return fuzz_splice(f, bytes, at, fuzz_one_in(f, 4) ? SIZE_MAX : run, fuzz_text(""));
    case 1: return fuzz_splice(f, bytes, at, fuzz_below(f, 2) * copied.len, copied);
    case 2: word = (int64_t)fuzz_below(f, 256); break;
    case 3:
    case 4: word ^= 1 << fuzz_below(f, 8); break;
    default: word = fuzz_integer(f, word); written.len = run;
    }
    return fuzz_splice(f, bytes, at, written.len, written);
}

graft_string fuzz_text(const char *text) { return (graft_string){text, strlen(text)}; }

bool fuzz_same(graft_string a, graft_string b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}
