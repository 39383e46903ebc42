/* Registers one .cu file with the library, which then sets that file's handle of the heap. */
#ifndef WORKMEM_DETAIL_DROPIN_HOST_FILE_H
#define WORKMEM_DETAIL_DROPIN_HOST_FILE_H

#include "host_link.h"
#include "operators.cuh"

static cudaError_t wmi_dropin_bind(wm_heap *heap, cudaStream_t stream) {
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    const cudaError_t error = cudaMemcpyToSymbolAsync(wmi_dropin_heap, &ref, sizeof ref, 0,
                                                      cudaMemcpyHostToDevice, stream);
    if (error != cudaSuccess)
        cudaGetLastError(); /* The library decides whether it is the program's business. */
    return error;
}

static wmi_dropin_file wmi_dropin_this_file = {wm_heap_create, wmi_dropin_bind, nullptr, {}};

/* The earliest priority, as the program's own constructors may launch. */
__attribute__((constructor(101))) static void wmi_dropin_load(void) {
    wmi_dropin_add_file(&wmi_dropin_this_file);
}

__attribute__((destructor(101))) static void wmi_dropin_unload(void) {
    wmi_dropin_remove_file(&wmi_dropin_this_file);
}

#endif
