/* That each call is caught, shown with no GPU: this file stands in for the library. */
#include "../support/test.h"

#include <workmem/detail/dropin/host_link.h>
#include <workmem/workmem.cuh>

static unsigned readied, resets;
static size_t limit;
static wmi_dropin_file *listed;

void wmi_dropin_add_file(wmi_dropin_file *file) {
    listed = file;
}

void wmi_dropin_remove_file(wmi_dropin_file *) {}

wm_status wmi_dropin_ready(void) {
    readied++;
    return WM_ERROR_NO_MEMORY;
}

wm_status wmi_dropin_set_limit(size_t bytes) {
    limit = bytes;
    return WM_OK;
}

wm_status wmi_dropin_get_limit(size_t *bytes) {
    *bytes = limit;
    return WM_OK;
}

wm_status wmi_dropin_before_reset(void) {
    resets++;
    return WM_OK;
}

static __global__ void nothing(wm_space) {}

#define assert_caught(call)                                                                        \
    do {                                                                                           \
        readied = 0;                                                                               \
        assert_int_not_equal(call, 0);                                                             \
        assert_int_equal(readied, 1);                                                              \
    } while (0)

static void every_launch_asks_for_the_heap_and_fails_without(void) {
    wm_space space = {};
    void *arguments[] = {&space};
    const cudaLaunchConfig_t config = {1, 1, 0, 0, nullptr, 0};
    assert_non_null(listed);
    assert_caught((nothing<<<1, 1>>>(space), cudaGetLastError()));
    assert_caught(cudaLaunchKernel((const void *)nothing, 1, 1, arguments, 0, 0));
    assert_caught(cudaLaunchKernelEx(&config, nothing, space));
    assert_caught(cudaLaunchCooperativeKernel((const void *)nothing, 1, 1, arguments, 0, 0));
    assert_caught(cudaGraphAddKernelNode(nullptr, nullptr, nullptr, 0, nullptr));
#if CUDART_VERSION >= 13000
    assert_caught(cudaGraphAddNode(nullptr, nullptr, nullptr, nullptr, 0, nullptr));
#endif
    wm_plan *plan;
    assert_caught(wm_plan_create(&plan, nothing, 1, nullptr, 0, nullptr));
    assert_null(plan);
}

static void the_heaps_limit_and_resets_come_to_us(void) {
    size_t value = 0;
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 12345));
    cudaDeviceSetLimit(cudaLimitStackSize, 2048);
    assert_cuda(cudaDeviceGetLimit(&value, cudaLimitMallocHeapSize));
    assert_int_equal(value, 12345);
    cudaDeviceReset();
    assert_int_equal(resets, 1);
}

static void host_allocation_is_untouched(void) {
    int *const volatile number = new int(7);
    void *const volatile bytes = malloc(10);
    assert_true(*number == 7 && bytes);
    delete number;
    free(bytes);
}

HOST_TEST_MAIN(TEST(every_launch_asks_for_the_heap_and_fails_without),
               TEST(the_heaps_limit_and_resets_come_to_us), TEST(host_allocation_is_untouched))
