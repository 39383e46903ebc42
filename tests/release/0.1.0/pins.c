/* The numbers and types that compiled programs and ctypes depend on. A later release may add
 * functions, enum values, and members at the end of a struct that begins with struct_size. */

/* Qt's keywords, which a host program may have defined first. */
#define slots
#define signals public
#define emit

#include <workmem/arena.h>
#include <workmem/args.h>
#include <workmem/dropin.h>
#include <workmem/heap.h>
#include <workmem/reduce.h>
#include <workmem/space.h>
#include <workmem/status.h>
#include <workmem/workmem.h>

#include "expect.h"

#include <stddef.h>
#include <stdint.h>

#define PIN(...) _Static_assert(__VA_ARGS__, #__VA_ARGS__)

#if WM_VERSION_MAJOR * 1000000 + WM_VERSION_MINOR * 1000 + WM_VERSION_PATCH < 1000
#error "the version is below 0.1.0"
#endif

/* ---- Constants ---- */

PIN(WM_OK == 0 && WM_ERROR_ARGUMENT == 1 && WM_ERROR_NO_MEMORY == 2 && WM_ERROR_MISUSE == 3);
PIN(WM_ERROR_CORRUPT == 4 && WM_ERROR_UNSUPPORTED == 5 && WM_ERROR_VERSION == 6);
PIN(WM_ERROR_CUDA == 7);
PIN(WM_SCOPE_BLOCK == 1 && WM_SCOPE_WARP == 2 && WM_SCOPE_THREAD == 3 && WM_SCOPE_GRID == 4);
PIN(WM_ZEROED == 1 && WM_SHARED == 2 && WM_GLOBAL == 4 && WM_ON_DEMAND == 8 && WM_CONTIGUOUS == 16);
PIN(WM_REASON_FITS == 1 && WM_REASON_ASKED == 2);
PIN(WM_REASON_TOO_LARGE == 3 && WM_REASON_RESIDENCY == 4);
PIN(WM_SUM == 0x100 && WM_MIN == 0x200 && WM_MAX == 0x400 && WM_CUSTOM == 0x800);
PIN(WM_STREAMED == 0x1000 && WM_REPEATABLE == 0x2000 && WM_BLOCK_TOTALS == 0x4000);
PIN(sizeof(enum wm_status) == 4 && sizeof(enum wm_scope) == 4 && sizeof(enum wm_reason) == 4);
PIN(sizeof(wm_status) == 4 && sizeof(wm_scope) == 4 && sizeof(wm_reason) == 4);
PIN(WM_ARGS_CAPACITY == 4000 && WM_ARGS_SIZE(1, 256) == 288 && WM_ARGS_SIZE(3, 1) == 64);
PIN(WM_MAX_ARRAYS >= 16 && WM_MAX_ORDERED_BLOCKS >= 65536); /* limits may rise */

/* ---- Handles ---- */

/* ctypes is told that these are returned as structs of 256 bytes. A struct of 16 bytes or fewer
 * would be returned in registers instead of through a pointer. */
PIN(sizeof(wm_heap_ref) > 16 && sizeof(wm_heap_ref) <= 256);
PIN(sizeof(wm_arena_ref) > 16 && sizeof(wm_arena_ref) <= 256);
PIN(sizeof(wm_space) == 640 && WM_SPACE_BYTES == 640);

/* ---- Structs ---- */

#define MEMBER(owner, name, offset, pointer_to_it)                                                 \
    PIN(offsetof(struct owner, name) == (offset) &&                                                \
        _Generic(&((owner *)0)->name, pointer_to_it: 1, default: 0))

/* These three have no struct_size, and are passed by value or in arrays, so they cannot grow. */
PIN(sizeof(wm_kernel) == 40 && sizeof(wm_arg) == 24 && sizeof(wm_heap_class_stats) == 24);

MEMBER(wm_heap_options, struct_size, 0, size_t *);
MEMBER(wm_heap_options, memory, 8, void **);
MEMBER(wm_heap_options, max_bytes, 16, size_t *);

MEMBER(wm_heap_failures, struct_size, 0, size_t *);
MEMBER(wm_heap_failures, requests, 8, uint64_t *);
MEMBER(wm_heap_failures, bytes, 16, uint64_t *);
MEMBER(wm_heap_failures, largest_bytes, 24, uint64_t *);
MEMBER(wm_heap_failures, bad_frees, 32, uint64_t *);
MEMBER(wm_heap_failures, suggested_bytes, 40, size_t *);

MEMBER(wm_heap_class_stats, slot_bytes, 0, size_t *);
MEMBER(wm_heap_class_stats, slots_in_use, 8, size_t *);
MEMBER(wm_heap_class_stats, slot_count, 16, size_t *);

MEMBER(wm_heap_stats, struct_size, 0, size_t *);
MEMBER(wm_heap_stats, base, 8, void **);
MEMBER(wm_heap_stats, capacity_bytes, 16, size_t *);
MEMBER(wm_heap_stats, page_bytes, 24, size_t *);
MEMBER(wm_heap_stats, allocations, 32, size_t *);
MEMBER(wm_heap_stats, in_use_bytes, 40, size_t *);
MEMBER(wm_heap_stats, in_runs_bytes, 48, size_t *);
MEMBER(wm_heap_stats, free_page_bytes, 56, size_t *);
MEMBER(wm_heap_stats, largest_free_bytes, 64, size_t *);
MEMBER(wm_heap_stats, class_count, 72, size_t *);
MEMBER(wm_heap_stats, classes, 80, wm_heap_class_stats (*)[128]);

MEMBER(wm_arena_options, struct_size, 0, size_t *);
MEMBER(wm_arena_options, memory, 8, void **);
MEMBER(wm_arena_options, alignment, 16, size_t *);

MEMBER(wm_arena_stats, struct_size, 0, size_t *);
MEMBER(wm_arena_stats, base, 8, void **);
MEMBER(wm_arena_stats, capacity_bytes, 16, size_t *);
MEMBER(wm_arena_stats, used_bytes, 24, size_t *);
MEMBER(wm_arena_stats, needed_bytes, 32, size_t *);

MEMBER(wm_arg, data, 0, const void **);
MEMBER(wm_arg, length, 8, size_t *);
MEMBER(wm_arg, element_size, 16, size_t *);

MEMBER(wm_array, struct_size, 0, size_t *);
MEMBER(wm_array, element_size, 8, size_t *);
MEMBER(wm_array, element_alignment, 16, size_t *);
MEMBER(wm_array, extents, 24, size_t (*)[3]);
MEMBER(wm_array, kind, 48, int *);
MEMBER(wm_array, scope, 52, int *);
MEMBER(wm_array, reduction, 56, unsigned *);
MEMBER(wm_array, flags, 60, unsigned *);
MEMBER(wm_array, phases, 64, unsigned *);
MEMBER(wm_array, alignment, 72, size_t *);
MEMBER(wm_array, name, 80, const char **);

MEMBER(wm_pool_options, struct_size, 0, size_t *);
MEMBER(wm_pool_options, memory, 8, void **);

MEMBER(wm_kernel, general, 0, const void **);
MEMBER(wm_kernel, on_chip, 8, const void **);
MEMBER(wm_kernel, is_function, 16, int *);
MEMBER(wm_kernel, checked, 20, int *);

MEMBER(wm_plan_options, struct_size, 0, size_t *);
MEMBER(wm_plan_options, pool, 8, wm_pool **);
MEMBER(wm_plan_options, budget, 16, size_t *);
MEMBER(wm_plan_options, blocks_per_sm, 24, unsigned *);
MEMBER(wm_plan_options, slot_numbers, 28, unsigned *);
MEMBER(wm_plan_options, cooperative, 32, unsigned *);
MEMBER(wm_plan_options, cluster, 36, unsigned (*)[3]);

MEMBER(wm_plan_info, struct_size, 0, size_t *);
MEMBER(wm_plan_info, shared_bytes, 8, size_t *);
MEMBER(wm_plan_info, static_shared_bytes, 16, size_t *);
MEMBER(wm_plan_info, shared_limit, 24, size_t *);
MEMBER(wm_plan_info, slot_bytes, 32, size_t *);
MEMBER(wm_plan_info, slot_count, 40, size_t *);
MEMBER(wm_plan_info, scratch_bytes, 48, size_t *);
MEMBER(wm_plan_info, pool_bytes, 56, size_t *);
MEMBER(wm_plan_info, budget, 64, size_t *);
MEMBER(wm_plan_info, resident_blocks, 72, size_t *);
MEMBER(wm_plan_info, blocks_per_sm, 80, unsigned *);
MEMBER(wm_plan_info, on_chip, 84, unsigned *);

MEMBER(wm_placement, struct_size, 0, size_t *);
MEMBER(wm_placement, offset, 8, size_t *);
MEMBER(wm_placement, bytes, 16, size_t *);
MEMBER(wm_placement, shared, 24, unsigned *);
MEMBER(wm_placement, reason, 28, int *);

/* ---- Functions ---- */

#define FUNCTION(result, name, ...) PIN(_Generic(&name, result(*)(__VA_ARGS__): 1, default: 0))

FUNCTION(const char *, wm_last_error, void);

FUNCTION(wm_status, wm_heap_create, struct wm_heap **, size_t, const wm_heap_options *);
FUNCTION(wm_status, wm_heap_destroy, wm_heap *);
FUNCTION(struct wm_heap_ref, wm_heap_get_ref, const wm_heap *);
FUNCTION(wm_status, wm_heap_reset, wm_heap *, cudaStream_t);
FUNCTION(wm_status, wm_heap_check, wm_heap *, cudaStream_t);
FUNCTION(wm_status, wm_heap_get_failures, wm_heap *, wm_heap_failures *);
FUNCTION(wm_status, wm_heap_grow, wm_heap *, size_t, cudaStream_t);
FUNCTION(wm_status, wm_heap_trim, wm_heap *, cudaStream_t);
FUNCTION(wm_status, wm_heap_get_stats, wm_heap *, wm_heap_stats *, cudaStream_t);
FUNCTION(wm_status, wm_heap_validate, wm_heap *, cudaStream_t);
FUNCTION(wm_status, wm_heap_check_leaks, wm_heap *, cudaStream_t);
FUNCTION(wm_status, wm_heap_dump, wm_heap *, const char *, cudaStream_t);
FUNCTION(wm_status, wm_dropin_get_heap, wm_heap **);

FUNCTION(wm_status, wm_arena_create, struct wm_arena **, size_t, const wm_arena_options *);
FUNCTION(wm_status, wm_arena_destroy, wm_arena *);
FUNCTION(struct wm_arena_ref, wm_arena_get_ref, const wm_arena *);
FUNCTION(wm_status, wm_arena_reset, wm_arena *, cudaStream_t);
FUNCTION(wm_status, wm_arena_check, wm_arena *, cudaStream_t);
FUNCTION(wm_status, wm_arena_get_stats, wm_arena *, wm_arena_stats *, cudaStream_t);

FUNCTION(wm_status, wm_staging_create, struct wm_staging **, size_t);
FUNCTION(wm_status, wm_staging_destroy, wm_staging *);
FUNCTION(wm_status, wm_args_pack_untyped, void *, size_t, wm_staging *, cudaStream_t,
         const wm_arg *, size_t);
FUNCTION(wm_status, wm_args_release, const void *, wm_staging *);

FUNCTION(wm_status, wm_pool_create, struct wm_pool **, size_t, const wm_pool_options *);
FUNCTION(wm_status, wm_pool_destroy, wm_pool *);
FUNCTION(wm_kernel, wm_kernel_of, const void *, const void *);
FUNCTION(wm_status, wm_plan_create, struct wm_plan **, wm_kernel, dim3, const wm_array *, size_t,
         const wm_plan_options *);
FUNCTION(wm_status, wm_plan_destroy, wm_plan *);
FUNCTION(wm_status, wm_plan_launch, wm_plan *, dim3, cudaStream_t, void *const *, size_t);
FUNCTION(wm_status, wm_plan_get_space, wm_plan *, dim3, cudaStream_t, struct wm_space *, size_t *);
FUNCTION(wm_status, wm_plan_check, wm_plan *, cudaStream_t);
FUNCTION(wm_status, wm_plan_get_info, const wm_plan *, dim3, wm_plan_info *);
FUNCTION(wm_status, wm_plan_get_placement, const wm_plan *, size_t, wm_placement *);
FUNCTION(wm_status, wm_plan_print, const wm_plan *, dim3, FILE *);

/* ---- Macros and calls that need no GPU ---- */

#define INITIALISER(type, macro)                                                                   \
    do {                                                                                           \
        static const type value = macro;                                                           \
        EXPECT(value.struct_size == sizeof value);                                                 \
    } while (0)

int main(void) {
    INITIALISER(wm_heap_options, WM_HEAP_OPTIONS_INIT);
    INITIALISER(wm_heap_failures, WM_HEAP_FAILURES_INIT);
    INITIALISER(wm_heap_stats, WM_HEAP_STATS_INIT);
    INITIALISER(wm_arena_options, WM_ARENA_OPTIONS_INIT);
    INITIALISER(wm_arena_stats, WM_ARENA_STATS_INIT);
    INITIALISER(wm_pool_options, WM_POOL_OPTIONS_INIT);
    INITIALISER(wm_plan_options, WM_PLAN_OPTIONS_INIT);
    INITIALISER(wm_plan_info, WM_PLAN_INFO_INIT);
    INITIALISER(wm_placement, WM_PLACEMENT_INIT);

    const wm_array arrays[] = {WM_PER_BLOCK(double, 2, 3, 4), WM_PER_WARP(short, 5, 6),
                               WM_PER_THREAD(unsigned, 7), WM_REDUCTION(float, WM_MAX, 8)};
    EXPECT(arrays[0].struct_size == sizeof(wm_array) && arrays[0].scope == WM_SCOPE_BLOCK);
    EXPECT(arrays[0].element_size == 8 && arrays[0].element_alignment == 8);
    EXPECT(arrays[0].extents[0] == 2 && arrays[0].extents[1] == 3 && arrays[0].extents[2] == 4);
    EXPECT(arrays[0].kind == 'f' && arrays[1].kind == 'i' && arrays[2].kind == 'u');
    EXPECT(arrays[1].scope == WM_SCOPE_WARP && arrays[1].extents[2] == 1);
    EXPECT(arrays[2].scope == WM_SCOPE_THREAD && arrays[2].reduction == 0);
    EXPECT(arrays[3].scope == WM_SCOPE_GRID && arrays[3].reduction == WM_MAX);

    EXPECT(wm_last_error()[0] == 0);
    EXPECT(wm_heap_create(NULL, MiB, NULL) == WM_ERROR_ARGUMENT);
    EXPECT(wm_last_error()[0] != 0);
    OK(wm_heap_destroy(NULL));
    OK(wm_arena_destroy(NULL));
    OK(wm_staging_destroy(NULL));
    OK(wm_pool_destroy(NULL));
    OK(wm_plan_destroy(NULL));

    const float taps[] = {1, 2, 3};
    const wm_arg array = {taps, 3, sizeof *taps};
    _Alignas(16) char args[WM_ARGS_SIZE(1, 16)];
    OK(wm_args_pack_untyped(args, sizeof args, NULL, 0, &array, 1));
    OK(wm_args_release(args, NULL));
    return 0;
}
