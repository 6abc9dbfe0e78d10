/* Choosing a kernel for the processor.
 *
 * Each file named *.isa.c is built once per instruction set, and fills one table:
 *     const graft_gemm_kernels ISA(gemm) = {...};
 * Its header declares the table with GRAFT_DECLARE_KERNELS(gemm), and other code reaches it with
 * GRAFT_KERNELS(cx, gemm). The few that multiply bytes are built again for each extension with a
 * dot product (cpu/vec/vec_dot.h), and go by GRAFT_DECLARE_DOT_KERNELS and GRAFT_DOT_KERNELS. */
#ifndef GRAFT_CPU_VEC_DISPATCH_H
#define GRAFT_CPU_VEC_DISPATCH_H

#include "base/ctx.h"

#if defined(__x86_64__)
#define GRAFT_DECLARE_KERNELS(name)                                                 \
    extern const graft_##name##_kernels graft_##name##_scalar, graft_##name##_avx2, \
        graft_##name##_avx512
#define GRAFT_KERNELS(cx, name)                                       \
    (graft_cpu_has(&(cx)->cpu, GRAFT_AVX512) ? &graft_##name##_avx512 \
     : graft_cpu_has(&(cx)->cpu, GRAFT_AVX2) ? &graft_##name##_avx2   \
                                             : &graft_##name##_scalar)
#define GRAFT_DECLARE_DOT_KERNELS(name) \
    GRAFT_DECLARE_KERNELS(name), graft_##name##_vnni, graft_##name##_avx_vnni
#define GRAFT_DOT_KERNELS(cx, name)                                          \
    (graft_cpu_has(&(cx)->cpu, GRAFT_AVX512_VNNI) ? &graft_##name##_vnni     \
     : graft_cpu_has(&(cx)->cpu, GRAFT_AVX_VNNI)  ? &graft_##name##_avx_vnni \
                                                  : GRAFT_KERNELS(cx, name))
#elif defined(__aarch64__)
#define GRAFT_DECLARE_KERNELS(name) \
    extern const graft_##name##_kernels graft_##name##_scalar, graft_##name##_neon
#define GRAFT_KERNELS(cx, name) \
    (graft_cpu_has(&(cx)->cpu, GRAFT_NEON) ? &graft_##name##_neon : &graft_##name##_scalar)
#define GRAFT_DECLARE_DOT_KERNELS(name) \
    GRAFT_DECLARE_KERNELS(name), graft_##name##_dotprod, graft_##name##_i8mm
#define GRAFT_DOT_KERNELS(cx, name)                                       \
    (graft_cpu_has(&(cx)->cpu, GRAFT_I8MM)      ? &graft_##name##_i8mm    \
     : graft_cpu_has(&(cx)->cpu, GRAFT_DOTPROD) ? &graft_##name##_dotprod \
                                                : GRAFT_KERNELS(cx, name))
#else
#define GRAFT_DECLARE_KERNELS(name) extern const graft_##name##_kernels graft_##name##_scalar
#define GRAFT_KERNELS(cx, name) ((void)(cx), &graft_##name##_scalar)
#define GRAFT_DECLARE_DOT_KERNELS GRAFT_DECLARE_KERNELS
#define GRAFT_DOT_KERNELS GRAFT_KERNELS
#endif

#define GRAFT_JOIN_(name, isa) graft_##name##_##isa
#define GRAFT_JOIN(name, isa) GRAFT_JOIN_(name, isa)
#define ISA(name) GRAFT_JOIN(name, GRAFT_ISA)

#endif
