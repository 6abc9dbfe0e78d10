/* What NEON and portable C share: four lanes, written with the compiler's vector operators. */
#ifndef GRAFT_CPU_VEC_VEC_FOUR_H
#define GRAFT_CPU_VEC_VEC_FOUR_H

typedef vi32 vmask;

VEC_INLINE vf32 vf32_splat(float x) { return (vf32){x, x, x, x}; }

VEC_INLINE vf32 vf32_load_upto(const float *p, size_t n) {
    if (n >= LANES) return vf32_load(p);
    typedef float unaligned __attribute__((aligned(1)));
    const unaligned *q = p;
    return (vf32){n > 0 ? q[0] : 0, n > 1 ? q[1] : 0, n > 2 ? q[2] : 0, 0};
}

VEC_INLINE void vf32_store_upto(float *p, vf32 v, size_t n) {
    if (n >= LANES) {
        vf32_store(p, v);
        return;
    }
    if (n > 0) p[0] = v[0];
    if (n > 1) p[1] = v[1];
    if (n > 2) p[2] = v[2];
}

VEC_INLINE vmask vf32_lt(vf32 a, vf32 b) { return a < b; }
VEC_INLINE vmask vf32_le(vf32 a, vf32 b) { return a <= b; }
VEC_INLINE vmask vf32_eq(vf32 a, vf32 b) { return a == b; }
VEC_INLINE vmask vf32_is_nan(vf32 v) { return ((vi32)v & INT32_MAX) > 0x7f800000; }
VEC_INLINE vf32 vf32_select(vmask m, vf32 a, vf32 b) {
    return (vf32)((m & (vi32)a) | (~m & (vi32)b));
}

VEC_INLINE unsigned vmask_bits(vmask m) {
    m &= (vi32){1, 2, 4, 8};
    return (unsigned)(m[0] + m[1] + m[2] + m[3]);
}

#define VEC_WIDEN(name, type)                         \
    VEC_INLINE vi32 name(const void *p) {             \
        VEC_OF(type) narrow;                          \
        memcpy(&narrow, p, sizeof narrow);            \
        return __builtin_convertvector(narrow, vi32); \
    }
VEC_WIDEN(vi32_load_u8, uint8_t)
VEC_WIDEN(vi32_load_i8, int8_t)
VEC_WIDEN(vi32_load_u16, uint16_t)

VEC_INLINE vmask vmask_load(const void *p) { return vi32_load_u8(p) > 0; }
VEC_INLINE void vmask_store(void *p, vmask m) {
    VEC_OF(uint8_t) bools = __builtin_convertvector(m & 1, VEC_OF(uint8_t));
    memcpy(p, &bools, sizeof bools);
}

VEC_INLINE void vf32_transpose(vf32 rows[LANES]) {
    vf32 a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
    vf32 b = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
    vf32 c = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
    vf32 d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    rows[0] = __builtin_shufflevector(a, b, 0, 1, 4, 5);
    rows[1] = __builtin_shufflevector(a, b, 2, 3, 6, 7);
    rows[2] = __builtin_shufflevector(c, d, 0, 1, 4, 5);
    rows[3] = __builtin_shufflevector(c, d, 2, 3, 6, 7);
}

#endif
