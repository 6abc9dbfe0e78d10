#include <ctype.h>
#include <errno.h>
#include <graft/plugin.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

bool graft_parse_float(const char *text, float *value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return false;
    char *end;
    errno = 0;
    float parsed = strtof_l(text, &end, plain);
    bool lost = errno == ERANGE && (parsed == 0 || isinf(parsed)); /* a subnormal is in range */
    bool whole = end != text && *end == '\0' && !isspace_l((unsigned char)*text, plain);
    freelocale(plain);
    if (whole && !lost) *value = parsed;
    return whole && !lost;
}
