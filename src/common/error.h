/* How the host library words and returns its failures. */
#ifndef WORKMEM_SRC_COMMON_ERROR_H
#define WORKMEM_SRC_COMMON_ERROR_H

#include <workmem/status.h>

/* Sets the text of wm_last_error(), which starts with the public call's name; returns `status`.
 * An argument may be wm_last_error() itself, to add to it. */
wm_status wmi_fail(wm_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The failure for a NULL from the host's malloc. */
wm_status wmi_host_is_full(const char *call);

/* WM_OK for cudaSuccess; otherwise fails with "`call`: `doing`: CUDA's message". */
wm_status wmi_cuda(const char *call, const char *doing, cudaError_t error);

/* For a call whose failure has a fallback, and so must not reach the caller's cudaGetLastError. */
bool wmi_succeeds(cudaError_t error);

/* Returns from the calling function unless `attempt` gives WM_OK. */
#define WMI_TRY(attempt)                                                                           \
    do {                                                                                           \
        const wm_status wmi_outcome = (attempt);                                                   \
        if (wmi_outcome != WM_OK)                                                                  \
            return wmi_outcome;                                                                    \
    } while (0)

/* A number as a person reads it. `wmi_bytes(n).text` lasts to the end of the full expression. */
typedef struct wmi_text {
    char text[32];
} wmi_text;

wmi_text wmi_count(uint64_t count); /* "3,120" */
wmi_text wmi_bytes(uint64_t bytes); /* "4,096 B", "9.4 MiB" */

#endif
