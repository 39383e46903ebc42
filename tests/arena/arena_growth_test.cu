/* An arena with no size grows under its kernels, and its records stay a prefix when it cannot. */
#include "../support/growth.h"
#include "../support/space.h"
#ifdef WM_SIMULATOR
#include "../support/each_fault.h"
#endif

#include <algorithm>

enum { BLOCKS = SIZED(1024, 3), BLOCK = 100, TURNS = 2, REQUESTS = BLOCKS * BLOCK * TURNS };
enum { LARGEST = SIZED(4, 1400) * 1024 }; /* so that they ask for some 400 MiB */

struct record {
    size_t offset, bytes; /* 0 bytes if it was refused */
};

static __host__ __device__ size_t size_of(unsigned request) {
    return 16 * (1 + ((request + 1) * 0x9E3779B9u >> 8) % (LARGEST / 16));
}

static __global__ void append(wm_arena_ref arena, record *records) {
    for (unsigned turn = 0; turn < TURNS; turn++) {
        const unsigned request = (blockIdx.x * BLOCK + threadIdx.x) * TURNS + turn;
        char *memory = (char *)wm_arena_alloc(arena, size_of(request));
        records[request] = {};
        if (!memory)
            continue;
        memory[0] = memory[size_of(request) - 1] = 1;
        records[request] = {wm_arena_offset(arena, memory), size_of(request)};
    }
}

static size_t all_bytes(void) {
    size_t bytes = 0;
    for (unsigned request = 0; request < REQUESTS; request++)
        bytes += size_of(request);
    return bytes;
}

struct job {
    wm_arena *arena;
    record *records = DEVICE_ARRAY(record, 2 * REQUESTS);

    explicit job(size_t max_bytes = 0) {
        wm_arena_options options = WM_ARENA_OPTIONS_INIT;
        options.max_bytes = max_bytes;
        assert_ok(wm_arena_create_auto(&arena, &options));
        cudaFuncAttributes loaded;
        assert_cuda(cudaFuncGetAttributes(&loaded, append));
    }

    void launch(cudaStream_t stream = 0, int half = 0) const {
        LAUNCH_ON(append, BLOCKS, BLOCK, 0, stream, wm_arena_get_ref(arena),
                  records + half * REQUESTS);
    }

    /* Asserts that the records fill `used_bytes` exactly. */
    wm_arena_stats verified(int launches = 1) const {
        record *found = HOST_COPY(record, records, launches * REQUESTS);
        std::sort(found, found + launches * REQUESTS,
                  [](record a, record b) { return a.offset < b.offset; });
        size_t end = 0;
        for (int i = 0; i < launches * REQUESTS; i++) {
            assert_true(found[i].bytes == 0 || found[i].offset == end);
            end += found[i].bytes;
        }
        wm_arena_stats stats = WM_ARENA_STATS_INIT;
        assert_ok(wm_arena_get_stats(arena, &stats, 0));
        assert_int_equal(stats.used_bytes, end);
        assert_int_equal(stats.needed_bytes, launches * all_bytes());
        assert_true(end <= stats.capacity_bytes);
        return stats;
    }

    void works_after_a_reset() const {
        assert_ok(wm_arena_reset(arena, 0));
        launch();
        assert_ok(wm_arena_check(arena, 0));
        assert_int_equal(verified().used_bytes, all_bytes());
    }
};

static void output_of_unknown_size_takes_one_pass(void) {
    const job one;
    one.works_after_a_reset();
    assert_in_range(one.verified().capacity_bytes, all_bytes(), all_bytes() * 8 / 7 + 48 * MiB);
    assert_ok(wm_arena_destroy(one.arena));
}

static void two_arenas_grow_under_two_streams(void) {
    const job both[2];
    const cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int i = 0; i < 4; i++)
        both[i / 2].launch(streams[i % 2], i % 2);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(both[i].verified(2).used_bytes, 2 * all_bytes());
        assert_ok(wm_arena_destroy(both[i].arena));
        assert_cuda(cudaStreamDestroy(streams[i]));
    }
}

static void a_graph_that_was_captured_small_grows_it(void) {
    const job one;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph = captured(stream, [&] {
        assert_ok(wm_arena_reset(one.arena, stream));
        one.launch(stream);
    });
    for (int replay = 0; replay < 2; replay++) {
        assert_cuda(cudaGraphLaunch(graph, stream));
        assert_int_equal(one.verified().used_bytes, all_bytes());
    }
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_ok(wm_arena_destroy(one.arena));
}

static void it_stops_at_max_bytes(void) {
    for (const size_t cap : {100 * MiB + 48, 5 * MiB / 2}) {
        const job one(cap);
        one.launch();
        assert_fails(wm_arena_check(one.arena, 0), WM_ERROR_NO_MEMORY, "options.max_bytes");
        assert_in_range(one.verified().used_bytes, cap - LARGEST, cap);
        assert_ok(wm_arena_destroy(one.arena));
    }
}

static void it_takes_all_of_a_card_that_runs_out(void) {
    const job one;
    void *ballast = fill_the_card_but(100 * MiB);
    one.launch();
    assert_fails(wm_arena_check(one.arena, 0), WM_ERROR_NO_MEMORY, "the device is out of memory");
    assert_true(free_on_the_card() < 8 * MiB);
    assert_cuda(cudaFree(ballast));
    one.launch(0, 1); /* There is room now, but a success would leave a gap. */
    assert_in_range(one.verified(2).used_bytes, 90 * MiB, 106 * MiB);
    one.works_after_a_reset();
    assert_ok(wm_arena_destroy(one.arena));
}

static void a_silent_host_ends_in_null(void) {
    if (!in_own_process(__func__))
        return;
    const job one;
    while_the_host_is_silent([&] {
        one.launch();
        assert_ok(wm_arena_reset(one.arena, 0));
        one.launch(); /* It has no time to wait as well. */
    });
    assert_fails(wm_arena_check(one.arena, 0), WM_ERROR_NO_MEMORY, "the host did not answer");
    assert_true(one.verified().used_bytes <= 4 * MiB);
    one.works_after_a_reset();
    assert_ok(wm_arena_destroy(one.arena));
}

static void destroy_waits_for_a_kernel_that_is_growing_it(void) {
    const job one;
    one.launch();
    assert_ok(wm_arena_destroy(one.arena));
    const record *found = HOST_COPY(record, one.records, REQUESTS);
    assert_true(std::all_of(found, found + REQUESTS, [](record each) { return each.bytes > 0; }));
}

static void the_environment_can_set_the_first_size(void) {
    wm_arena *arena;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    setenv("WORKMEM_INITIAL_SIZE", "lots", 1);
    assert_fails(wm_arena_create_auto(&arena, nullptr), WM_ERROR_ARGUMENT,
                 "WORKMEM_INITIAL_SIZE is \"lots\"");
    setenv("WORKMEM_INITIAL_SIZE", "64M", 1);
    assert_ok(wm_arena_create_auto(&arena, nullptr));
    unsetenv("WORKMEM_INITIAL_SIZE");
    assert_ok(wm_arena_get_stats(arena, &stats, 0));
    assert_int_equal(stats.capacity_bytes, 64 * MiB);
    assert_ok(wm_arena_destroy(arena));
}

static void options_of_the_other_kind_are_refused(void) {
    wm_arena *arena;
    wm_arena_options options = WM_ARENA_OPTIONS_INIT;
    options.max_bytes = MiB;
    assert_fails(wm_arena_create(&arena, KiB, &options), WM_ERROR_ARGUMENT, "wm_arena_create_auto");
    options.memory = DEVICE_ARRAY(char, MiB);
    assert_fails(wm_arena_create_auto(&arena, &options), WM_ERROR_ARGUMENT, "cannot grow");
    assert_null(arena);
}

static void driver_faults_are_named_and_leak_nothing(void) {
#ifdef WM_SIMULATOR
    const unsigned faults = with_each_fault([] {
        wm_arena *arena;
        assert_survives(wm_arena_create_auto(&arena, nullptr), "wm_arena_create_auto");
        assert_ends(wm_arena_destroy(arena), "wm_arena_destroy");
    });
    assert_true(faults >= 10);
    wm_arena *arena;
    const job one;
    sim_device_shape()->virtual_memory = false;
    assert_fails(wm_arena_create_auto(&arena, nullptr), WM_ERROR_UNSUPPORTED, "with a size");
    one.launch();
    assert_fails(wm_arena_check(one.arena, 0), WM_ERROR_NO_MEMORY, "the driver refused");
    assert_ok(wm_arena_destroy(one.arena));
#else
    test_skip("only the simulator's driver can be made to fail");
#endif
}

TEST_MAIN(TEST_SEEDS(output_of_unknown_size_takes_one_pass, 20),
          TEST_SEEDS(two_arenas_grow_under_two_streams, 5),
          TEST(a_graph_that_was_captured_small_grows_it), TEST_SEEDS(it_stops_at_max_bytes, 5),
          TEST_SEEDS(it_takes_all_of_a_card_that_runs_out, 5), TEST(a_silent_host_ends_in_null),
          TEST(destroy_waits_for_a_kernel_that_is_growing_it),
          TEST_ONCE(the_environment_can_set_the_first_size),
          TEST_ONCE(options_of_the_other_kind_are_refused),
          TEST_ONCE(driver_faults_are_named_and_leak_nothing))
