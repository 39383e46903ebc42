/* What docs/api.md says of each host call under graph capture, in CUDA's strictest mode. */
#include "../support/streams.h"

#include <workmem/workmem.cuh>

static __global__ void mark(wm_space space, int *marks) {
    WM_ENTER(space);
    int *scratch = wm_block_array<int>(space, 0);
    scratch[threadIdx.x] = 1;
    marks[threadIdx.x] += scratch[threadIdx.x];
}

static cudaStream_t begin_capture(void) {
    const cudaStream_t stream = new_stream();
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    return stream;
}

/* Fails if a call has invalidated the capture. */
static void launch_twice(cudaStream_t stream) {
    const cudaGraphExec_t graph = end_capture(stream);
    assert_cuda(cudaGraphLaunch(graph, stream));
    assert_cuda(cudaGraphLaunch(graph, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
}

#define assert_refused(call) assert_fails(call, WM_ERROR_UNSUPPORTED, "being captured")

static void heap_calls(void) {
    const cudaStream_t stream = begin_capture();
    wm_heap *heap;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    options.max_bytes = 8 << 20;
    assert_ok(wm_heap_create(&heap, 2 << 20, &options));
    assert_ok(wm_heap_get_failures(heap, &failures));
#ifdef WM_CHECKED
    assert_fails(wm_heap_reset(heap, stream), WM_ERROR_UNSUPPORTED, "checked heap that can grow");
#else
    assert_ok(wm_heap_reset(heap, stream));
#endif
    assert_refused(wm_heap_check(heap, stream));
    assert_refused(wm_heap_grow(heap, 4 << 20, stream));
    assert_refused(wm_heap_trim(heap, stream));
    assert_refused(wm_heap_get_stats(heap, &stats, stream));
    assert_refused(wm_heap_validate(heap, stream));
    assert_refused(wm_heap_check_leaks(heap, stream));
    assert_refused(wm_heap_dump(heap, "/dev/null", stream));
    launch_twice(stream);
    assert_ok(wm_heap_destroy(heap));
}

static void arena_calls(void) {
    const cudaStream_t stream = begin_capture();
    wm_arena *arena, *brief;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    assert_ok(wm_arena_create(&brief, 1024, NULL));
    assert_ok(wm_arena_destroy(brief));
    assert_ok(wm_arena_create(&arena, 1024, NULL));
    assert_ok(wm_arena_reset(arena, stream));
    assert_refused(wm_arena_check(arena, stream));
    assert_refused(wm_arena_get_stats(arena, &stats, stream));
    launch_twice(stream);
    assert_ok(wm_arena_destroy(arena));
}

static void args_calls(void) {
    const cudaStream_t stream = begin_capture();
    wm_staging *staging, *brief;
    wm_sized_args<16, int> args;
    const int values[100] = {};
    assert_ok(wm_staging_create(&brief, 1024));
    assert_ok(wm_staging_destroy(brief));
    assert_ok(wm_staging_create(&staging, 1024));
    assert_ok(wm_args_pack(&args, staging, stream, {values, 100}));
    assert_ok(wm_args_release(&args, staging));
    launch_twice(stream);
    assert_ok(wm_staging_destroy(staging));
}

static void workspace_calls(void) {
    int *marks = DEVICE_ARRAY(int, 32);
    const cudaStream_t stream = begin_capture();
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    wm_array array = WM_PER_BLOCK(int, 32);
    array.flags = WM_GLOBAL;
    wm_plan *plan, *brief;
    wm_space space;
    size_t shared_bytes;
    assert_ok(wm_plan_create(&brief, mark, 32, &array, 1, NULL));
    assert_ok(wm_plan_get_space(brief, 1, stream, &space, &shared_bytes));
    assert_ok(wm_plan_destroy(brief)); /* and its pool, which has memory by now */

    wm_plan_info info = WM_PLAN_INFO_INIT;
    wm_placement placement = WM_PLACEMENT_INIT;
    assert_ok(wm_pool_create(&options.pool, 0, NULL));
    assert_ok(wm_plan_create(&plan, mark, 32, &array, 1, &options));
    assert_ok(wm_pool_destroy(options.pool));
    assert_ok(wm_plan_get_info(plan, 1, &info));
    assert_ok(wm_plan_get_placement(plan, 0, &placement));
    assert_ok(wm_launch(plan, mark, 1, stream, marks));
    assert_refused(wm_plan_check(plan, stream));
    launch_twice(stream);
    assert_int_equal(HOST_COPY(int, marks, 32)[31], 2);
    assert_ok(wm_plan_destroy(plan));
}

TEST_MAIN(TEST_ONCE(heap_calls), TEST_ONCE(arena_calls), TEST_ONCE(args_calls),
          TEST_ONCE(workspace_calls))
