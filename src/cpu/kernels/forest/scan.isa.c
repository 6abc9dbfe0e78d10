#include "cpu/kernels/forest/scan.h"
#include "cpu/vec/vec_bytes.h"

VEC_INLINE vi8 bytes_of(uint32_t word) { return (vi8)vi32_splat((int32_t)word); }

static void find_leaves(const graft_scan_test *tests, size_t count, const int8_t *bins, size_t rows,
                        uint8_t *leaves) {
    enum { VECTORS = GRAFT_MIN(8, GRAFT_SCAN_BLOCK / sizeof(vi8)) };
    for (size_t row = 0; row < rows; row += VECTORS * sizeof(vi8)) {
        vi8 leaf[VECTORS] = {0};
        for (const graft_scan_test *t = tests; t < tests + count; t++) {
            const int8_t *bin = bins + (size_t)t->bin * GRAFT_SCAN_BLOCK + row;
            UNROLL for (size_t v = 0; v < VECTORS; v++) leaf[v] = vi8_add_where(
                leaf[v], bytes_of(t->first_leaf), (vi8)vi32_load(bin + v * sizeof(vi8)),
                bytes_of(t->threshold), bytes_of(t->left_leaves));
        }
        UNROLL for (size_t v = 0; v < VECTORS; v++)
            vi32_store(leaves + row + v * sizeof(vi8), (vi32)leaf[v]);
    }
}

const graft_forest_scan_kernels ISA(forest_scan) = {find_leaves};
