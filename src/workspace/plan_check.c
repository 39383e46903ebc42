/* wm_plan_check: reads the fault record, and turns it into a message. */
#include "plan.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "common/memory.h"
#include "reduction.h"

typedef struct phrase {
    char text[400];
} phrase;

#define SAY(out, ...) snprintf((out).text, sizeof(out).text, __VA_ARGS__)

static phrase shape_of(uint64_t shape) {
    phrase out;
    SAY(out, "%u x %u x %u", (unsigned)shape % 2048, (unsigned)(shape >> 11) % 2048,
        (unsigned)(shape >> 22));
    return out;
}

static phrase type_of(uint64_t tag) {
    static const char *const accessors[] = {[WMI_FORM_BLOCK] = "wm_block_array",
                                            [WMI_FORM_WARP] = "wm_warp_array",
                                            [WMI_FORM_INTERLEAVED] = "wm_thread_array",
                                            [WMI_FORM_CONTIGUOUS] = "wm_contiguous_array",
                                            [WMI_FORM_REDUCTION] = "wm_reduction"};
    const int kind = wmi_tag_kind((wmi_u32)tag);
    const wmi_form form = wmi_tag_form((wmi_u32)tag);
    phrase out;
    if (form < WMI_FORM_BLOCK || form > WMI_FORM_REDUCTION)
        SAY(out, "no such array");
    else if (kind && kind != 'f' && kind != 'i' && kind != 'u')
        SAY(out, "a %s of %u-byte elements of kind '%c'", accessors[form],
            wmi_tag_size((wmi_u32)tag), kind);
    else
        SAY(out, "a %s of %u-byte %s", accessors[form], wmi_tag_size((wmi_u32)tag),
            kind == 'f'   ? "floats"
            : kind == 'i' ? "signed integers"
            : kind == 'u' ? "unsigned integers"
                          : "elements of another type");
    return out;
}

static const char *signature_mismatch(uint64_t kernel, uint64_t handle) {
    if (kernel / WMI_SIGNATURE_LAYOUT != handle / WMI_SIGNATURE_LAYOUT)
        return "the kernel's headers and the library differ in workspace layout: build both from "
               "one release";
    if ((kernel ^ handle) & WMI_SIGNATURE_CHECKED)
        return kernel & WMI_SIGNATURE_CHECKED
                   ? "the kernel was compiled with -DWM_CHECKED, but its plan was made without"
                   : "the kernel was compiled without -DWM_CHECKED, but its plan was made with it";
    return "the wm_shared_space instance was launched, but the plan needs slots: launch the "
           "wm_space instance";
}

static const char *operation_of(uint64_t operation) {
    const char *name = wmi_operation_name((unsigned)operation);
    return name ? name : "an unknown operation";
}

static phrase cause_of(const wmi_space_fault *fault) {
    const wmi_text found = wmi_count(fault->found), wanted = wmi_count(fault->wanted);
    phrase out;
    switch (fault->kind) {
    case WMI_FAULT_SIGNATURE:
        SAY(out, "%s", signature_mismatch(fault->found, fault->wanted));
        break;
    case WMI_FAULT_BLOCK_SHAPE:
        SAY(out, "launched in blocks of %.40s, but planned for %.40s: make a plan for each shape",
            shape_of(fault->found).text, shape_of(fault->wanted).text);
        break;
    case WMI_FAULT_SHARED_SIZE:
        SAY(out, "launched with %s bytes of dynamic shared memory, but the plan needs %s",
            found.text, wanted.text);
        break;
    case WMI_FAULT_GRID_SIZE:
        SAY(out, "launched with %s blocks, but the handle was made for %s", found.text,
            wanted.text);
        break;
    case WMI_FAULT_COOPERATIVE:
        SAY(out, "launched cooperatively or in clusters, where waiting for a slot could deadlock: "
                 "set `cooperative` or `cluster`  in the plan's options. If only an earlier launch "
                 "on the stream was cooperative, use wm_launch or raise the budget");
        break;
    case WMI_FAULT_NESTED:
        SAY(out, "WM_ENTER inside the scope of another: enter once, and pass the space on");
        break;
    case WMI_FAULT_NOT_READY:
        SAY(out, "array %u was taken outside WM_ENTER's scope, or before its wm_demand",
            fault->array);
        break;
    case WMI_FAULT_NO_SLOT:
        SAY(out, "the block has no slot: call WM_ENTER first and then, for a slot's number, "
                 "wm_demand, or set `slot_numbers` in the plan's options");
        break;
    case WMI_FAULT_NOT_LISTED_SHARED:
        SAY(out,
            "array %u was taken through wm_in_shared, but could spill: add WM_SHARED to its flags",
            fault->array);
        break;
    case WMI_FAULT_TAG:
        SAY(out, "array %u was taken as %.80s, but the plan lists %.80s", fault->array,
            type_of(fault->found).text, type_of(fault->wanted).text);
        break;
    case WMI_FAULT_INDEX:
        SAY(out, "overrun of array %u: index %s%s is not below %s (elements of %u B)", fault->array,
            (int64_t)fault->found < 0 ? "-" : "",
            (int64_t)fault->found < 0 ? wmi_count(-fault->found).text : found.text, wanted.text,
            fault->element_size);
        break;
    case WMI_FAULT_GUARD:
        SAY(out,
            "overrun of array %u: byte %s of its %s B was written through a pointer, as this "
            "thread found on leaving; index its view instead to learn the writer's line",
            fault->array, found.text, wanted.text);
        break;
    case WMI_FAULT_OPERATION:
        SAY(out, "reduction %u was opened for %s, but the plan lists %s", fault->array,
            operation_of(fault->found), operation_of(fault->wanted));
        break;
    case WMI_FAULT_TOO_FEW_VALUES:
        SAY(out, "reduction %u has %s elements, but was given an array of %s", fault->array,
            wanted.text, found.text);
        break;
    case WMI_FAULT_NO_BLOCK_TOTALS:
        SAY(out, "reduction %u needs WM_BLOCK_TOTALS for a NULL result, or for a block's own",
            fault->array);
        break;
    case WMI_FAULT_NOT_STREAMED:
        SAY(out, "reduction %u needs WM_STREAMED for wm_reduce_stream", fault->array);
        break;
    case WMI_FAULT_FINISHED:
        SAY(out, "reduction %u was used after its wm_reduce_finish", fault->array);
        break;
    case WMI_FAULT_OPENED_TWICE:
        SAY(out, "reduction %u was opened twice with a result: open it once, outside the loop",
            fault->array);
        break;
    case WMI_FAULT_RESULTS_DIFFER:
        SAY(out,
            "blocks gave reduction %u different results to fill: give the grid's, and pass a "
            "block's own to wm_reduce_finish",
            fault->array);
        break;
    case WMI_FAULT_MIXED_REDUCTIONS:
        SAY(out,
            "threads of one block gave reduction %u and another to one wm_reduction or "
            "wm_reduce_finish: make that call for each in turn",
            fault->array);
        break;
    case WMI_FAULT_UNFINISHED:
        SAY(out,
            "an earlier launch left reduction %u unfinished: every block must open it, so move "
            "wm_reduction above any return that a whole block can take",
            fault->array);
        break;
    case WMI_FAULT_OVERLAP:
        SAY(out,
            "more than %s launch(es) of reduction %u ran at once from one capture or handle, and "
            "its memory has room for no more: capture the graph once for each executable, or order "
            "their launches",
            wanted.text, fault->array);
        break;
    case WMI_FAULT_SAME_RESULT:
        SAY(out,
            "two launches of reduction %u ran at once with the same result, as executables of one "
            "graph do: give each its own result, or order them (or a block of the first "
            "never opened it)",
            fault->array);
        break;
    default:
        SAY(out, "a fault of unknown kind %u: the kernel may have overwritten the pool's metadata",
            fault->kind);
    }
    return out;
}

typedef struct record_search {
    const char *call;
    cudaStream_t stream;
    wmi_space_fault *fault;
} record_search;

static wm_status search_records(const char *zeroed, size_t bytes, void *argument) {
    const record_search *search = argument;
    wmi_grid_record records[WMI_MOST_RECORDS];
    for (size_t at = 0; at < bytes; at += sizeof records) {
        const size_t part = wmi_least(bytes - at, sizeof records);
        WMI_TRY(wmi_cuda(
            search->call, "copying the reductions' records",
            cudaMemcpyAsync(records, zeroed + at, part, cudaMemcpyDeviceToHost, search->stream)));
        WMI_TRY(
            wmi_cuda(search->call, "waiting for the copy", cudaStreamSynchronize(search->stream)));
        for (size_t i = 0; i < part / sizeof *records; i++)
            if (records[i].state >> 32)
                *search->fault =
                    (wmi_space_fault){.kind = WMI_FAULT_UNFINISHED, .array = records[i].array};
    }
    return WM_OK;
}

/* A block that never opens a reduction runs none of our code, so only the grid's record shows it.
 * To a later kernel that record looks like an overlapping launch's. */
static wm_status find_unfinished(const char *call, wm_pool *pool, cudaStream_t stream,
                                 wmi_space_fault *fault) {
    if (fault->kind && fault->kind != WMI_FAULT_OVERLAP && fault->kind != WMI_FAULT_SAME_RESULT)
        return WM_OK;
    unsigned long long id;
    WMI_TRY(wmi_cuda(call, "identifying the stream", cudaStreamGetId(stream, &id)));
    return wmi_area_visit_stream(&pool->memory, id, search_records,
                                 &(record_search){call, stream, fault});
}

static wm_status take_fault(const char *call, wm_pool *pool, cudaStream_t stream,
                            wmi_space_fault *fault) {
    if (!pool->metadata)
        return WM_OK;
    wmi_space_fault *record = &pool->metadata->fault;
    WMI_TRY(
        wmi_cuda(call, "copying the record of faults",
                 cudaMemcpyAsync(fault, record, sizeof *fault, cudaMemcpyDeviceToHost, stream)));
    WMI_TRY(wmi_cuda(call, "waiting for the copy", cudaStreamSynchronize(stream)));
    WMI_TRY(find_unfinished(call, pool, stream, fault));
    if (!fault->kind)
        return WM_OK;
    wmi_area_mark_all_dirty(&pool->memory);
    return wmi_clear_now(call, record, sizeof *record);
}

static wm_status fetch_fault(const char *call, wm_pool *pool, cudaStream_t stream,
                             wmi_space_fault *fault) {
    WMI_TRY(wmi_refuse_capture(call, stream));
    WMI_TRY(wmi_cuda(call, "waiting for the stream", cudaStreamSynchronize(stream)));
    pthread_mutex_lock(&pool->checking);
    const wm_status status = take_fault(call, pool, stream, fault);
    pthread_mutex_unlock(&pool->checking);
    return status;
}

wm_status wm_plan_check(wm_plan *plan, cudaStream_t stream) {
    if (!plan)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the plan is NULL", __func__);
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(__func__, &plan->pool->context, &scope));
    wmi_space_fault fault = {0};
    const wm_status status = fetch_fault(__func__, plan->pool, stream, &fault);
    wmi_context_leave(&scope);
    if (status != WM_OK || !fault.kind)
        return status;
    if (fault.kind == WMI_FAULT_UNFINISHED || fault.kind == WMI_FAULT_OVERLAP ||
        fault.kind == WMI_FAULT_SAME_RESULT) /* Whoever found it did not cause it. */
        return wmi_fail(WM_ERROR_MISUSE, "%s: %s", __func__, cause_of(&fault).text);
    const bool version =
        fault.kind == WMI_FAULT_SIGNATURE && (fault.found ^ fault.wanted) >= WMI_SIGNATURE_CHECKED;
    return wmi_fail(version ? WM_ERROR_VERSION : WM_ERROR_MISUSE,
                    "%s: %.*s%s%u, block (%u, %u, %u), thread (%u, %u, %u): %s", __func__,
                    (int)sizeof fault.file, fault.file, fault.file[0] ? ":" : "line ", fault.line,
                    fault.block[0], fault.block[1], fault.block[2], fault.thread[0],
                    fault.thread[1], fault.thread[2], cause_of(&fault).text);
}
