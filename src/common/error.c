#include "error.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[2048];

const char *wm_last_error(void) {
    return last_error;
}

wm_status wmi_fail(wm_status status, const char *format, ...) {
    char text[sizeof last_error];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
    return status;
}

wm_status wmi_host_is_full(const char *call) {
    return wmi_fail(WM_ERROR_NO_MEMORY, "%s: the host is out of memory", call);
}

wm_status wmi_cuda(const char *call, const char *doing, cudaError_t error) {
    if (error == cudaSuccess)
        return WM_OK;
    cudaGetLastError(); /* Cleared, so that the caller's next launch check does not see it. */
    return wmi_fail(error == cudaErrorMemoryAllocation ? WM_ERROR_NO_MEMORY : WM_ERROR_CUDA,
                    "%s: %s: %s", call, doing, cudaGetErrorString(error));
}

bool wmi_succeeds(cudaError_t error) {
    if (error != cudaSuccess && cudaPeekAtLastError() == error)
        cudaGetLastError();
    return error == cudaSuccess;
}

wmi_text wmi_count(uint64_t count) {
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    wmi_text grouped = {{0}};
    char *out = grouped.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return grouped;
}

wmi_text wmi_bytes(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    wmi_text out;
    if (bytes < 100000) {
        snprintf(out.text, sizeof out.text, "%.8s B", wmi_count(bytes).text);
        return out;
    }
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    snprintf(out.text, sizeof out.text, "%.1f %s", amount, units[unit]);
    return out;
}
