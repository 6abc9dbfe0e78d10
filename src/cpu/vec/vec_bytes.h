/* Comparisons of vectors of signed bytes, beside cpu/vec/vec.h. */
#ifndef GRAFT_CPU_VEC_VEC_BYTES_H
#define GRAFT_CPU_VEC_VEC_BYTES_H

#include "cpu/vec/vec.h"

typedef int8_t vi8 __attribute__((vector_size(sizeof(vi32))));

/* v + delta in the lanes where v == wanted and a > b, and v in the others. It wraps. */
VEC_INLINE vi8 vi8_add_where(vi8 v, vi8 wanted, vi8 a, vi8 b, vi8 delta) {
#if defined(GRAFT_ISA_AVX512)
    __mmask64 above = _mm512_cmpgt_epi8_mask((__m512i)a, (__m512i)b);
    __mmask64 both = _mm512_mask_cmpeq_epi8_mask(above, (__m512i)v, (__m512i)wanted);
    return (vi8)_mm512_mask_add_epi8((__m512i)v, both, (__m512i)v, (__m512i)delta);
#else
    typedef uint8_t wrapping __attribute__((vector_size(sizeof(vi8))));
    return (vi8)((wrapping)v + (wrapping)((v == wanted) & (a > b) & delta));
#endif
}

#endif
