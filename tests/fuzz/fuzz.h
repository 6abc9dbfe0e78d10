/* What the fuzzers share. A harness defines libFuzzer's three entry points, and either libFuzzer or
 * the seeded loop in loop.c drives it. */
#ifndef GRAFT_FUZZ_FUZZ_H
#define GRAFT_FUZZ_FUZZ_H

#include "base/ctx.h"
#include "base/dtype.h"
#include "base/shape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t first_size, const uint8_t *second,
                                 size_t second_size, uint8_t *out, size_t max_size, unsigned seed);

#define FUZZ_MAX_INPUT ((size_t)1 << 17)

/* A stream of choices, and the memory of what is made from them: the context's scratch. */
typedef struct fuzz {
    graft_ctx *cx;
    uint64_t state;
} fuzz;

#define FUZZ_START(seed) \
    { &(graft_ctx){.options = &graft_default_options}, seed }
#define FUZZ_NEW(f, type, count) GRAFT_NEW((f)->cx, &(f)->cx->scratch, type, count)
#define FUZZ_PUSH(f, list, ...) (void)GRAFT_PUSH((f)->cx, &(f)->cx->scratch, list, __VA_ARGS__)
#define FUZZ_PICK(f, array) (array)[fuzz_below(f, GRAFT_LEN(array))]

/* Copies a mutant to `out`, frees the scratch memory, and gives the size: 0 if it does not fit. */
size_t fuzz_finish(fuzz *f, graft_string mutant, uint8_t *out, size_t max_size);

size_t fuzz_below(fuzz *f, size_t bound); /* 0 if the bound is 0 */
bool fuzz_one_in(fuzz *f, size_t n);

/* Mostly small or near the old value, else at the edge of some range. */
int64_t fuzz_integer(fuzz *f, int64_t old);
/* Mostly one that fits in memory, around the widths of vectors and tiles. */
int64_t fuzz_dimension(fuzz *f, int64_t old);
double fuzz_real(fuzz *f, double old);
graft_dtype fuzz_dtype(fuzz *f);
void fuzz_reshape(fuzz *f, graft_shape *shape);
/* Changes one element, or all of them, in place. */
void fuzz_elements(fuzz *f, const graft_tensor *tensor);

/* A tensor in scratch memory that repeats the elements of `from`, converted where both types are
 * numbers. If `from` is empty they are made up. Its data is NULL past `max_bytes`. */
graft_tensor fuzz_tensor_like(fuzz *f, const graft_tensor *from, graft_dtype dtype,
                              graft_shape shape, size_t max_bytes);

/* These give new bytes. */
graft_string fuzz_splice(fuzz *f, graft_string bytes, size_t at, size_t removed,
                         graft_string added);
graft_string fuzz_bytes(fuzz *f, graft_string bytes);

graft_string fuzz_text(const char *text);
bool fuzz_same(graft_string a, graft_string b);

#endif
