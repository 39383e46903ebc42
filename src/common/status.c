#include <workmem/status.h>

int wm_version(void) {
    return WM_VERSION;
}

const char *wm_status_name(wm_status status) {
#define NAME(value)                                                                                \
    case value:                                                                                    \
        return #value;
    switch (status) { /* no default, so that the compiler names a value that is left out */
        NAME(WM_OK)
        NAME(WM_ERROR_ARGUMENT)
        NAME(WM_ERROR_NO_MEMORY)
        NAME(WM_ERROR_MISUSE)
        NAME(WM_ERROR_CORRUPT)
        NAME(WM_ERROR_UNSUPPORTED)
        NAME(WM_ERROR_VERSION)
        NAME(WM_ERROR_CUDA)
    }
    return "unknown status";
}
