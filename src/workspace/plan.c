/* Making a plan: what the kernel and the device allow, and what then goes where. */
#include "plan.h"

#include "common/context.h"
#include "common/error.h"
#include "common/sized.h"
#include "reduction.h"
#include "residency.h"

#include <stdlib.h>

_Static_assert(sizeof(wm_space) == WM_SPACE_BYTES, "other languages rely on the handle's size");
_Static_assert(sizeof(wmi_lease) == 16, "it must keep shared sizes multiples of 16");

static unsigned threads_of(const wm_plan *plan) {
    return plan->block.x * plan->block.y * plan->block.z;
}

static wm_status check_kernel_and_block(const char *call, wm_kernel kernel, dim3 block) {
    WMI_TRY(wmi_cuda(call, "finding the kernel", (cudaError_t)kernel.wmi_error));
    if (!kernel.general)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the kernel is NULL", call);
    if (kernel.wmi_layout && kernel.wmi_layout != WMI_SPACE_LAYOUT)
        return wmi_fail(WM_ERROR_VERSION,
                        "%s: the headers have workspace layout %u and the library %u: build both "
                        "from one release",
                        call, kernel.wmi_layout, WMI_SPACE_LAYOUT);
    if (block.x - 1 >= 1024 || block.y - 1 >= 1024 || block.z - 1 >= 64 ||
        block.x * block.y * block.z > 1024)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the block is %u x %u x %u: it must have 1 to 1,024 threads, and at "
                        "most 64 along z",
                        call, block.x, block.y, block.z);
    return WM_OK;
}

/* The most dynamic shared memory that keeps the wanted blocks resident. It bisects over CUDA's own
 * occupancy, which knows the driver's reserve and the steps in which memory is handed out. */
static wm_status find_shared_limit(const char *call, const wm_plan *plan,
                                   const wmi_instance *kernel, size_t *limit) {
    *limit = kernel->device_limit;
    if (plan->options.blocks_per_sm <= 1)
        return WM_OK;
    WMI_TRY(wmi_instance_opt_in(call, kernel, kernel->device_limit));
    size_t fits = 0, too_much = kernel->device_limit / WMI_SHARED_UNIT + 1;
    while (fits + 1 < too_much) {
        const size_t middle = (fits + too_much) / 2;
        unsigned blocks;
        WMI_TRY(wmi_instance_occupancy(call, kernel, threads_of(plan), middle * WMI_SHARED_UNIT,
                                       &blocks));
        *(blocks >= plan->options.blocks_per_sm ? &fits : &too_much) = middle;
    }
    *limit = fits * WMI_SHARED_UNIT;
    return WM_OK;
}

static wmi_slot_mode slot_mode_of(const wm_plan *plan) {
    const unsigned in_slot = wmi_layout_select(&plan->layout, WMI_LOCATION_SLOT, 0);
    if (!in_slot && !plan->options.slot_numbers)
        return WMI_SLOT_NONE;
    if (plan->blocks_cooperate)
        return WMI_SLOT_OWNED;
    /* A holder never waits for a second slot, so if one is needed at entry it holds everything. */
    if (plan->options.slot_numbers ||
        in_slot != wmi_layout_select(&plan->layout, WMI_LOCATION_SLOT, WM_ON_DEMAND))
        return WMI_SLOT_LEASED_AT_ENTRY;
    return WMI_SLOT_LEASED_ON_DEMAND;
}

static wm_status refuse_must_be_shared(const char *call, const wm_plan *plan,
                                       const wmi_instance *kernel, size_t record) {
    const unsigned on_chip = wmi_layout_select(&plan->layout, WMI_LOCATION_SHARED, 0);
    const size_t first = on_chip ? __builtin_ctz(on_chip) : 0; /* or only windows overflow */
    return wmi_fail(
        WM_ERROR_NO_MEMORY,
        "%s: the WM_SHARED arrays, from array %zu (%s) on, need %s bytes of dynamic shared "
        "memory%s%s, but at most %s are left by the kernel's %s static bytes, the device's limit "
        "of %s and %zu resident block(s) an SM: shrink them, give them phases or drop WM_SHARED",
        call, first, plan->layout.arrays[first].name,
        wmi_count(wmi_layout_shared_bytes(&plan->layout) + record).text,
        record ? ", with the 16 of a lease" : "",
        plan->layout.checked ? ", with checked mode's guards" : "",
        wmi_count(plan->shared_limit).text, wmi_count(kernel->static_shared).text,
        wmi_count(kernel->static_shared + kernel->device_limit).text,
        wmi_most(plan->options.blocks_per_sm, 1));
}

/* Places every array, and chooses the instance. */
static wm_status place(const char *call, wm_plan *plan, const wmi_instance *general,
                       const wmi_instance *on_chip, const wmi_instance **chosen) {
    *chosen = on_chip;
    if (slot_mode_of(plan) == WMI_SLOT_NONE) {
        WMI_TRY(find_shared_limit(call, plan, on_chip, &plan->shared_limit));
        plan->space.wmi.shared_bytes = (wmi_u32)wmi_layout_shared_bytes(&plan->layout);
        if (wmi_layout_shared_bytes(&plan->layout) <= plan->shared_limit)
            return WM_OK;
    }
    *chosen = general;
    WMI_TRY(find_shared_limit(call, plan, general, &plan->shared_limit));
    size_t record = plan->blocks_cooperate ? 0 : sizeof(wmi_lease);
    wmi_layout_spill(&plan->layout, plan->shared_limit - wmi_least(record, plan->shared_limit),
                     general->device_limit - record);
    if (slot_mode_of(plan) == WMI_SLOT_NONE)
        record = 0;
    const size_t bytes = wmi_layout_shared_bytes(&plan->layout);
    if (bytes > 0 && bytes + record > plan->shared_limit)
        return refuse_must_be_shared(call, plan, general, record);
    if (slot_mode_of(plan) == WMI_SLOT_LEASED_AT_ENTRY && plan->options.blocks_per_sm == 0) {
        const wm_pool *pool = plan->pool;
        const wmi_residency_limits limits = {general, pool->sms, pool->memory.budget,
                                             pool->memory.callers_memory};
        WMI_TRY(wmi_instance_opt_in(call, general, bytes + record));
        WMI_TRY(wmi_spill_for_residency(call, &plan->layout, limits, &plan->most_blocks_per_sm));
    }
    plan->space.wmi.shared_bytes = (wmi_u32)(wmi_layout_shared_bytes(&plan->layout) + record);
    return WM_OK;
}

static wm_status check_residency(const char *call, wm_plan *plan, const wmi_instance *kernel) {
    if (threads_of(plan) > (unsigned)kernel->most_threads)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the block has %u threads, but the kernel's %d registers or its "
                        "__launch_bounds__ allow %d",
                        call, threads_of(plan), kernel->registers, kernel->most_threads);
    WMI_TRY(wmi_instance_occupancy(call, kernel, threads_of(plan), plan->space.wmi.shared_bytes,
                                   &plan->blocks_per_sm));
    if (plan->blocks_per_sm < wmi_most(plan->options.blocks_per_sm, 1))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: blocks_per_sm is %u, but only %u fit an SM with %u threads, %d "
                        "registers and %s of static shared memory, wherever the arrays go",
                        call, plan->options.blocks_per_sm, plan->blocks_per_sm, threads_of(plan),
                        kernel->registers, wmi_bytes(kernel->static_shared).text);
    return WM_OK;
}

static void fill_handle(wm_plan *plan) {
    const wmi_layout *layout = &plan->layout;
    const wmi_location_size *slot = &layout->locations[WMI_LOCATION_SLOT];
    wmi_space_fields *space = &plan->space.wmi;
    space->slot_mode = slot_mode_of(plan);
    const wmi_location_size *shared = &layout->locations[WMI_LOCATION_SHARED];
    space->signature =
        wmi_space_signature(layout->checked) |
        (space->slot_mode != WMI_SLOT_NONE ? WMI_SIGNATURE_GENERAL : 0) |
        (shared->zeroed || shared->alignment > WMI_SHARED_UNIT ? WMI_SIGNATURE_SETUP : 0);
    space->shared_start = space->slot_mode >= WMI_SLOT_LEASED_AT_ENTRY ? sizeof(wmi_lease) : 0;
    space->shape = wmi_block_shape(plan->block.x, plan->block.y, plan->block.z);
    space->shared_alignment = (wmi_u32)shared->alignment;
    space->shared_zeroed = (wmi_u32)shared->zeroed;
    space->in_slot = wmi_layout_select(layout, WMI_LOCATION_SLOT, 0);
    space->on_demand = wmi_layout_select(layout, WMI_LOCATION_SLOT, WM_ON_DEMAND);
    space->guarded = (unsigned short)wmi_layout_guarded(layout);
    space->listed_shared =
        (unsigned short)wmi_layout_select(layout, WMI_LOCATION_SHARED, WM_SHARED);
    space->twins = (unsigned short)wmi_reduction_twins(layout);
    space->slot = WMI_NO_SLOT;
    space->scratch.bytes = wmi_align(slot->bytes, wmi_most(slot->alignment, WMI_SLOT_UNIT));
    space->scratch.zeroed = slot->zeroed;
    for (size_t i = 0; i < layout->count; i++)
        space->arrays[i] = wmi_is_reduction(&layout->arrays[i]) ? wmi_reduction_entry(layout, i)
                                                                : layout->arrays[i].device;
}

/* Owned slots are locked faster with a lease, so they get one where its bytes cost no occupancy. */
static wm_status offer_lease(const char *call, wm_plan *plan) {
    wmi_space_fields *space = &plan->space.wmi;
    const size_t bytes = space->shared_bytes + sizeof(wmi_lease);
    if (space->slot_mode == WMI_SLOT_OWNED && bytes <= plan->shared_limit) {
        unsigned blocks;
        WMI_TRY(wmi_instance_opt_in(call, &plan->instance, bytes));
        WMI_TRY(wmi_instance_occupancy(call, &plan->instance, threads_of(plan), bytes, &blocks));
        if (blocks == plan->blocks_per_sm) {
            space->shared_bytes = (wmi_u32)bytes;
            space->shared_start = sizeof(wmi_lease);
        }
    }
    space->has_lease = space->shared_start > 0;
    return WM_OK;
}

static wm_status check_alignment(const char *call, const wm_plan *plan) {
    const size_t alignment = plan->layout.locations[WMI_LOCATION_SLOT].alignment;
    if (!plan->blocks_cooperate && (uintptr_t)plan->pool->memory.callers_memory % alignment)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: an array in scratch is aligned to %zu bytes, but the pool's memory, "
                        "at %p, is not",
                        call, alignment, (void *)plan->pool->memory.callers_memory);
    return WM_OK;
}

/* Areas are aligned to WMI_AREA_UNIT; this is the room to reach the slots' own alignment. */
static size_t owned_slots_slack(const wm_plan *plan) {
    return wmi_most(plan->layout.locations[WMI_LOCATION_SLOT].alignment, WMI_AREA_UNIT) -
           WMI_AREA_UNIT;
}

static wm_status need_owned_slots(const char *call, const wm_plan *plan, size_t blocks,
                                  wmi_need *need) {
    const size_t size = plan->space.wmi.scratch.bytes, budget = plan->pool->memory.budget;
    const size_t other = need->area.least.zeroed + need->area.least.raw + owned_slots_slack(plan);
    const size_t most = size ? (budget - wmi_least(budget, other)) / size : WMI_NO_SLOT;
    if (blocks > wmi_least(most, WMI_NO_SLOT))
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: in a cooperative or cluster launch, blocks that waited for slots "
                        "could deadlock, so each of the %s needs its own %s, but the budget of %s "
                        "holds %s: raise it, or shrink the grid or the arrays",
                        call, wmi_count(blocks).text, wmi_bytes(size).text, wmi_bytes(budget).text,
                        wmi_count(most).text);
    need->area.least.raw += blocks * size + owned_slots_slack(plan);
    return WM_OK;
}

wm_status wmi_plan_need(const char *call, const wm_plan *plan, dim3 grid, wmi_need *need) {
    *need = (wmi_need){0};
    if (grid.x > INT32_MAX || grid.y > UINT16_MAX || grid.z > UINT16_MAX)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the grid is %u x %u x %u: it must be at most "
                        "2,147,483,647 x 65,535 x 65,535",
                        call, grid.x, grid.y, grid.z);
    const size_t blocks = wmi_blocks_of(grid), sms = plan->pool->sms;
    *need = (wmi_need){.resident_blocks = plan->blocks_per_sm * sms,
                       .numbered = plan->options.slot_numbers,
                       .area.least.zeroed = wmi_reduction_grid_record_bytes(&plan->layout)};
    WMI_TRY(wmi_reduction_row_bytes(call, &plan->layout, blocks, &need->row_bytes));
    need->area.least.raw = need->row_bytes;
    if (plan->options.cooperative && blocks > need->resident_blocks)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: a cooperative launch needs all %s blocks resident, but %s fit: "
                        "shrink the grid, or raise blocks_per_sm",
                        call, wmi_count(blocks).text, wmi_count(need->resident_blocks).text);
    if (plan->space.wmi.slot_mode == WMI_SLOT_OWNED) {
        WMI_TRY(need_owned_slots(call, plan, blocks, need));
    } else if (plan->space.wmi.slot_mode != WMI_SLOT_NONE) {
        need->slot_bytes = plan->space.wmi.scratch.bytes;
        /* A lock word has 32 bits for an SM, and no device yet holds more blocks than that. */
        need->slots = wmi_least(blocks, wmi_least(need->resident_blocks, 32 * sms));
    }
    wmi_reduction_need_spares(&plan->layout, blocks, need->row_bytes, &need->area);
    const size_t least = need->slot_bytes + need->area.least.zeroed + need->area.least.raw;
    if (least > plan->pool->memory.budget && need->area.least.zeroed &&
        need->area.least.raw > need->slot_bytes)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the budget is %s, but the reductions' partial results take %s for %s "
                        "block(s): raise the budget to at least %s bytes, or shrink them",
                        call, wmi_bytes(plan->pool->memory.budget).text,
                        wmi_bytes(need->area.least.raw).text, wmi_count(blocks).text,
                        wmi_count(least).text);
    if (least > plan->pool->memory.budget)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the budget is %s, but even one block at a time needs %s of scratch: "
                        "raise the budget to at least %s bytes, or shrink the arrays or the block",
                        call, wmi_bytes(plan->pool->memory.budget).text, wmi_bytes(least).text,
                        wmi_count(least).text);
    return WM_OK;
}

static wm_status make(const char *call, wm_plan *plan, wm_kernel kernel) {
    const wm_pool *pool = plan->pool;
    wmi_instance general, on_chip;
    WMI_TRY(wmi_instance_examine(call, pool->context.device, kernel.general, kernel.is_function,
                                 &general));
    on_chip = general;
    if (kernel.on_chip)
        WMI_TRY(wmi_instance_examine(call, pool->context.device, kernel.on_chip, kernel.is_function,
                                     &on_chip));
    unsigned *cluster = plan->options.cluster;
    if (cluster[0] || cluster[1] || cluster[2])
        for (int i = 0; i < 3; i++)
            cluster[i] = (unsigned)wmi_most(cluster[i], 1);
    plan->blocks_cooperate = plan->options.cooperative || general.clustered || cluster[0] > 1 ||
                             cluster[1] > 1 || cluster[2] > 1;

    const wmi_instance *chosen;
    WMI_TRY(place(call, plan, &general, &on_chip, &chosen));
    /* The general instance can run any plan, and a launch by other means may choose it. */
    WMI_TRY(wmi_instance_opt_in(call, &general, plan->space.wmi.shared_bytes));
    if (chosen->function != general.function)
        WMI_TRY(wmi_instance_opt_in(call, chosen, plan->space.wmi.shared_bytes));
    WMI_TRY(check_residency(call, plan, chosen));
    WMI_ASSERT(plan->space.wmi.shared_bytes <= chosen->device_limit);
    plan->instance = *chosen;
    fill_handle(plan);
    WMI_TRY(offer_lease(call, plan));
    WMI_TRY(check_alignment(call, plan));
    wmi_need need;
    return wmi_plan_need(call, plan, (dim3){1, 1, 1}, &need);
}

static wm_status adopt_pool(const char *call, wm_plan *plan) {
    if (!plan->options.pool)
        return wmi_pool_create(call, &plan->pool, plan->options.budget, NULL);
    if (plan->options.budget)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: both a pool and a budget are given: the pool has its own", call);
    plan->pool = plan->options.pool;
    wmi_pool_retain(plan->pool); /* released by wm_plan_destroy */
    return WM_OK;
}

static wm_status build(const char *call, wm_plan *plan, wm_kernel kernel, const wm_array *arrays,
                       size_t count, const wm_plan_options *options) {
    WMI_TRY(wmi_read_options(call, &plan->options, sizeof plan->options, options));
    WMI_TRY(check_kernel_and_block(call, kernel, plan->block));
    WMI_TRY(wmi_layout_read(call, &plan->layout, arrays, count, threads_of(plan), kernel.checked));
    WMI_TRY(adopt_pool(call, plan));
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &plan->pool->context, &scope));
    const wm_status status = make(call, plan, kernel);
    wmi_context_leave(&scope);
    return status;
}

wm_status wm_plan_create(wm_plan **plan, wm_kernel kernel, dim3 block, const wm_array *arrays,
                         size_t count, const wm_plan_options *options) {
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the plan is NULL", __func__);
    *plan = NULL;
    wm_plan *made = calloc(1, sizeof *made);
    if (!made)
        return wmi_host_is_full(__func__);
    made->block = block;
    made->symbol = kernel.wmi_symbol;
    const wm_status status = build(__func__, made, kernel, arrays, count, options);
    if (status == WM_OK)
        *plan = made;
    else
        wm_plan_destroy(made);
    return status;
}

wm_status wm_plan_destroy(wm_plan *plan) {
    wm_pool *pool = plan ? plan->pool : NULL;
    free(plan);
    return wmi_pool_release(__func__, pool);
}
