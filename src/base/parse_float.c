#include "base/os/process.h"
#include <ctype.h>
#include <errno.h>
#include <graft/plugin.h>
#include <math.h>
#include <stdlib.h>

bool graft_parse_float(const char *text, float *value) {
    void *locale = graft_locale_enter();
    if (!locale) return false;
    char *end;
    errno = 0;
    float parsed = strtof(text, &end);
    bool lost = errno == ERANGE && (parsed == 0 || isinf(parsed)); /* a subnormal is in range */
    bool whole = end != text && *end == '\0' && !isspace((unsigned char)*text);
    graft_locale_leave(locale);
    if (whole && !lost) *value = parsed;
    return whole && !lost;
}
