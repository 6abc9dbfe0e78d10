/* What the processor offers. */
#ifndef GRAFT_BASE_CPU_H
#define GRAFT_BASE_CPU_H

#include <graft/plugin.h>

typedef enum graft_isa { GRAFT_SCALAR, GRAFT_AVX2, GRAFT_AVX512, GRAFT_NEON } graft_isa;
#define GRAFT_ISA_COUNT 4

typedef struct graft_cpu {
    graft_isa isa;
    bool vnni, bf16;   /* AVX-512's dot products; false unless isa is GRAFT_AVX512 */
    bool spare_adders; /* AVX-512 additions run beside its multiply-adds, as on AMD's cores */
    size_t l1, l2, l3; /* bytes of data cache */
} graft_cpu;

const char *graft_isa_name(graft_isa isa);
bool graft_isa_present(graft_isa isa);

/* Describes the processor, held to the instruction set named by `isa`, or else by the environment
 * variable GRAFT_ISA. Naming one that is unknown or not present is an error. */
graft_status graft_cpu_detect(graft_ctx *cx, const char *isa, graft_cpu *cpu);

/* The cores that this process may use, by its affinity mask and its cgroup's quota. */
int graft_cpu_default_threads(void);

/* Seconds on a monotonic clock. */
double graft_now(void);

#endif
