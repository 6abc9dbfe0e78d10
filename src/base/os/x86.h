/* What an x86 processor says of itself. */
#ifndef GRAFT_BASE_OS_X86_H
#define GRAFT_BASE_OS_X86_H

#include <cpuid.h>
#include <stdbool.h>

typedef struct graft_cpuid {
    unsigned eax, ebx, ecx, edx;
} graft_cpuid;

/* Zeros for a leaf that the processor lacks. In a virtual machine this takes microseconds. */
static inline graft_cpuid graft_read_cpuid(unsigned leaf, unsigned subleaf) {
    graft_cpuid r = {0};
    __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
    return r;
}

static inline bool graft_has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

/* The registers that the system saves when it switches threads, as bits of XCR0. */
enum { GRAFT_SAVES_YMM = 0x06, GRAFT_SAVES_ZMM = 0xe6 };

static inline unsigned graft_saved_registers(void) {
    unsigned low = 0, high;
    if (graft_read_cpuid(1, 0).ecx & bit_OSXSAVE)
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

#endif
