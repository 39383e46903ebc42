/* Creating a heap, with the choices that the public calls make for their callers. */
#ifndef WORKMEM_SRC_HEAP_CREATE_H
#define WORKMEM_SRC_HEAP_CREATE_H

#include <workmem/heap.h>

typedef struct wmi_heap_kind {
    bool checked;
    bool automatic;      /* with no size: `bytes` is the least that it starts with */
    bool tells_of_crash; /* see wmi_heap_explain_crash; a heap with no size always does */
} wmi_heap_kind;

/* Release with wm_heap_destroy. */
wm_status wmi_heap_create(wm_heap **result, size_t bytes, const wm_heap_options *given,
                          wmi_heap_kind kind);

#endif
