#include "sized.h"

#include "bounds.h"
#include "error.h"

#include <string.h>

enum { LARGEST_STRUCT = 1 << 16 };

static wm_status read_size(const char *call, const void *theirs, size_t *size) {
    memcpy(size, theirs, sizeof *size);
    if (*size <= sizeof *size || *size > LARGEST_STRUCT)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: struct_size is %zu: start the struct from its _INIT macro", call,
                        *size);
    return WM_OK;
}

wm_status wmi_read_options(const char *call, void *ours, size_t our_size, const void *theirs) {
    memset(ours, 0, our_size);
    if (!theirs)
        return WM_OK;
    size_t their_size;
    WMI_TRY(read_size(call, theirs, &their_size));
    for (size_t at = our_size; at < their_size; at++)
        if (((const char *)theirs)[at])
            return wmi_fail(WM_ERROR_VERSION,
                            "%s: an option is set that this library (%d.%d) does not know: link "
                            "the release that the headers came from",
                            call, WM_VERSION_MAJOR, WM_VERSION_MINOR);
    memcpy(ours, theirs, wmi_least(their_size, our_size));
    return WM_OK;
}

wm_status wmi_write_results(const char *call, void *theirs, const void *ours, size_t our_size) {
    if (!theirs)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the struct for the results is NULL", call);
    size_t their_size;
    WMI_TRY(read_size(call, theirs, &their_size));
    memset(theirs, 0, their_size);
    memcpy(theirs, ours, wmi_least(their_size, our_size));
    memcpy(theirs, &their_size, sizeof their_size);
    return WM_OK;
}
