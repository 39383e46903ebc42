/* Workspaces from plain C, for kernels that NVRTC compiles and the driver API loads. */
#include "../support/compile.h"
#include "../support/driver.h"

#include <workmem/workmem.h>

static const char source[] =
    "#include <workmem/workmem.cuh>\n"
    "template <class Space> __device__ void reverse(Space &space, int *out) {\n"
    "    WM_ENTER(space);\n"
    "    auto row = wm_block_array<float>(space, 0);\n"
    "    const int n = row.size();\n"
    "    for (int i = threadIdx.x; i < n; i += blockDim.x) row[i] = i;\n"
    "    __syncthreads();\n"
    "    out[blockIdx.x * blockDim.x + threadIdx.x] = row[n - 1 - threadIdx.x];\n"
    "}\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "extern \"C\" __global__ __cluster_dims__(2) void paired(wm_space s, int *out) { reverse(s, "
    "out); }\n"
    "#endif\n"
    "#ifndef ON_CHIP_ONLY\n"
    "extern \"C\" __global__ void general(wm_space space, int *out) { reverse(space, out); }\n"
    "#endif\n"
    "extern \"C\" __global__ void on_chip(wm_shared_space space, int *out) { reverse(space, out); "
    "}\n";

enum { BLOCKS = 300, THREADS = 64 };

static char *compile(const char *option) {
    return compile_to_ptx(source, "-arch=compute_75", option);
}

static void what_fits_compiles_to_shared_memory_instructions(void) {
    char *ptx = compile("-DON_CHIP_ONLY");
    assert_contains(ptx, "st.shared.f32");
    assert_contains(ptx, "ld.shared.f32");
    assert_null(strstr(ptx, "ld.f32"));
    assert_null(strstr(ptx, ".local"));
    free(ptx);
}

#define DRIVER_CALL(name, version)                                                                 \
    const PFN_##name##_v##version name = (PFN_##name##_v##version)driver_call(#name, version)

/* The outcome of wm_plan_check. If that is WM_OK, the answer is right. */
static wm_status reverse(wm_kernel kernel, int n, bool fits) {
    const wm_array row = WM_PER_BLOCK(float, n);
    wm_plan *plan;
    wm_plan_info info = WM_PLAN_INFO_INIT;
    assert_ok(wm_plan_create(&plan, kernel, (dim3){THREADS, 1, 1}, &row, 1, NULL));
    assert_ok(wm_plan_get_info(plan, (dim3){BLOCKS, 1, 1}, &info));
    assert_int_equal(info.on_chip, fits);
    int *out = DEVICE_ARRAY(int, BLOCKS *THREADS);
    assert_ok(wm_plan_launch(plan, (dim3){BLOCKS, 1, 1}, 0, (void *[]){&out}, 1));
    const wm_status status = wm_plan_check(plan, 0);
    const int *result = HOST_COPY(int, out, BLOCKS *THREADS);
    for (int i = 0; i < BLOCKS * THREADS; i++)
        assert_int_equal(result[i], status == WM_OK ? n - 1 - i % THREADS : 0);
    assert_ok(wm_plan_destroy(plan));
    return status;
}

static void assert_reverses(wm_kernel kernel) {
    assert_ok(reverse(kernel, 100, true));
    assert_ok(reverse(kernel, 15000, true)); /* above 48 KiB */
    assert_ok(reverse(kernel, 100000, false));
}

static void plans_take_functions_of_a_module(void) {
    test_needs_gpu();
    DRIVER_CALL(cuModuleLoadData, 2000);
    DRIVER_CALL(cuModuleGetFunction, 2000);
    DRIVER_CALL(cuModuleUnload, 2000);
    for (int checked = 0; checked < 2; checked++) {
        char *ptx = compile(checked ? "-DWM_CHECKED" : "-UWM_CHECKED");
        CUmodule module;
        CUfunction general, on_chip;
        assert_int_equal(cuModuleLoadData(&module, ptx), 0);
        free(ptx);
        assert_int_equal(cuModuleGetFunction(&general, module, "general"), 0);
        assert_int_equal(cuModuleGetFunction(&on_chip, module, "on_chip"), 0);
        assert_reverses((wm_kernel){
            .general = general, .on_chip = on_chip, .is_function = 1, .checked = checked});
        assert_fails(reverse((wm_kernel){.general = general, .is_function = 1, .checked = !checked},
                             100, true),
                     WM_ERROR_VERSION, "-DWM_CHECKED");
        assert_int_equal(cuModuleUnload(module), 0);
    }
}

static void plans_take_kernels_of_a_library(void) {
    test_needs_gpu();
    DRIVER_CALL(cuLibraryLoadData, 12000);
    DRIVER_CALL(cuLibraryGetKernel, 12000);
    DRIVER_CALL(cuLibraryUnload, 12000);
    char *ptx = compile("-UWM_CHECKED");
    CUlibrary library;
    CUkernel general;
    assert_int_equal(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0), 0);
    assert_int_equal(cuLibraryGetKernel(&general, library, "general"), 0);
    assert_reverses((wm_kernel){.general = general});
    assert_int_equal(cuLibraryUnload(library), 0);
    free(ptx);
}

static void clusters_built_into_a_kernel_are_noticed(void) {
    test_needs_gpu();
    int major;
    assert_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (major < 9)
        skip();
    DRIVER_CALL(cuModuleLoadData, 2000);
    DRIVER_CALL(cuModuleGetFunction, 2000);
    DRIVER_CALL(cuModuleUnload, 2000);
    char *ptx = compile_to_ptx(source, "-arch=compute_90", "-DON_CHIP_ONLY");
    CUmodule module;
    CUfunction paired;
    assert_int_equal(cuModuleLoadData(&module, ptx), 0);
    free(ptx);
    assert_int_equal(cuModuleGetFunction(&paired, module, "paired"), 0);
    /* Had the plan leased its slots, the kernel would refuse to run. */
    assert_reverses((wm_kernel){.general = paired, .is_function = 1});
    assert_int_equal(cuModuleUnload(module), 0);
}

HOST_TEST_MAIN(TEST(clusters_built_into_a_kernel_are_noticed),
               TEST(what_fits_compiles_to_shared_memory_instructions),
               TEST(plans_take_functions_of_a_module), TEST(plans_take_kernels_of_a_library))
