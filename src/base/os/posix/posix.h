/* What the files of this folder ask of linux/ or macos/. */
#ifndef GRAFT_BASE_OS_POSIX_POSIX_H
#define GRAFT_BASE_OS_POSIX_POSIX_H

#include <stdbool.h>
#include <stddef.h>

void graft_ask_for_huge_pages(void *pages, size_t size);

/* A new file in `folder` that vanishes with the process until it is given a name. -1 on failure,
 * with errno at EOPNOTSUPP where there are no such files. */
int graft_open_nameless(const char *folder);
bool graft_give_name(int fd, const char *path);

#endif
