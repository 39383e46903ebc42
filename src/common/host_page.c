#define _DEFAULT_SOURCE /* for MAP_ANONYMOUS */
#include "host_page.h"

#include "error.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

wm_status wmi_host_page_open(const char *call, wmi_host_page *page) {
    /* Shared, since after a fork a private page would be copied away from under the device. */
    void *memory =
        mmap(NULL, page_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return wmi_host_is_full(call);
    const cudaError_t error = cudaHostRegister(memory, page_bytes(), cudaHostRegisterMapped);
    if (error != cudaSuccess) {
        munmap(memory, page_bytes());
        return wmi_cuda(call, "pinning a page of host memory", error);
    }
    page->words = memory;
    return wmi_cuda(call, "mapping a page of host memory",
                    cudaHostGetDevicePointer((void **)&page->on_device, memory, 0));
}

void wmi_host_page_close(wmi_host_page *page, const wmi_context *context) {
    void *memory = (void *)page->words;
    *page = (wmi_host_page){0};
    /* A faulted context keeps the address registered, and so it must not be used again. */
    if (memory && (wmi_context_is_destroyed(context) || wmi_succeeds(cudaHostUnregister(memory))))
        munmap(memory, page_bytes());
}
