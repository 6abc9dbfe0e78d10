/* Shell patterns: *, ?, sets such as [a-z] and [!0], and a backslash before a plain character. */
#ifndef CLI_SUPPORT_PATTERN_H
#define CLI_SUPPORT_PATTERN_H

#include <stdbool.h>

bool cli_matches(const char *pattern, const char *name);

#endif
