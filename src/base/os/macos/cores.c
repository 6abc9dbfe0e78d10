/* The cores and their caches, as sysctl describes them. Level 0 is the fastest kind of core. */
#include "base/memory.h"
#include "base/os/cpu.h"
#include <sys/sysctl.h>

/* 0 if it is unknown. It has 4 or 8 bytes, of which the low ones come first. */
static size_t number(const char *name) {
    size_t value = 0, size = sizeof value;
    return sysctlbyname(name, &value, &size, NULL, 0) == 0 ? value : 0;
}

/* The cores of a cluster share their second cache. */
void graft_cpu_read_caches(graft_cpu *cpu) {
    size_t l2 = number("hw.perflevel0.l2cachesize"), sharers = number("hw.perflevel0.cpusperl2");
    graft_cpu_set_cache(cpu, 1, number("hw.perflevel0.l1dcachesize"));
    graft_cpu_set_cache(cpu, 2, sharers ? l2 / sharers : 0);
    graft_cpu_set_cache(cpu, 3, l2);
}

int graft_cpu_default_threads(void) {
    size_t fast = number("hw.perflevel0.physicalcpu");
    size_t cores = fast ? fast : number("hw.physicalcpu");
    return cores ? (int)cores : 1;
}
