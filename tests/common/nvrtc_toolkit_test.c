/* Every part's device side compiles under NVRTC, which has no host headers. It needs no GPU. */
#include "../support/compile.h"

#include <workmem/workmem.h>

/* What examples/distinct.py tells ctypes, checked here because it runs only with a GPU. */
_Static_assert(sizeof(wm_heap_ref) <= 256 && sizeof(wm_arena_ref) <= 256, "a handle's room");
_Static_assert(sizeof(wm_space) == 640 && sizeof(wm_kernel) == 40, "structs passed by value");
_Static_assert(offsetof(wm_kernel, is_function) == 16 && offsetof(wm_array, flags) == 60 &&
                   offsetof(wm_heap_options, memory) == 8 &&
                   offsetof(wm_pool_options, memory) == 8 && offsetof(wm_plan_options, pool) == 8,
               "the members that it sets");

static const char heap_and_arena[] =
    "#include <workmem/workmem.cuh>\n"
    "__global__ void use(wm_heap_ref heap, wm_arena_ref arena, void **out, size_t n) {\n"
    "    out[0] = wm_realloc(heap, wm_calloc(heap, n, 4), wm_usable_size(heap, out[1]));\n"
    "    wm_free(heap, wm_aligned_alloc(heap, 64, n));\n"
    "    wm_block_free(heap, wm_block_malloc(heap, n));\n"
    "    out[wm_arena_offset(arena, wm_arena_alloc(arena, n))] = wm_malloc(heap, n);\n"
    "}\n";

static const char lists[] =
    "#include <workmem/workmem.cuh>\n"
    "__global__ void use(wm_lists_ref lists, int i) {\n"
    "    __shared__ int staging[64];\n"
    "    wm_lists_writer<int> mine(lists, i);\n"
    "    for (int j : wm_lists_view<const int>(lists, i + 1)) mine.push(j);\n"
    "    wm_lists_warp_writer<int>(lists, 0, staging).push_if(i > 0, i);\n"
    "    wm_lists_push(lists, i + 2, (int)wm_lists_size(lists, i + 1));\n"
    "    wm_lists_clear(lists, i + 1);\n"
    "}\n";

static const char objects[] = "#include <workmem/workmem.hpp>\n"
                              "struct node { int *seen; __device__ ~node() { ++*seen; } };\n"
                              "__global__ void use(wm_heap_ref heap, int *seen, int n) {\n"
                              "    wm_vector<node *> stack(heap);\n"
                              "    while (n--) stack.push_back(wm_new<node>(heap, seen));\n"
                              "    for (node *each : stack) wm_delete(heap, each);\n"
                              "    wm_delete_array(heap, wm_new_array<node>(heap, 0));\n"
                              "}\n";

static const char args[] =
    "#include <workmem/workmem.cuh>\n"
    "__device__ float at(wm_arg_view<float> taps, unsigned i) { return taps[i]; }\n"
    "__global__ void use(const __grid_constant__ wm_args<char, float> args, float *out) {\n"
    "    const wm_arg_view<float> taps = wm_args_array<1>(args);\n"
    "    for (unsigned k = 0; k < taps.size(); k++) *out += taps[k] * at(taps, threadIdx.x);\n"
    "}\n";

static const char reductions[] =
    "#include <workmem/workmem.cuh>\n"
    "__global__ void use(wm_space space, float *out) {\n"
    "    WM_ENTER(space);\n"
    "    auto total = wm_reduction<float>(space, 0, wm_sum(), out);\n"
    "    wm_reduce_array(total, wm_thread_array<float>(space, 1));\n"
    "    wm_reduce_stream(total, 0, wm_block_reduce(wm_max(), (float)threadIdx.x));\n"
    "    wm_reduce_scatter(total, threadIdx.x, 1);\n"
    "    wm_reduce_finish(total);\n"
    "}\n";

/* With the macros by which PyTorch turns the half's conversions and operators off. */
static const char other_elements[] =
    "#define __CUDA_NO_HALF_CONVERSIONS__\n"
    "#define __CUDA_NO_HALF_OPERATORS__\n"
    "#include <workmem/workmem.cuh>\n"
    "#include <cuda_fp16.h>\n"
    "template <class T, class Op> __device__ void use(wm_space &space, Op op, void *out) {\n"
    "    auto total = wm_reduction<T>(space, 0, op, (T *)out);\n"
    "    wm_reduce_scatter(total, threadIdx.x, wm_warp_reduce(op, *(T *)out));\n"
    "}\n"
    "__global__ void use_all(wm_space space, void *out) {\n"
    "    WM_ENTER(space);\n"
    "    use<__half>(space, wm_sum(), out);\n"
    "    use<float2>(space, wm_sum(), out);\n"
    "    use<wm_indexed<__half>>(space, wm_argmax(), out);\n"
    "}\n";

static const char beside_a_spill[] =
    "#include <workmem/workmem.cuh>\n"
    "__global__ void use(wm_space space, double *out) {\n"
    "    WM_ENTER(space);\n"
    "    *out = wm_block_array<double>(wm_in_shared(space), 0)[threadIdx.x] +\n"
    "           wm_thread_array<double>(wm_in_shared(space), 1)[blockIdx.x];\n"
    "}\n";

static void wm_in_shared_gives_shared_memory_instructions(void) {
    char *ptx = compile_to_ptx(beside_a_spill, "-arch=compute_90", "-UWM_CHECKED");
    assert_contains(ptx, "ld.shared.f64");
    assert_null(strstr(ptx, "ld.f64"));
    free(ptx);
}

static void compiles_checked_and_not(const char *source, const char *instruction) {
    char *plain = compile_to_ptx(source, "-arch=compute_90", "-UWM_CHECKED");
    char *checked = compile_to_ptx(source, "-arch=compute_75", "-DWM_CHECKED");
    assert_contains(plain, instruction);
    assert_contains(checked, instruction);
    free(plain);
    free(checked);
}

static void the_heap_and_the_arena_compile(void) {
    compiles_checked_and_not(heap_and_arena, "atom.global.add.u64");
}

static void lists_compile(void) {
    compiles_checked_and_not(lists, "ld.acquire.gpu.global.u64");
}

static void vectors_new_and_delete_compile(void) {
    compiles_checked_and_not(objects, "atom.");
}

static void workspaces_and_reductions_compile(void) {
    compiles_checked_and_not(reductions, "atom.shared.add.f32");
    char *ptx = compile_to_ptx(other_elements, "-arch=compute_75", "-I" TOOLKIT_HEADERS);
    assert_contains(ptx, "cvt.rn.f16.f32");
    free(ptx);
}

static void args_are_read_from_the_constant_bank_with_no_copy(void) {
    char *ptx = compile_to_ptx(args, "-arch=compute_75", "-UWM_CHECKED");
    assert_contains(ptx, "ld.param.f32");
    assert_null(strstr(ptx, ".local"));
    free(ptx);
}

HOST_TEST_MAIN(TEST(the_heap_and_the_arena_compile), TEST(lists_compile),
               TEST(vectors_new_and_delete_compile), TEST(workspaces_and_reductions_compile),
               TEST(wm_in_shared_gives_shared_memory_instructions),
               TEST(args_are_read_from_the_constant_bank_with_no_copy))
