/* What a plan says of itself: as numbers, and as a table. */
#include "plan.h"

#include "common/error.h"
#include "common/sized.h"
#include "reduction.h"

#include <errno.h>
#include <string.h>

static wm_status gather_info(const char *call, const wm_plan *plan, dim3 grid, wm_plan_info *info) {
    *info = (wm_plan_info){0};
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the plan is NULL", call);
    wmi_need need;
    WMI_TRY(wmi_plan_need(call, plan, grid, &need));
    const wmi_space_fields *space = &plan->space.wmi;
    wm_pool *pool = plan->pool;
    pthread_mutex_lock(&pool->memory.mutex);
    const size_t leased = wmi_pool_count_slots(pool, &need);
    const size_t held = pool->memory.slot_span + pool->memory.area_bytes;
    pthread_mutex_unlock(&pool->memory.mutex);
    *info = (wm_plan_info){
        .shared_bytes = space->shared_bytes,
        .static_shared_bytes = plan->instance.static_shared,
        .shared_limit = plan->shared_limit,
        .slot_bytes = space->scratch.bytes,
        .slot_count = space->slot_mode == WMI_SLOT_OWNED ? wmi_blocks_of(grid) : leased,
        .scratch_bytes = leased * need.slot_bytes + need.area.least.zeroed + need.area.least.raw,
        .pool_bytes = held,
        .budget = pool->memory.budget,
        .resident_blocks = need.resident_blocks,
        .blocks_per_sm = plan->blocks_per_sm,
        .on_chip = space->slot_mode == WMI_SLOT_NONE};
    return WM_OK;
}

wm_status wm_plan_get_info(const wm_plan *plan, dim3 grid, wm_plan_info *info) {
    wm_plan_info ours;
    WMI_TRY(gather_info(__func__, plan, grid, &ours));
    return wmi_write_results(__func__, info, &ours, sizeof ours);
}

wm_status wm_plan_get_placement(const wm_plan *plan, size_t array, wm_placement *placement) {
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the plan is NULL", __func__);
    if (array >= plan->layout.count)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: there is no array %zu: the plan has %zu", __func__,
                        array, plan->layout.count);
    const wmi_placed_array *placed = &plan->layout.arrays[array];
    const wm_placement ours = {.offset = placed->device.offset,
                               .bytes = placed->bytes,
                               .shared = placed->location == WMI_LOCATION_SHARED,
                               .reason = placed->reason};
    return wmi_write_results(__func__, placement, &ours, sizeof ours);
}

static const char *why(const wm_plan *plan, const wmi_placed_array *array) {
    switch (array->reason) {
    case WM_REASON_FITS:
        return "it fits";
    case WM_REASON_TOO_LARGE:
        return "too large for the shared memory left";
    case WM_REASON_RESIDENCY:
        return "to keep blocks resident";
    default:
        if (!(array->flags & WM_ON_DEMAND))
            return "as asked";
        return plan->space.wmi.slot_mode == WMI_SLOT_LEASED_ON_DEMAND
                   ? "on demand"
                   : "on demand, but every block needs a slot anyway";
    }
}

static void print_reduction(const wmi_layout *layout, size_t index, FILE *file) {
    const wmi_placed_array *array = &layout->arrays[index];
    const unsigned window = array->device.reduction.how & WMI_WINDOW_BITS;
    if (array->location == WMI_LOCATION_GRID)
        fprintf(file, "       blocks keep no copy of it\n");
    if (window)
        fprintf(file, "       streamed %u elements at a time, through %s of shared memory\n",
                window, wmi_bytes(layout->block_records[index].bytes).text);
}

static void print_arrays(const wm_plan *plan, FILE *file) {
    static const char *const owners[] = {[WMI_FORM_BLOCK] = "block",
                                         [WMI_FORM_WARP] = "warp",
                                         [WMI_FORM_INTERLEAVED] = "thread",
                                         [WMI_FORM_CONTIGUOUS] = "thread",
                                         [WMI_FORM_REDUCTION] = "grid"};
    const wmi_layout *layout = &plan->layout;
    size_t width = strlen("array");
    for (size_t i = 0; i < layout->count; i++)
        width = wmi_most(width, strlen(layout->arrays[i].name));
    fprintf(file, "   # %-*s  per     %10s  %10s  where   why\n", (int)width, "array", "each",
            "a block");
    for (size_t i = 0; i < layout->count; i++) {
        const wmi_placed_array *array = &layout->arrays[i];
        fprintf(file, "  %2zu %-*s  %-6s  %10s  %10s  %s  %s\n", i, (int)width, array->name,
                owners[wmi_tag_form(array->device.tag)], wmi_bytes(array->copy_bytes).text,
                wmi_bytes(array->bytes).text,
                array->location == WMI_LOCATION_SHARED ? "shared" : "global", why(plan, array));
        if (wmi_is_reduction(array))
            print_reduction(layout, i, file);
    }
}

/* The best place for an array depends on how the kernel reads it, which the plan cannot see. */
static void print_what_to_try(const wm_plan *plan, FILE *file) {
    for (size_t i = 0; i < plan->layout.count && plan->most_blocks_per_sm; i++) {
        const wmi_placed_array *array = &plan->layout.arrays[i];
        if (array->reason == WM_REASON_RESIDENCY)
            fprintf(file,
                    "  try:       WM_SHARED on array %zu, if it is read many times or at scattered "
                    "indices, or the grid is small\n",
                    i);
        else if (wmi_may_move(array) && plan->blocks_per_sm < plan->most_blocks_per_sm)
            fprintf(file,
                    "  try:       WM_GLOBAL on array %zu, if it is little used or each read waits "
                    "for the last: up to %u blocks an SM\n",
                    i, plan->most_blocks_per_sm);
    }
}

wm_status wm_plan_print(const wm_plan *plan, dim3 grid, FILE *file) {
    if (!file)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the file is NULL", __func__);
    wm_plan_info info;
    WMI_TRY(gather_info(__func__, plan, grid, &info));
    const size_t blocks = wmi_blocks_of(grid);
    fprintf(file, "Plan for %s blocks of %u x %u x %u threads:\n", wmi_count(blocks).text,
            plan->block.x, plan->block.y, plan->block.z);
    print_arrays(plan, file);
    fprintf(file, "  shared:    %s of at most %s, beside %s static\n",
            wmi_bytes(info.shared_bytes).text, wmi_bytes(info.shared_limit).text,
            wmi_bytes(info.static_shared_bytes).text);
    fprintf(file, "  occupancy: %u an SM, %s blocks resident\n", info.blocks_per_sm,
            wmi_count(info.resident_blocks).text);
    print_what_to_try(plan, file);
    fprintf(file, "  scratch:   %s",
            info.scratch_bytes ? wmi_bytes(info.scratch_bytes).text : "none");
    if (info.slot_count)
        fprintf(file, ", with %s slots of %s: %s", wmi_count(info.slot_count).text,
                wmi_bytes(info.slot_bytes).text,
                info.slot_count == blocks                 ? "one for each block"
                : info.slot_count == info.resident_blocks ? "one for each resident block"
                                                          : "all that the budget holds");
    if (fputc('\n', file) == EOF || fflush(file) != 0)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: writing the table: %s", __func__, strerror(errno));
    return WM_OK;
}
