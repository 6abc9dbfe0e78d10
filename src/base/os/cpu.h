/* What the processor offers. */
#ifndef GRAFT_BASE_OS_CPU_H
#define GRAFT_BASE_OS_CPU_H

#include <graft/plugin.h>

/* One mask of these chooses the kernels, tags a compiled file and lists what the tests run. Each
 * has a row in cpu.c. With none, the portable kernels run. */
typedef enum graft_feature {
    GRAFT_AVX2 = 1 << 0,   /* with FMA and F16C */
    GRAFT_AVX512 = 1 << 1, /* F, BW, DQ and VL */
    GRAFT_NEON = 1 << 2,
    GRAFT_AVX512_VNNI = 1 << 3,
    GRAFT_BF16_DOT = 1 << 4,     /* AVX-512's dot product of bfloat16, or Arm's */
    GRAFT_SPARE_ADDERS = 1 << 5, /* additions run beside the multiply-adds, as on AMD */
    GRAFT_AVX_VNNI = 1 << 6,
    GRAFT_DOTPROD = 1 << 7,
    GRAFT_I8MM = 1 << 8,
} graft_feature;

typedef struct graft_cpu {
    uint32_t features;
    size_t l1, l2, l3; /* bytes of data cache */
} graft_cpu;

static inline bool graft_cpu_has(const graft_cpu *cpu, graft_feature feature) {
    return cpu->features & feature;
}

/* Describes the processor, held to `isa`, or else to the environment variable GRAFT_ISA. That is an
 * instruction set, which brings the extensions and the tuning that suit this processor, and then
 * any changes to those: "avx512-vnni+spare_adders". Asking for what cannot run here is an error. */
graft_status graft_cpu_detect(graft_ctx *cx, const char *isa, graft_cpu *cpu);

typedef struct graft_isa_text {
    char text[128];
} graft_isa_text;

/* The instruction set alone, as "avx512"; and with all its features, as "avx512+vnni+bf16". */
const char *graft_isa_name(const graft_cpu *cpu);
graft_isa_text graft_features_text(const graft_cpu *cpu);

/* Whether this processor has a feature, whichever kernels the options choose. */
bool graft_processor_has(graft_feature feature);

/* Values of `isa` that between them reach every kernel that this processor can execute: each
 * instruction set bare and with all its features, NEON also without i8mm, and the default.
 * "scalar" is the first, and the default is the last. */
typedef struct graft_variants {
    size_t len;
    graft_isa_text at[16];
} graft_variants;
graft_variants graft_cpu_variants(void);

/* ---- From each system's cores.c ---- */

/* The cores that this process may use, by its affinity mask and its cgroup's quota. */
int graft_cpu_default_threads(void);

/* Sets the sizes that the system reveals, of the first core's caches. */
void graft_cpu_read_caches(graft_cpu *cpu);

static inline void graft_cpu_set_cache(graft_cpu *cpu, int level, size_t size) {
    if (size && level == 1) cpu->l1 = size;
    if (size && level == 2) cpu->l2 = size;
    if (size && level == 3) cpu->l3 = size;
}

#endif
