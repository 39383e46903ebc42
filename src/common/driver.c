#include "driver.h"

#include "error.h"

#include <pthread.h>
#include <stdatomic.h>

enum { OLDEST_DRIVER = 12000 };

wmi_driver_calls wmi_cu;

/* The runtime of CUDA 12.4 cannot ask for a call by version, but the driver's own look-up can. */
static cudaError_t find_look_up(PFN_cuGetProcAddress_v12000 *look_up) {
#if CUDART_VERSION >= 12050
    return cudaGetDriverEntryPointByVersion("cuGetProcAddress", (void **)look_up, OLDEST_DRIVER,
                                            cudaEnableDefault, NULL);
#else
    return cudaGetDriverEntryPoint("cuGetProcAddress", (void **)look_up, cudaEnableDefault, NULL);
#endif
}

static wm_status load(const char *call) {
#define WANTED(name, version) {"cu" #name, version, (void **)&wmi_cu.name},
    static const struct {
        const char *name;
        int version;
        void **place;
    } wanted[] = {WMI_DRIVER_CALLS(WANTED)};
    PFN_cuGetProcAddress_v12000 look_up = NULL;
    WMI_TRY(wmi_cuda(call, "finding the driver", find_look_up(&look_up)));
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        if (!look_up || look_up(wanted[i].name, wanted[i].place, wanted[i].version,
                                CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) != CUDA_SUCCESS)
            *wanted[i].place = NULL;
        if (!*wanted[i].place && wanted[i].version <= OLDEST_DRIVER)
            return wmi_fail(WM_ERROR_UNSUPPORTED,
                            "%s: the driver has no %s: install one for CUDA 12.0 (R525) or later",
                            call, wanted[i].name);
    }
    return WM_OK;
}

wm_status wmi_load_driver(const char *call) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool loaded;
    if (loaded)
        return WM_OK;
    pthread_mutex_lock(&mutex);
    const wm_status status = loaded ? WM_OK : load(call);
    loaded = status == WM_OK;
    pthread_mutex_unlock(&mutex);
    return status;
}

wm_status wmi_driver(const char *call, const char *doing, CUresult result) {
    if (result == CUDA_SUCCESS)
        return WM_OK;
    const char *text = NULL;
    wmi_cu.GetErrorString(result, &text);
    return wmi_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? WM_ERROR_NO_MEMORY : WM_ERROR_CUDA,
                    "%s: %s: %s", call, doing, text ? text : "unknown error");
}
