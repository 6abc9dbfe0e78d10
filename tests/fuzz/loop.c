/* Drives a harness without libFuzzer, the same way every time: `fuzz_onnx MUTANTS LAST FOLDER`
 * tries each file in the folder, and then that many mutants of them. Each input is first written to
 * LAST, where a failure leaves it. */
#include "base/os/file.h"
#include "fuzz.h"
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak LLVMFuzzerCustomCrossOver

#define MAX_SECONDS 60 /* for one input */

static void try_input(int last, const uint8_t *bytes, size_t size) {
    uint8_t *exact = malloc(size);
    if (!exact || pwrite(last, bytes, size, 0) < 0 || ftruncate(last, (off_t)size)) abort();
    alarm(MAX_SECONDS);
    LLVMFuzzerTestOneInput(memcpy(exact, bytes, size), size);
    free(exact);
}

static size_t read_seed(fuzz *f, const char *path, uint8_t *bytes) {
    graft_mapping file;
    if (graft_map_file(f->cx, path, &file) != GRAFT_OK) abort();
    size_t size = GRAFT_MIN(file.size, FUZZ_MAX_INPUT);
    if (size) memcpy(bytes, file.data, size);
    graft_unmap(&file);
    return size;
}

static size_t make_mutant(fuzz *f, const glob_t *seeds, uint8_t *bytes) {
    static uint8_t first[FUZZ_MAX_INPUT], second[FUZZ_MAX_INPUT];
    size_t size = read_seed(f, seeds->gl_pathv[fuzz_below(f, seeds->gl_pathc)], bytes);
    if (LLVMFuzzerCustomCrossOver && fuzz_one_in(f, 2)) {
        size_t other = read_seed(f, seeds->gl_pathv[fuzz_below(f, seeds->gl_pathc)], second);
        return LLVMFuzzerCustomCrossOver(memcpy(first, bytes, size), size, second, other, bytes,
                                         FUZZ_MAX_INPUT, (unsigned)fuzz_below(f, UINT32_MAX));
    }
    return LLVMFuzzerCustomMutator(bytes, size, FUZZ_MAX_INPUT,
                                   (unsigned)fuzz_below(f, UINT32_MAX));
}

int main(int argc, char **argv) {
    static uint8_t bytes[FUZZ_MAX_INPUT];
    fuzz f = FUZZ_START(1);
    glob_t seeds;
    int last = argc == 4 ? open(argv[2], O_WRONLY | O_CREAT, 0666) : -1;
    if (last < 0 ||
        glob(graft_arena_printf(f.cx, &f.cx->scratch, "%s/*", argv[3]), 0, NULL, &seeds) != 0) {
        fprintf(stderr, "usage: %s MUTANTS LAST FOLDER, with seeds in the folder\n", argv[0]);
        return 2;
    }
    long mutants = strtol(argv[1], NULL, 10);
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        try_input(last, bytes, read_seed(&f, seeds.gl_pathv[i], bytes));
    for (long i = 0; i < mutants; i++) try_input(last, bytes, make_mutant(&f, &seeds, bytes));
    printf("%s: %zu seeds and %ld mutants passed\n", argv[0], seeds.gl_pathc, mutants);
    globfree(&seeds);
    graft_ctx_release(f.cx);
    return unlink(argv[2]);
}
