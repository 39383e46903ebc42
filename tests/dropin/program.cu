/* The drop-in on a GPU. Every test begins with no heap. */
#include "../support/driver.h"
#include "forms.h"

#include <workmem/detail/dropin/host_link.h>
#include <workmem/workmem.cuh>

#include <pthread.h>

extern "C" cudaError_t set_limit_from_c(size_t bytes);

static const size_t MiB = 1 << 20;

/* A new context is slow under a sanitizer, so at small sizes most tests only end the heap. */
static void start_afresh(bool new_context = SIZED(true, false)) {
    unsetenv("WORKMEM_HEAP_SIZE");
    if (new_context)
        assert_cuda(cudaDeviceReset());
    else
        assert_ok(wmi_dropin_before_reset());
}

static wm_heap *the_heap(void) {
    wm_heap *heap;
    assert_ok(wm_dropin_get_heap(&heap));
    return heap;
}

static wm_heap_stats valid_stats(void) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_cuda(cudaDeviceSynchronize());
    assert_ok(wm_heap_validate(the_heap(), 0));
    assert_ok(wm_heap_get_stats(the_heap(), &stats, 0));
    return stats;
}

static bool inside(const wm_heap_stats &stats, const void *pointer) {
    return (size_t)pointer - (size_t)stats.base < stats.capacity_bytes;
}

static void every_form_uses_one_heap_across_files(void) {
    enum { THREADS = 200 };
    start_afresh();
    forms *all = DEVICE_ARRAY(forms, THREADS);
    allocate_every_form(all, THREADS);
    const forms *made = HOST_COPY(forms, all, THREADS);
    const wm_heap_stats stats = valid_stats();
    assert_int_equal(stats.allocations, THREADS * (FORMS + 1)); /* the circle has an array */
    for (int thread = 0; thread < THREADS; thread++)
        for (const void *pointer : made[thread].made)
            assert_true(inside(stats, pointer));
    for (const form aligned : {ALIGNED_MALLOC, NEW_ALIGNED, NEW_ALIGNED_ARRAY, CALLED_ALIGNED,
                               CALLED_SIZED_ALIGNED_ARRAY, LIBCUDACXX_ALIGNED_ALLOC})
        for (int thread = 0; thread < THREADS; thread++)
            assert_int_equal((size_t)made[thread].made[aligned] % WIDE, 0);
    assert_int_equal(*HOST_COPY(int, made->made[NEW], 1), 7);

    free_every_form(all, THREADS);
    assert_int_equal(HOST_COPY(forms, all, 1)->destroyed, COUNTED_PER_THREAD);
    assert_int_equal(valid_stats().allocations, 0);
    assert_ok(wm_heap_check(the_heap(), 0));
    assert_true(host_allocation_works());
}

/* ---- Each way to launch, as a program's first ---- */

static __global__ void take(size_t bytes, void **taken) {
    *taken = malloc(bytes);
}

static __global__ void take_in_a_workspace(wm_space space, size_t bytes, void **taken) {
    WM_ENTER(space);
    *taken = malloc(bytes);
}

template <class Launch>
static void launch_first(Launch launch, bool new_context = SIZED(true, false)) {
    size_t bytes = 100;
    void **taken;
    start_afresh(new_context);
    assert_cuda(cudaMallocManaged(&taken, sizeof *taken));
    *taken = nullptr;
    void *arguments[] = {&bytes, &taken};
    launch(arguments, taken);
    assert_cuda(cudaDeviceSynchronize());
    assert_true(inside(valid_stats(), *taken));
}

static void run_and_destroy(cudaGraph_t graph) {
    cudaGraphExec_t runnable;
    assert_cuda(cudaGraphInstantiate(&runnable, graph, 0));
    assert_cuda(cudaGraphLaunch(runnable, 0));
    assert_cuda(cudaGraphExecDestroy(runnable));
    assert_cuda(cudaGraphDestroy(graph));
}

static void the_runtimes_launch_calls(void) {
    launch_first([](void **arguments, void **) {
        cudaLaunchKernel((const void *)take, 1, 1, arguments, 0, 0);
    });
    launch_first([](void **, void **taken) { LAUNCH(take, 1, 1, 100, taken); });
    launch_first([](void **arguments, void **) {
        cudaLaunchCooperativeKernel((const void *)take, 1, 1, arguments, 0, 0);
    });
}

static void a_launch_under_capture(void) {
    launch_first([](void **, void **taken) {
        cudaStream_t stream;
        cudaGraph_t graph;
        size_t nodes;
        assert_cuda(cudaStreamCreate(&stream));
        assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        take<<<1, 1, 0, stream>>>(100, taken);
        assert_cuda(cudaStreamEndCapture(stream, &graph));
        assert_cuda(cudaGraphGetNodes(graph, nullptr, &nodes));
        assert_int_equal(nodes, 1);
        run_and_destroy(graph);
    });
}

static void a_graph_built_by_hand(void) {
    launch_first([](void **arguments, void **) {
        const cudaKernelNodeParams kernel = {(void *)take, 1, 1, 0, arguments, nullptr};
        cudaGraph_t graph;
        cudaGraphNode_t node;
        assert_cuda(cudaGraphCreate(&graph, 0));
        assert_cuda(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &kernel));
        run_and_destroy(graph);
    });
}

static void a_plans_launch(void) {
    launch_first([](void **, void **taken) {
        const wm_array array = WM_PER_BLOCK(int, 1);
        wm_plan *plan;
        assert_ok(wm_plan_create(&plan, take_in_a_workspace, 1, &array, 1, nullptr));
        assert_ok(wm_launch(plan, take_in_a_workspace, 1, 0, 100, taken));
        assert_ok(wm_plan_destroy(plan));
    });
}

static void the_driver_needs_the_explicit_call(void) {
    const auto launch_twice = [](void **arguments, void **taken) {
        const auto launch = (PFN_cuLaunchKernel_v4000)driver_call("cuLaunchKernel", 4000);
        cudaFunction_t kernel;
        assert_cuda(cudaGetFuncBySymbol(&kernel, (void *)take));
        *taken = taken;
        assert_int_equal(launch(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr), 0);
        assert_cuda(cudaDeviceSynchronize());
        assert_null(*taken);
        the_heap();
        assert_int_equal(launch(kernel, 1, 1, 1, 1, 1, 1, 0, 0, arguments, nullptr), 0);
    };
    launch_first(launch_twice, true);
}

static void *launch_one(void *taken) {
    take<<<1, 1>>>(100, (void **)taken);
    return nullptr;
}

static void threads_race_for_the_first_launch(void) {
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    start_afresh();
    void **taken = DEVICE_ARRAY(void *, THREADS);
    assert_cuda(cudaDeviceSynchronize());
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], nullptr, launch_one, taken + i), 0);
    for (const pthread_t thread : threads)
        pthread_join(thread, nullptr);
    assert_int_equal(valid_stats().allocations, THREADS);
}

/* ---- The size ---- */

static bool can_take(size_t bytes) {
    void **taken;
    assert_cuda(cudaMallocManaged(&taken, sizeof *taken));
    take<<<1, 1>>>(bytes, taken);
    assert_cuda(cudaGetLastError());
    assert_cuda(cudaDeviceSynchronize());
    return *taken;
}

static size_t limit(void) {
    size_t bytes;
    assert_cuda(cudaDeviceGetLimit(&bytes, cudaLimitMallocHeapSize));
    return bytes;
}

/* At small sizes, a sanitizer and other programs may be taking memory too. */
static const bool MEASURES_THE_CARD = SIZED(true, false);

static size_t free_memory(void) {
    size_t free_bytes, total;
    assert_cuda(cudaMemGetInfo(&free_bytes, &total));
    return free_bytes;
}

static void the_limit_sizes_our_heap_and_no_other(void) {
    start_afresh();
    const size_t before = free_memory(), bytes = SIZED(before / 4 / MiB, 64) * MiB;
    assert_int_equal(cudaDeviceSetLimit(cudaLimitMallocHeapSize, MiB * MiB),
                     cudaErrorMemoryAllocation);
    assert_int_equal(cudaGetLastError(), cudaErrorMemoryAllocation);
    assert_cuda(set_limit_from_c(bytes));
    assert_int_equal(limit(), bytes);
    assert_true(can_take(bytes / 10 * 9));
    assert_false(can_take(bytes / 5));
    if (MEASURES_THE_CARD)
        assert_in_range(before - free_memory(), bytes, bytes + bytes / 4);

    assert_fails(wm_heap_check(the_heap(), 0), WM_ERROR_NO_MEMORY, "1 request");
    assert_ok(wm_heap_grow(the_heap(), 2 * bytes, 0));
    assert_true(can_take(bytes / 5));

    size_t stack;
    assert_cuda(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
    assert_cuda(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    assert_int_equal(stack, 2048);
}

static void a_limit_may_follow_a_launch(void) {
    start_afresh();
    assert_false(can_take(SIZE_MAX));
    assert_in_range(limit(), 64 * MiB, 1024 * MiB);
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 40 * MiB));
    assert_false(can_take(48 * MiB));
    assert_true(can_take(8 * MiB));
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 * MiB));
    assert_true(can_take(64 * MiB));
    assert_int_equal(valid_stats().allocations, 2);
}

static void the_environment_sizes_it_or_stops_the_launch(void) {
    start_afresh();
    void **taken = DEVICE_ARRAY(void *, 1);
    setenv("WORKMEM_HEAP_SIZE", "plenty", 1);
    take<<<1, 1>>>(1, taken);
    assert_int_equal(cudaGetLastError(), cudaErrorInvalidValue);
    assert_contains(wm_last_error(), "WORKMEM_HEAP_SIZE is \"plenty\"");
    setenv("WORKMEM_HEAP_SIZE", "1T", 1);
    take<<<1, 1>>>(1, taken);
    assert_int_equal(cudaGetLastError(), cudaErrorMemoryAllocation);

    setenv("WORKMEM_HEAP_SIZE", "64M", 1);
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 8 * MiB));
    assert_false(can_take(80 * MiB));
    assert_true(can_take(48 * MiB));
}

static void a_reset_gives_the_memory_back(void) {
    if (!MEASURES_THE_CARD)
        return test_skip("it needs the card to itself");
    start_afresh();
    const size_t before = free_memory();
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, before / 4));
    assert_true(can_take(before / 5));
    start_afresh();
    assert_true(free_memory() > before - before / 50);
}

static __global__ void crash(int *nowhere) {
    *nowhere = 1;
}

/* It is last, as the process cannot use CUDA again. */
static void a_crash_is_reported_as_one(void) {
    if (!SIZED(true, false))
        return test_skip("a sanitizer would report the crash");
    start_afresh();
    crash<<<1, 1>>>(nullptr);
    assert_int_equal(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    wm_heap *const heap = the_heap();
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_CUDA, "illegal memory access");
    (void)wmi_dropin_before_reset();
}

#ifdef __CUDACC_RDC__
static __global__ void take_from_the_device_runtime(size_t bytes, void **taken) {
    if (cudaMalloc(taken, bytes) != cudaSuccess)
        *taken = nullptr;
}
#endif

static void the_device_runtimes_malloc_gets_the_limit_too(void) {
#ifdef __CUDACC_RDC__
    start_afresh(true);
    assert_cuda(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 256 * MiB));
    void **taken = DEVICE_ARRAY(void *, 1);
    take_from_the_device_runtime<<<1, 1>>>(64 * MiB, taken);
    assert_non_null(*HOST_COPY(void *, taken, 1));
#else
    test_skip("the device runtime needs -rdc");
#endif
}

TEST_MAIN(TEST(every_form_uses_one_heap_across_files), TEST(the_runtimes_launch_calls),
          TEST(a_launch_under_capture), TEST(a_graph_built_by_hand), TEST(a_plans_launch),
          TEST(the_driver_needs_the_explicit_call), TEST(threads_race_for_the_first_launch),
          TEST(the_limit_sizes_our_heap_and_no_other), TEST(a_limit_may_follow_a_launch),
          TEST(the_environment_sizes_it_or_stops_the_launch), TEST(a_reset_gives_the_memory_back),
          TEST(the_device_runtimes_malloc_gets_the_limit_too), TEST(a_crash_is_reported_as_one))
