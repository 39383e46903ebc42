/* Compiled as with --default-stream per-thread. The legacy stream cannot be used while this
 * thread's stream is being captured, so a call that took 0 for it would fail differently. */
#include "../support/objects.h"

static void stream_0_is_the_threads_own(void) {
    counters *seen = DEVICE_ARRAY(counters, 1);
    const objects all = create_objects();
    wm_status (*const by_address)(wm_heap *, cudaStream_t) = &wm_heap_reset;
    const cudaGraphExec_t graph = captured(cudaStreamPerThread, [&] {
        assert_ok(wm_heap_reset(all.heap, 0));
        assert_ok(by_address(all.heap, 0));
        assert_ok(wm_arena_reset(all.arena, 0));
        assert_ok(wm_launch(all.plan, WM_KERNEL(stamp), 2, 0, 0, seen));

        static const char bytes[8 * KiB] = {};
        const wm_arg array = {bytes, sizeof bytes, 1};
        wm_args<char> args;
        assert_ok(wm_args_pack_untyped(&args, sizeof args, all.staging, 0, &array, 1));
        assert_ok(wm_args_release(&args, all.staging));

        wm_heap_stats heap_stats = WM_HEAP_STATS_INIT;
        wm_arena_stats arena_stats = WM_ARENA_STATS_INIT;
        wm_heap_options options = WM_HEAP_OPTIONS_INIT;
        options.stream = 0;
        wm_heap *refused;
        for (wm_status waiting :
             {wm_heap_check(all.heap, 0), wm_heap_grow(all.heap, 4 * MiB, 0),
              wm_heap_trim(all.heap, 0), wm_heap_get_stats(all.heap, &heap_stats, 0),
              wm_heap_validate(all.heap, 0), wm_heap_check_leaks(all.heap, 0),
              wm_heap_dump(all.heap, "/dev/null", 0), wm_heap_create(&refused, MiB, &options),
              wm_arena_check(all.arena, 0), wm_arena_get_stats(all.arena, &arena_stats, 0)})
            assert_fails(waiting, WM_ERROR_UNSUPPORTED, "being captured");
    });
    assert_cuda(cudaGraphLaunch(graph, cudaStreamPerThread));
    assert_stamped(seen, 2);
    assert_cuda(cudaGraphExecDestroy(graph));
    destroy(all);
}

TEST_MAIN(TEST_ONCE(stream_0_is_the_threads_own))
