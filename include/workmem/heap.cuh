/* The heap, in a kernel. Any thread may make these calls, under any divergence, and any thread of
 * any kernel may free what another allocated. A call that fails returns NULL or does nothing, and
 * leaves a record for wm_heap_check. */
#ifndef WORKMEM_HEAP_CUH
#define WORKMEM_HEAP_CUH

#include "detail/common/site.cuh"
#include "heap.h"

/* The caller's source line, which only checked mode keeps. */
#define WMI_AT wmi_site at = wmi_site()

/* Aligned to 16 bytes. Zero bytes count as one, so NULL always means failure. */
WMI_DEVICE void *wm_malloc(const wm_heap_ref &heap, size_t bytes, WMI_AT);

/* Zeroed. NULL if count * size overflows. */
WMI_DEVICE void *wm_calloc(const wm_heap_ref &heap, size_t count, size_t size, WMI_AT);

/* NULL unless `alignment` is a power of two. */
WMI_DEVICE void *wm_aligned_alloc(const wm_heap_ref &heap, size_t alignment, size_t bytes, WMI_AT);

/* In place where it can. `memory` may be NULL. On failure `memory` is untouched. */
WMI_DEVICE void *wm_realloc(const wm_heap_ref &heap, void *memory, size_t bytes, WMI_AT);

/* Does nothing with NULL. */
WMI_DEVICE void wm_free(const wm_heap_ref &heap, void *memory, WMI_AT);

/* How many bytes of a live allocation may be used; 0 for any other pointer. */
WMI_DEVICE size_t wm_usable_size(const wm_heap_ref &heap, const void *memory);

/* One allocation for a whole block. Every thread calls, with the same arguments, and gets the same
 * pointer. Both calls are barriers. wm_free by any one thread would also release it. */
WMI_DEVICE void *wm_block_malloc(const wm_heap_ref &heap, size_t bytes, WMI_AT);
WMI_DEVICE void wm_block_free(const wm_heap_ref &heap, void *memory, WMI_AT);

#undef WMI_AT
#include "detail/heap/calls.cuh"

#endif
