#include "driver.h"

#include "error.h"

enum { OLDEST_CUDA = 12050 };

wm_status wmi_find_driver_calls(const char *call, const wmi_driver_call *wanted, size_t count) {
    for (size_t i = 0; i < count; i++) {
        enum cudaDriverEntryPointQueryResult found;
        WMI_TRY(wmi_cuda(call, "finding the driver's calls",
                         cudaGetDriverEntryPointByVersion(wanted[i].name, wanted[i].place,
                                                          OLDEST_CUDA, cudaEnableDefault, &found)));
        if (found != cudaDriverEntryPointSuccess)
            return wmi_fail(WM_ERROR_UNSUPPORTED, "%s: the driver has no %s", call, wanted[i].name);
    }
    return WM_OK;
}

wm_status wmi_driver(const char *call, const char *doing, PFN_cuGetErrorString_v6000 explain,
                     CUresult result) {
    if (result == CUDA_SUCCESS)
        return WM_OK;
    const char *text = NULL;
    explain(result, &text);
    return wmi_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? WM_ERROR_NO_MEMORY : WM_ERROR_CUDA,
                    "%s: %s: %s", call, doing, text ? text : "unknown error");
}
