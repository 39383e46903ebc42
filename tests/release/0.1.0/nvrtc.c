/* A kernel that NVRTC compiles from the installed headers, planned and launched from C.
 * Usage: nvrtc INCLUDE_FOLDER. With no GPU it compiles the kernel, and skips the rest. */
#include <workmem/workmem.h>

#include "expect.h"

#include <cudaTypedefs.h>
#include <nvrtc.h>

static const char source[] =
    "#include <workmem/workmem.cuh>\n"
    "extern \"C\" __global__ void count(wm_space space, wm_heap_ref heap, int *total) {\n"
    "    WM_ENTER(space);\n"
    "    auto sum = wm_reduction<int>(space, 0, wm_sum(), total);\n"
    "    void *memory = wm_malloc(heap, WM_SPACE_BYTES + WM_VERSION_MINOR);\n"
    "    wm_reduce_scatter(sum, 0, memory != nullptr);\n"
    "    wm_free(heap, memory);\n"
    "}\n"
    "__global__ void append(wm_arena_ref arena, const __grid_constant__ wm_args<int> args) {\n"
    "    wm_arena_alloc(arena, wm_args_array<0>(args)[0]);\n"
    "}\n";

static char *compile(const char *folder) {
    const char *const options[] = {"-I", folder, "-std=c++17", "-arch=compute_75"};
    nvrtcProgram program;
    EXPECT(nvrtcCreateProgram(&program, source, "count.cu", 0, NULL, NULL) == NVRTC_SUCCESS);
    const int compiled = nvrtcCompileProgram(program, 4, options) == NVRTC_SUCCESS;
    size_t bytes = 0;
    EXPECT((compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &bytes) == NVRTC_SUCCESS);
    char *text = malloc(bytes);
    EXPECT((compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text) == NVRTC_SUCCESS);
    expect(compiled, text, __FILE__, __LINE__);
    nvrtcDestroyProgram(&program);
    return text;
}

static void find_driver_call(const char *name, void *place) {
    CUDA(cudaGetDriverEntryPointByVersion(name, place, 12000, cudaEnableDefault, NULL));
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    char *ptx = compile(argv[1]);
    skip_without_gpu();
    int *total = managed_zeros(sizeof *total);

    PFN_cuModuleLoadData_v2000 load;
    PFN_cuModuleGetFunction_v2000 find;
    find_driver_call("cuModuleLoadData", &load);
    find_driver_call("cuModuleGetFunction", &find);
    CUmodule module;
    CUfunction function;
    EXPECT(load(&module, ptx) == CUDA_SUCCESS && find(&function, module, "count") == CUDA_SUCCESS);
    free(ptx);

    wm_heap *heap;
    wm_plan *plan;
    const wm_kernel kernel = {.general = function, .is_function = 1};
    const wm_array sum = WM_REDUCTION(int, WM_SUM, 1);
    OK(wm_heap_create(&heap, 32 * MiB, NULL));
    OK(wm_plan_create(&plan, kernel, (dim3){64, 1, 1}, &sum, 1, NULL));
    wm_heap_ref ref = wm_heap_get_ref(heap);
    OK(wm_plan_launch(plan, (dim3){3, 1, 1}, 0, (void *[]){&ref, &total}, 2));
    OK(wm_plan_check(plan, 0));
    EXPECT(*total == 3 * 64);
    OK(wm_plan_destroy(plan));
    OK(wm_heap_destroy(heap));
    return 0;
}
