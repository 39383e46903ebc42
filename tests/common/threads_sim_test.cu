/* Any host thread may use any object. Under ThreadSanitizer, this shows that their host state is
 * locked. */
#include "../support/test.h"

#include <workmem/detail/dropin/host_link.h>
#include <workmem/workmem.cuh>

#include <pthread.h>

enum { HOST_THREADS = 4, ROUNDS = 10, LANES = 32 };

struct worker {
    bool (*round)(cudaStream_t);
    pthread_barrier_t *start;
    cudaStream_t stream;
    pthread_t thread;
    int good_rounds; /* cmocka cannot fail on another thread */
};

static void *work(void *own) {
    worker *self = (worker *)own;
    pthread_barrier_wait(self->start);
    for (int i = 0; i < ROUNDS; i++)
        self->good_rounds += self->round(self->stream);
    return NULL;
}

static void repeat_on_threads(bool (*round)(cudaStream_t)) {
    pthread_barrier_t start;
    assert_int_equal(pthread_barrier_init(&start, NULL, HOST_THREADS), 0);
    worker workers[HOST_THREADS];
    for (worker &each : workers) {
        each = {round, &start, {}, {}, 0};
        assert_cuda(cudaStreamCreate(&each.stream));
        assert_int_equal(pthread_create(&each.thread, NULL, work, &each), 0);
    }
    for (worker &each : workers)
        assert_int_equal(pthread_join(each.thread, NULL), 0);
    for (worker &each : workers) {
        assert_int_equal(each.good_rounds, ROUNDS);
        assert_cuda(cudaStreamDestroy(each.stream));
    }
    pthread_barrier_destroy(&start);
}

static wm_heap *heap;
static wm_arena *arena;

static __global__ void allocate(wm_heap_ref heap, wm_arena_ref arena) {
    wm_free(heap, wm_malloc(heap, 100));
    wm_arena_alloc(arena, 16);
}

static bool use_heap_and_arena(cudaStream_t stream) {
    wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    return launch_kernel(allocate, 1, LANES, 0, stream, wm_heap_get_ref(heap),
                         wm_arena_get_ref(arena)) == cudaSuccess &&
           wm_heap_check(heap, stream) == WM_OK && wm_heap_get_failures(heap, &failures) == WM_OK &&
           wm_arena_check(arena, stream) == WM_OK &&
           wm_arena_get_stats(arena, &stats, stream) == WM_OK && failures.requests == 0;
}

static void threads_share_a_heap_and_an_arena(void) {
    assert_ok(wm_heap_create(&heap, 8 << 20, NULL));
    assert_ok(wm_arena_create(&arena, 1 << 20, NULL));
    repeat_on_threads(use_heap_and_arena);
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    assert_ok(wm_arena_get_stats(arena, &stats, 0));
    assert_int_equal(stats.used_bytes, HOST_THREADS * ROUNDS * LANES * 16);
    assert_ok(wm_heap_check_leaks(heap, 0));
    assert_ok(wm_arena_destroy(arena));
    assert_ok(wm_heap_destroy(heap));
}

static wm_plan_options on_the_pool = WM_PLAN_OPTIONS_INIT;

static __global__ void fill(wm_space space) {
    WM_ENTER(space);
    wm_block_array<int>(space, 0)[threadIdx.x] = 1;
}

static bool use_pool(cudaStream_t stream) {
    const wm_array row = WM_PER_BLOCK(int, 1 << 18);
    wm_plan *plan;
    wm_plan_info info = WM_PLAN_INFO_INIT;
    return wm_plan_create(&plan, fill, LANES, &row, 1, &on_the_pool) == WM_OK &&
           wm_plan_get_info(plan, 2, &info) == WM_OK && wm_plan_check(plan, stream) == WM_OK &&
           wm_launch(plan, fill, 2, stream) == WM_OK && wm_plan_check(plan, stream) == WM_OK &&
           wm_plan_destroy(plan) == WM_OK;
}

static void threads_share_a_pool(void) {
    assert_ok(wm_pool_create(&on_the_pool.pool, 64 << 20, NULL));
    repeat_on_threads(use_pool);
    assert_ok(wm_pool_destroy(on_the_pool.pool));
}

static bool use_drop_in(cudaStream_t) {
    size_t limit = 0;
    wm_heap *found;
    return wmi_dropin_set_limit(32 << 20) == WM_OK && wm_dropin_get_heap(&found) == WM_OK &&
           wmi_dropin_get_limit(&limit) == WM_OK && limit == 32 << 20;
}

static void threads_share_the_drop_in(void) {
    repeat_on_threads(use_drop_in);
    assert_ok(wmi_dropin_before_reset());
}

TEST_MAIN(TEST(threads_share_a_heap_and_an_arena), TEST(threads_share_a_pool),
          TEST(threads_share_the_drop_in))
