#include "environment.h"

#include "common/capture.h"
#include "common/error.h"
#include "common/size_variable.h"
#include "heap/access.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool wmi_dropin_size_is_set(void) {
    const char *text = getenv("WORKMEM_HEAP_SIZE");
    return text && *text;
}

wm_status wmi_dropin_size_wanted(const char *call, size_t *bytes) {
    return wmi_size_variable(call, "WORKMEM_HEAP_SIZE", bytes);
}

bool wmi_dropin_stats_wanted(void) {
    const char *text = getenv("WORKMEM_STATS");
    return text && *text && strcmp(text, "0") != 0;
}

static wm_status print_stats(wm_heap *heap, int device, cudaStream_t stream) {
    WMI_TRY(wmi_heap_explain_crash(heap, wmi_wait_for_device("WORKMEM_STATS")));
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    WMI_TRY(wm_heap_get_stats(heap, &stats, stream));
    fprintf(stderr,
            "workmem: device %d: heap of %s, %s in use by %s allocations, largest free run %s, "
            "peak %s\n",
            device, wmi_bytes(stats.capacity_bytes).text, wmi_bytes(stats.in_use_bytes).text,
            wmi_count(stats.allocations).text, wmi_bytes(stats.largest_free_bytes).text,
            wmi_bytes(stats.peak_bytes).text);
    for (size_t i = 0; i < stats.class_count; i++)
        if (stats.classes[i].slots_in_use > 0)
            fprintf(stderr, "workmem: %15s of up to %s\n",
                    wmi_count(stats.classes[i].slots_in_use).text,
                    wmi_bytes(stats.classes[i].slot_bytes).text);
    return wm_heap_check(heap, stream);
}

wm_status wmi_dropin_print_stats(wm_heap *heap, int device, cudaStream_t stream) {
    const wm_status status = print_stats(heap, device, stream);
    if (status != WM_OK)
        fprintf(stderr, "workmem: device %d: %s\n", device, wm_last_error());
    return status;
}

void wmi_dropin_explain_failure(void) {
    if (wmi_dropin_size_is_set() || wmi_dropin_stats_wanted())
        fprintf(stderr, "workmem: %s\n", wm_last_error());
}
