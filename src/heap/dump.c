/* The dump that `workmem map` draws. Its format is in docs/map.md, and is kept for good. */
#include "common/error.h"
#include "snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void write_string(FILE *file, const char *text) {
    fputc('"', file);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        fprintf(file, *at < ' ' || *at > '~' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
    fputc('"', file);
}

static void write_extents(FILE *file, const wmi_snapshot *snapshot, wmi_extent_kind kind) {
    const char *separator = "";
    wmi_extent extent;
    for (wmi_u32 page = 0; page < snapshot->pages; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        if (extent.kind != kind || extent.in_use == 0)
            continue;
        fprintf(file, "%s\n  [%u, %u", separator, page, extent.pages);
        if (kind == WMI_SLAB)
            fprintf(file, ", %zu, %u, %u", extent.each_bytes, extent.slots, extent.in_use);
        fputc(']', file);
        separator = ",";
    }
}

static wm_status write_dump(wmi_heap_call call, const wmi_snapshot *snapshot, void *argument) {
    const char *path = *(const char **)argument;
    struct cudaDeviceProp device;
    WMI_TRY(wmi_cuda(call.name, "asking the device's name",
                     cudaGetDeviceProperties(&device, call.heap->context.device)));
    FILE *file = fopen(path, "w");
    if (file) {
        fputs("{\"format\": \"workmem-heap\", \"version\": 1,\n \"device\": ", file);
        write_string(file, device.name);
        fprintf(file, ",\n \"page_bytes\": %u, \"pages\": %u, \"max_pages\": %u,\n \"slabs\": [",
                1u << snapshot->metadata.page_shift,
                (wmi_u32)(wmi_heap_mapped_bytes(call.heap) >> snapshot->metadata.page_shift),
                snapshot->metadata.max_pages);
        write_extents(file, snapshot, WMI_SLAB);
        fputs("],\n \"runs\": [", file);
        write_extents(file, snapshot, WMI_RUN);
        fputs("]}\n", file);
        const bool written = !ferror(file);
        if (fclose(file) == 0 && written)
            return WM_OK;
    }
    return wmi_fail(WM_ERROR_ARGUMENT, "%s: cannot write %s: %s", call.name, path, strerror(errno));
}

static wm_status dump(wmi_heap_call call, void *path) {
    return wmi_with_snapshot(call, WMI_COUNTS_ONLY, write_dump, path);
}

wm_status wm_heap_dump(wm_heap *heap, const char *path, cudaStream_t stream) {
    if (!path)
        return wmi_fail(WM_ERROR_ARGUMENT, "wm_heap_dump: path is NULL");
    return wmi_heap_run((wmi_heap_call){"wm_heap_dump", heap, stream}, dump, &path);
}
