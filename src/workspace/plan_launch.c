/* From a plan and a grid to a handle, and a launch. */
#include "plan.h"

#include "common/device.h"
#include "common/error.h"
#include "reduction.h"

#include <string.h>

enum { MOST_ARGUMENTS = 255 };

static size_t blocks_of(dim3 grid) {
    return (size_t)grid.x * grid.y * grid.z;
}

/* Areas are aligned to WMI_AREA_UNIT; this is the room to reach the slots' own alignment. */
static size_t owned_slots_slack(const wm_plan *plan) {
    return wmi_most(plan->layout.homes[WMI_HOME_SLOT].alignment, WMI_AREA_UNIT) - WMI_AREA_UNIT;
}

static wm_status need_owned_slots(const char *call, const wm_plan *plan, size_t blocks,
                                  wmi_need *need) {
    const size_t size = plan->space.wmi.scratch.bytes, budget = plan->pool->budget;
    const size_t other = need->area.zeroed + need->area.raw + owned_slots_slack(plan);
    const size_t most = size ? (budget - wmi_least(budget, other)) / size : WMI_NO_SLOT;
    if (blocks > wmi_least(most, WMI_NO_SLOT))
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: in a cooperative or cluster launch, blocks that waited for slots "
                        "could deadlock, so each of the %s needs its own %s, but the budget of %s "
                        "holds %s: raise it, or shrink the grid or the arrays",
                        call, wmi_count(blocks).text, wmi_bytes(size).text, wmi_bytes(budget).text,
                        wmi_count(most).text);
    need->area.raw += blocks * size + owned_slots_slack(plan);
    return WM_OK;
}

wm_status wmi_plan_need(const char *call, const wm_plan *plan, dim3 grid, wmi_need *need) {
    *need = (wmi_need){0};
    if (grid.x - 1 >= INT32_MAX || grid.y - 1 >= UINT16_MAX || grid.z - 1 >= UINT16_MAX)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the grid is %u x %u x %u: it must be from 1 x 1 x 1 to "
                        "2,147,483,647 x 65,535 x 65,535",
                        call, grid.x, grid.y, grid.z);
    const size_t blocks = blocks_of(grid), sms = plan->pool->sms;
    *need = (wmi_need){.resident_blocks = plan->blocks_per_sm * sms,
                       .numbered = plan->options.slot_numbers,
                       .area.zeroed = wmi_reduction_tally_bytes(&plan->layout)};
    WMI_TRY(wmi_reduction_row_bytes(call, &plan->layout, blocks, &need->area.raw));
    if (plan->options.cooperative && blocks > need->resident_blocks)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: a cooperative launch needs all %s blocks resident, but %s fit: "
                        "shrink the grid, or raise blocks_per_sm",
                        call, wmi_count(blocks).text, wmi_count(need->resident_blocks).text);
    if (plan->space.wmi.tenure == WMI_TENURE_OWNED) {
        WMI_TRY(need_owned_slots(call, plan, blocks, need));
    } else if (plan->space.wmi.tenure != WMI_TENURE_NONE) {
        need->slot_bytes = plan->space.wmi.scratch.bytes;
        /* A lock word has 32 bits for an SM, and no device yet holds more blocks than that. */
        need->slots = wmi_least(blocks, wmi_least(need->resident_blocks, 32 * sms));
    }
    const size_t least = need->slot_bytes + need->area.zeroed + need->area.raw;
    if (least > plan->pool->budget && need->area.zeroed && need->area.raw > need->slot_bytes)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the budget is %s, but the reductions' partial results take %s for %s "
                        "block(s): raise the budget to at least %s bytes, or shrink them",
                        call, wmi_bytes(plan->pool->budget).text, wmi_bytes(need->area.raw).text,
                        wmi_count(blocks).text, wmi_count(least).text);
    if (least > plan->pool->budget)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the budget is %s, but even one block at a time needs %s of scratch: "
                        "raise the budget to at least %s bytes, or shrink the arrays or the block",
                        call, wmi_bytes(plan->pool->budget).text, wmi_bytes(least).text,
                        wmi_count(least).text);
    return WM_OK;
}

/* One launch in the making. With no `arguments`, the caller launches by other means. */
typedef struct launch {
    dim3 grid;
    cudaStream_t stream;
    void **arguments;
    wm_space space;
} launch;

/* Completes the handle. Needs the pool's mutex. */
static wm_status equip(const char *call, const wm_plan *plan, const wmi_need *need, launch *job,
                       wmi_area_grant *grant) {
    wmi_space_fields *space = &job->space.wmi;
    WMI_TRY(wmi_pool_open_books(call, plan->pool));
    space->books = plan->pool->books;
    space->blocks = blocks_of(job->grid);
    if (need->area.zeroed || need->area.raw)
        WMI_TRY(wmi_area_take(call, plan->pool, need->area, need->slot_bytes, job->stream,
                              !job->arguments, grant));
    space->launch_memory = grant->zeroed;
    space->serial = plan->pool->handles_made++ % UINT32_MAX + 1;
    char *after_rows = wmi_reduction_place_rows(&plan->layout, space, grant->raw);
    if (space->tenure == WMI_TENURE_OWNED)
        space->scratch.memory =
            (char *)wmi_align((uintptr_t)after_rows, plan->layout.homes[WMI_HOME_SLOT].alignment);
    if (need->slots == 0)
        return WM_OK;
    return wmi_pool_grant_slots(call, plan->pool, need, job->stream, &space->scratch);
}

static wm_status run(const char *call, const wm_plan *plan, launch *job) {
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the plan is NULL", call);
    wmi_need need;
    wmi_device_scope scope;
    WMI_TRY(wmi_plan_need(call, plan, job->grid, &need));
    WMI_TRY(wmi_device_enter(call, plan->pool->device, &scope));
    job->space = plan->space;
    wmi_area_grant grant = {0};
    pthread_mutex_lock(&plan->pool->mutex);
    wm_status status = equip(call, plan, &need, job, &grant);
    if (!grant.area) /* Only an area's launch has to be seen through under the mutex. */
        pthread_mutex_unlock(&plan->pool->mutex);
    if (status == WM_OK && job->arguments)
        status = wmi_instance_launch(call, &plan->instance, job->grid, plan->block,
                                     job->space.wmi.shared_bytes, job->stream, &plan->options,
                                     job->arguments);
    if (grant.area) {
        wmi_area_launched(grant.area, job->stream);
        pthread_mutex_unlock(&plan->pool->mutex);
    }
    wmi_device_leave(&scope);
    return status;
}

static wm_status launch_with(const char *call, const wm_plan *plan, dim3 grid, cudaStream_t stream,
                             void *const *arguments, size_t count) {
    if (count > MOST_ARGUMENTS)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: %s arguments, but %d at most: put some in a struct",
                        call, wmi_count(count).text, MOST_ARGUMENTS);
    void *all[1 + MOST_ARGUMENTS];
    launch job;
    job.grid = grid;
    job.stream = stream;
    job.arguments = all;
    all[0] = &job.space;
    for (size_t i = 0; i < count; i++) {
        if (!arguments || !arguments[i])
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: arguments[%zu] is missing: it must point at the argument's value",
                            call, i);
        all[1 + i] = arguments[i];
    }
    return run(call, plan, &job);
}

wm_status wm_plan_launch(wm_plan *plan, dim3 grid, cudaStream_t stream, void *const *arguments,
                         size_t count) {
    return launch_with(__func__, plan, grid, stream, arguments, count);
}

wm_status wmi_launch_typed(wm_plan *plan, const void *symbol, dim3 grid, cudaStream_t stream,
                           void *const *arguments, size_t count) {
    if (plan && plan->symbol != symbol)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "wm_launch: the plan was made for another kernel: each needs its own, "
                        "and they can share a pool");
    return launch_with("wm_launch", plan, grid, stream, arguments, count);
}

wm_status wm_plan_get_space(wm_plan *plan, dim3 grid, cudaStream_t stream, wm_space *space,
                            size_t *shared_bytes) {
    if (!space || !shared_bytes)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the space or its shared size is NULL",
                        __func__);
    launch job = {.grid = grid, .stream = stream};
    WMI_TRY(run(__func__, plan, &job));
    memcpy(space, &job.space, sizeof *space); /* another language's buffer may be unaligned */
    *shared_bytes = job.space.wmi.shared_bytes;
    return WM_OK;
}
