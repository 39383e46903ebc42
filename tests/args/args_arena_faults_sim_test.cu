/* Each CUDA call that staging and the arena make fails in turn. */
#include "../support/each_fault.h"

#include <workmem/workmem.cuh>

static __global__ void sum(const __grid_constant__ wm_sized_args<16, int> args, int *total) {
    const wm_arg_view<int> values = wm_args_array<0>(args);
    for (unsigned i = 0; i < values.size(); i++)
        *total += values[i];
}

/* The staging holds one pack, so a segment that a failure kept would stop the next. */
static void use_staging(void) {
    const int values[] = {1, 2, 3, 4, 5, 6};
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    int *total;
    assert_cuda(cudaMallocManaged(&total, sizeof *total));
    assert_cuda(cudaStreamCreate(&stream));
    *total = 0;

    wm_staging *staging;
    assert_survives(wm_staging_create(&staging, sizeof values), "wm_staging_create");
    for (int round = 0; round < 3; round++) {
        if (round == 2)
            assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        wm_sized_args<16, int> args;
        assert_survives(wm_args_pack(&args, staging, stream, {values, 6}), "wm_args_pack");
        LAUNCH_ON(sum, 1, 1, 0, stream, args, total);
        assert_survives(wm_args_release(&args, staging), "wm_args_release");
    }
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&runnable, graph, 0));
    assert_cuda(cudaGraphLaunch(runnable, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_int_equal(*total, 3 * 21);
    assert_ends(wm_staging_destroy(staging), "wm_staging_destroy");

    assert_cuda(cudaGraphExecDestroy(runnable));
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaFree(total));
}

static __global__ void append(wm_arena_ref arena) {
    wm_arena_alloc(arena, 16);
}

static void use_arena(void) {
    wm_arena *arena;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    assert_survives(wm_arena_create(&arena, 64, NULL), "wm_arena_create");
    LAUNCH(append, 1, 4, wm_arena_get_ref(arena));
    assert_survives(wm_arena_reset(arena, 0), "wm_arena_reset");
    LAUNCH(append, 1, 3, wm_arena_get_ref(arena));
    assert_cuda(cudaSetDevice(1));
    assert_survives(wm_arena_check(arena, 0), "wm_arena_check");
    assert_survives(wm_arena_get_stats(arena, &stats, 0), "wm_arena_get_stats");
    assert_int_equal(stats.used_bytes, 48);
    assert_ends(wm_arena_destroy(arena), "wm_arena_destroy");
    assert_cuda(cudaSetDevice(0));
}

static void staging_survives_each_failure(void) {
    assert_true(with_each_fault(use_staging) >= 15);
}

static void the_arena_survives_each_failure(void) {
    assert_true(with_each_fault(use_arena) >= 15);
}

static void inline_args_make_no_cuda_call(void) {
    const int values[] = {1, 2, 3, 4};
    wm_staging *staging;
    wm_sized_args<16, int> args;
    assert_ok(wm_staging_create(&staging, 64));
    sim_fail_call(1);
    assert_ok(wm_args_pack(&args, staging, 0, {values, 4}));
    assert_ok(wm_args_release(&args, staging));
    assert_null(sim_failed_call());
    sim_fail_call(0);
    assert_ok(wm_staging_destroy(staging));
}

TEST_MAIN(TEST(staging_survives_each_failure), TEST(the_arena_survives_each_failure),
          TEST_ONCE(inline_args_make_no_cuda_call))
