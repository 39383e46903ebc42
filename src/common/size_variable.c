#include "size_variable.h"

#include "error.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The bytes that "", "B", "K", "KB", "KiB", "M" and so on stand for, in any case; else 0. */
static double unit_bytes(const char *unit) {
    static const char prefixes[] = "KMGT";
    if (!*unit || strcasecmp(unit, "B") == 0)
        return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*unit));
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
        return 0;
    return (double)(1024ULL << 10 * (prefix - prefixes));
}

wm_status wmi_size_variable(const char *call, const char *name, size_t *bytes) {
    *bytes = 0;
    const char *text = getenv(name);
    if (!text || !*text)
        return WM_OK;
    char *rest, unit[5] = "", extra;
    const double number = strtod(text, &rest);
    const double size = sscanf(rest, "%4s %c", unit, &extra) == 2 ? 0 : number * unit_bytes(unit);
    if (!(size >= 1 && size <= 0x1p40))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: %s is \"%.40s\": give a size up to 1T, such as "
                        "268435456, 256M or 1.5G",
                        call, name, text);
    *bytes = (size_t)size;
    return WM_OK;
}
