/* The cores and their caches, as sysfs describes them. */
#include "base/memory.h"
#include "base/os/cpu.h"
#include "base/os/linux/quota.h"
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct line {
    char text[32];
} line;

/* The start of one of a processor's files; empty if there is none. */
static line read_line(int processor, const char *folder, const char *name) {
    char path[128];
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/%s/%s", processor, folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return (line){0};
    line first;
    if (!fgets(first.text, sizeof first.text, file)) first.text[0] = '\0';
    fclose(file);
    return first;
}

void graft_cpu_read_caches(graft_cpu *cpu) {
    for (int i = 0;; i++) {
        char cache[32];
        snprintf(cache, sizeof cache, "cache/index%d", i);
        line type = read_line(0, cache, "type");
        if (!type.text[0]) return;
        if (type.text[0] == 'I') continue; /* of instructions */
        graft_cpu_set_cache(cpu, read_line(0, cache, "level").text[0] - '0',
                            strtoul(read_line(0, cache, "size").text, NULL, 10) << 10);
    }
}

/* Two hardware threads of one core share its multipliers, so they count once: as the first. */
static int cores_in(const cpu_set_t *allowed) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int i = 0; i < CPU_SETSIZE; i++) {
        if (!CPU_ISSET(i, allowed)) continue;
        line siblings = read_line(i, "topology", "thread_siblings_list");
        size_t first = siblings.text[0] ? strtoul(siblings.text, NULL, 10) : (size_t)i;
        CPU_SET(first, &cores);
    }
    return CPU_COUNT(&cores);
}

int graft_cpu_default_threads(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                    ? cores_in(&allowed)
                    : (int)sysconf(_SC_NPROCESSORS_ONLN);
    int quota = graft_cgroup_cores("/proc/self/cgroup", "/proc/self/mounts");
    if (quota > 0 && quota < cores) cores = quota;
    return GRAFT_MAX(cores, 1);
}
