/* The heap, in a kernel. Any thread of any kernel may free what another allocated. A call that
 * fails returns NULL or does nothing, and leaves a record for wm_heap_check.
 *
 * Waits:   briefly, for another thread that is fetching a slab or pages; never for a free.
 * Threads: any, under any divergence.
 * Errors:  NULL if the heap is out of memory. */
#ifndef WORKMEM_HEAP_CUH
#define WORKMEM_HEAP_CUH

#include "detail/common/site.cuh"
#include "heap.h"

/* The caller's source line, which only checked mode keeps. */
#define WMI_AT wmi_site at = wmi_site()

/* Allocates `bytes`, aligned to 16 and not cleared. Zero bytes count as one, so NULL always
 * means failure. */
WMI_DEVICE void *wm_malloc(const wm_heap_ref &heap, size_t bytes, WMI_AT);

/* Allocates `count * size` bytes, all zero.
 *
 * Errors:  NULL if the heap is out of memory, or the product overflows. */
WMI_DEVICE void *wm_calloc(const wm_heap_ref &heap, size_t count, size_t size, WMI_AT);

/* Allocates `bytes` at a multiple of `alignment`, which is any power of two.
 *
 * Errors:  NULL if the heap is out of memory, or `alignment` is not a power of two. */
WMI_DEVICE void *wm_aligned_alloc(const wm_heap_ref &heap, size_t alignment, size_t bytes, WMI_AT);

/* Resizes an allocation, keeping its contents; with NULL, it is wm_malloc. The allocation stays in
 * place within its usable size, and a large one can extend into the free pages after it. Otherwise
 * it moves, and is then aligned to 16. Shrinking returns memory only from a run of whole pages.
 * In checked mode it always moves.
 *
 * Errors:  NULL, with `memory` untouched, if the heap is out of memory or `memory` is not live. */
WMI_DEVICE void *wm_realloc(const wm_heap_ref &heap, void *memory, size_t bytes, WMI_AT);

/* Frees an allocation. It does nothing with NULL.
 *
 * Waits:   no.
 * Errors:  a double free, or a foreign or interior pointer, is recorded and changes nothing. */
WMI_DEVICE void wm_free(const wm_heap_ref &heap, void *memory, WMI_AT);

/* Gives the number of bytes of a live allocation that may be used.
 *
 * Waits:   no.
 * Errors:  0 for any other pointer, which is not recorded. */
WMI_DEVICE size_t wm_usable_size(const wm_heap_ref &heap, const void *memory);

/* One allocation for a whole block, whose threads all get the same pointer. wm_free by any one
 * thread would also release it. When wm_block_realloc has to move it, all threads share the copy.
 *
 * Waits:   each is a barrier.
 * Threads: every thread of the block, with the same arguments.
 * Errors:  those of wm_malloc, wm_realloc and wm_free. */
WMI_DEVICE void *wm_block_malloc(const wm_heap_ref &heap, size_t bytes, WMI_AT);
WMI_DEVICE void *wm_block_realloc(const wm_heap_ref &heap, void *memory, size_t bytes, WMI_AT);
WMI_DEVICE void wm_block_free(const wm_heap_ref &heap, void *memory, WMI_AT);

/* wm_block_malloc that waits while the heap is full, so that the heap's size is a budget, and only
 * decides how many blocks work at once. Large requests do not starve. Ask once for all that the
 * block needs: blocks that wait while they hold memory can each need the other's.
 *
 * Waits:   it is a barrier, and waits for other blocks to free.
 * Threads: every thread of the block, with the same arguments.
 * Errors:  NULL at once if the heap is smaller than `bytes`. NULL if nothing has been freed for
 *          `timeout_ms` or up to twice that, so give it longer than a block holds its memory.
 *          After that no call waits, until wm_heap_check has reported it or the heap is reset. */
WMI_DEVICE void *wm_block_malloc_wait(const wm_heap_ref &heap, size_t bytes,
                                      unsigned timeout_ms = 2000, WMI_AT);

#undef WMI_AT
#include "detail/heap/calls.cuh"

#endif
