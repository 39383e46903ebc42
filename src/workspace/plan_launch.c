/* From a plan and a grid to a handle, and a launch. */
#include "plan.h"

#include "common/context.h"
#include "common/error.h"
#include "reduction.h"

#include <string.h>

enum { MOST_ARGUMENTS = 255 };

/* A launch being prepared. With no `arguments`, the caller launches by other means. */
typedef struct launch {
    dim3 grid;
    cudaStream_t stream;
    void **arguments;
    wm_space space;
} launch;

static wm_status complete_handle(const char *call, const wm_plan *plan, const wmi_need *need,
                                 launch *job, wmi_area_claim *claim) {
    wmi_space_fields *space = &job->space.wmi;
    WMI_TRY(wmi_pool_grant(call, plan->pool, need, claim, &space->scratch));
    space->metadata = plan->pool->metadata;
    space->blocks = wmi_blocks_of(job->grid);
    if (!job->arguments)
        space->scratch.most_cooperating =
            (unsigned short)wmi_least(need->resident_blocks, UINT16_MAX);
    if (!claim->area)
        return WM_OK;
    space->may_overlap = claim->owner.kind != WMI_LAST_LAUNCH;
    space->area_lock = WMI_RANGES + claim->number % WMI_AREA_LOCKS;
    char *after_rows = wmi_reduction_divide_area(&plan->layout, need->row_bytes, claim, space);
    if (space->slot_mode == WMI_SLOT_OWNED)
        space->scratch.memory = (char *)wmi_align(
            (uintptr_t)after_rows, plan->layout.locations[WMI_LOCATION_SLOT].alignment);
    return WM_OK;
}

/* An empty grid comes from an empty input, and is no error unless a result is owed. */
static wm_status check_empty_grid(const char *call, const wm_plan *plan, dim3 grid) {
    for (size_t i = 0; i < plan->layout.count; i++)
        if (wmi_is_reduction(&plan->layout.arrays[i]))
            return wmi_fail(
                WM_ERROR_ARGUMENT,
                "%s: the grid is %u x %u x %u, but array %zu (%s) is a reduction, whose "
                "result only the kernel can write: launch one block for an empty input",
                call, grid.x, grid.y, grid.z, i, plan->layout.arrays[i].name);
    return WM_OK;
}

static wm_status run(const char *call, const wm_plan *plan, launch *job) {
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the plan is NULL", call);
    wmi_need need;
    wmi_context_scope scope;
    WMI_TRY(wmi_plan_need(call, plan, job->grid, &need));
    if (wmi_blocks_of(job->grid) == 0) {
        WMI_TRY(check_empty_grid(call, plan, job->grid));
        if (job->arguments)
            return WM_OK;
        job->grid = (dim3){1, 1, 1}; /* so that the handle is a valid one */
        WMI_TRY(wmi_plan_need(call, plan, job->grid, &need));
    }
    WMI_TRY(wmi_context_enter(call, &plan->pool->context, &scope));
    job->space = plan->space;
    wmi_area_claim claim = {
        .stream = job->stream, .caller_launches = !job->arguments, .need = need.area};
    wm_status status = complete_handle(call, plan, &need, job, &claim);
    if (status == WM_OK && job->arguments)
        status = wmi_instance_launch(call, &plan->instance, job->grid, plan->block,
                                     job->space.wmi.shared_bytes, job->stream, &plan->options,
                                     job->arguments);
    if (claim.area)
        wmi_area_release(&plan->pool->memory, &claim, status == WM_OK);
    wmi_context_leave(&scope);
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
