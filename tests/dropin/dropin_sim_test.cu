/* The drop-in's host side, with stand-ins for the files that nvcc would compile. */
#include "../support/driver.h"
#include "../support/each_fault.h"

#include <workmem/detail/dropin/host_link.h>
#include <workmem/workmem.cuh>

#include <pthread.h>

static const size_t MiB = 1 << 20;

static wm_heap *bound[2][2]; /* by file and device */
static cudaError_t answer[2];
static void (*while_binding)(void);

template <int File>
static cudaError_t bind(wm_heap *heap, cudaStream_t) {
    if (while_binding)
        while_binding();
    int device;
    const cudaError_t error = answer[File] ? answer[File] : cudaGetDevice(&device);
    if (error == cudaSuccess)
        bound[File][device] = heap;
    return error;
}

static wmi_dropin_file files[] = {{wm_heap_create, bind<0>, nullptr, {}},
                                  {wm_heap_create, bind<1>, nullptr, {}}};

static void unload(void) {
    for (int device = 1; device >= 0; device--) {
        assert_cuda(cudaSetDevice(device));
        assert_ok(wmi_dropin_before_reset());
    }
    for (wmi_dropin_file &file : files)
        wmi_dropin_remove_file(&file);
}

static void load(void) {
    unload(); /* what a failed test left */
    memset(bound, 0, sizeof bound);
    memset(answer, 0, sizeof answer);
    sim_device_shape()->memory_bytes = 256 * MiB;
    sim_device_shape()->virtual_memory = true;
    unsetenv("WORKMEM_HEAP_SIZE");
    for (wmi_dropin_file &file : files)
        wmi_dropin_add_file(&file);
}

static size_t capacity_of(wm_heap *heap) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_ok(wm_heap_get_stats(heap, &stats, 0));
    return stats.capacity_bytes;
}

static __global__ void take(wm_heap_ref heap) {
    wm_malloc(heap, 100);
}

static void each_device_gets_one_heap_for_all_files(void) {
    load();
    assert_ok(wmi_dropin_ready());
    assert_null(bound[0][1]);
    assert_cuda(cudaSetDevice(1));
    assert_ok(wmi_dropin_set_limit(40 * MiB));
    assert_ok(wmi_dropin_ready());
    for (int device = 0; device < 2; device++) {
        wm_heap *heap;
        assert_cuda(cudaSetDevice(device));
        assert_ok(wm_dropin_get_heap(&heap));
        assert_true(bound[0][device] == heap && bound[1][device] == heap);
        assert_int_equal(capacity_of(heap), device ? 40 * MiB : 64 * MiB);
    }
    assert_fails(wm_dropin_get_heap(NULL), WM_ERROR_ARGUMENT, "NULL");
    unload();
}

static void each_context_of_a_device_gets_its_own_heap(void) {
    wm_heap *first, *second;
    CUcontext context;
    load();
    assert_ok(wm_dropin_get_heap(&first));
    DRIVER(CtxCreate, 3020, &context, 0, 0);
    assert_ok(wm_dropin_get_heap(&second));
    assert_true(second != first && bound[0][0] == second);
    assert_ok(wmi_dropin_before_reset());
    DRIVER(CtxDestroy, 4000, context);
    assert_ok(wm_dropin_get_heap(&second));
    assert_ptr_equal(second, first);
    unload();
}

static void the_built_in_heap_gets_the_limit_too(void) {
    size_t limit;
    load();
    assert_ok(wmi_dropin_set_limit(40 * MiB));
    assert_cuda(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    assert_int_equal(limit, 40 * MiB);
    assert_ok(wmi_dropin_set_limit(200 * MiB));
    assert_cuda(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    assert_in_range(limit, 20 * MiB, 28 * MiB); /* half of what is left */
    unload();
}

static void a_file_is_bound_once_cuda_knows_it(void) {
    load();
    answer[0] = cudaErrorNoKernelImageForDevice;
    answer[1] = cudaErrorInvalidSymbol;
    assert_ok(wmi_dropin_ready());
    answer[0] = answer[1] = cudaSuccess;
    assert_ok(wmi_dropin_ready());
    assert_null(bound[0][0]);
    assert_non_null(bound[1][0]);
    unload();
}

static void a_later_limit_replaces_only_a_heap_that_nothing_needs(void) {
    for (int can_grow = 0; can_grow < 2; can_grow++) {
        load();
        sim_device_shape()->virtual_memory = can_grow;
        assert_ok(wmi_dropin_ready());
        assert_ok(wmi_dropin_set_limit(40 * MiB));
        assert_in_range(capacity_of(bound[1][0]), 38 * MiB, 40 * MiB);
        assert_ok(wmi_dropin_set_limit(48 * MiB));
        wm_heap *const heap = bound[1][0];
        assert_in_range(capacity_of(heap), 46 * MiB, 48 * MiB);

        LAUNCH(take, 1, 1, wm_heap_get_ref(heap));
        assert_ok(wmi_dropin_set_limit(0));
        if (can_grow)
            assert_ok(wmi_dropin_set_limit(56 * MiB));
        else
            assert_fails(wmi_dropin_set_limit(56 * MiB), WM_ERROR_UNSUPPORTED,
                         "cudaDeviceSetLimit");
        size_t limit;
        assert_ok(wmi_dropin_get_limit(&limit));
        assert_int_equal(limit, can_grow ? 56 * MiB : 48 * MiB);
        assert_ptr_equal(bound[1][0], heap);
        unload();
    }
}

static void sizes_are_read_as_people_write_them(void) {
    static const struct {
        const char *text;
        size_t bytes;
    } sizes[] = {{"", 64 * MiB},        {"1", 32 * MiB},   {"62914560", 60 * MiB},
                 {"40960k", 40 * MiB},  {"50M", 50 * MiB}, {" 50 MiB\r\n", 50 * MiB},
                 {"1.5gb", 1536 * MiB}, {"1T", MiB * MiB}, {"41943040 B", 40 * MiB}};
    static const char *const nonsense[] = {"lots", "-5M", "0",   "5X",    "5 M B",
                                           "M",    "2T",  "nan", "5MiBs", "1,5G"};
    load();
    size_t bytes;
    for (const auto &size : sizes) {
        setenv("WORKMEM_HEAP_SIZE", size.text, 1);
        assert_ok(wmi_dropin_get_limit(&bytes));
        assert_int_equal(bytes, size.bytes);
    }
    for (const char *text : nonsense) {
        setenv("WORKMEM_HEAP_SIZE", text, 1);
        assert_fails(wmi_dropin_ready(), WM_ERROR_ARGUMENT, text);
    }
    setenv("WORKMEM_HEAP_SIZE", "1G", 1);
    assert_fails(wmi_dropin_ready(), WM_ERROR_NO_MEMORY, "1.0 GiB is wanted");
    setenv("WORKMEM_HEAP_SIZE", "44M", 1);
    assert_ok(wmi_dropin_set_limit(40 * MiB));
    assert_ok(wmi_dropin_get_limit(&bytes));
    assert_int_equal(bytes, 44 * MiB);
    unload();
}

/* About 5 MiB in all, which CUDA's own heap holds at its default size. */
static __global__ void take_each_size(wm_heap_ref heap) {
    for (size_t bytes = 16; bytes < 600000; bytes += bytes / 8)
        wm_malloc(heap, bytes);
}

static void the_smallest_heap_serves_many_sizes(void) {
    wm_heap *heap;
    load();
    assert_ok(wmi_dropin_set_limit(MiB));
    assert_ok(wm_dropin_get_heap(&heap));
    LAUNCH(take_each_size, 1, 1, wm_heap_get_ref(heap));
    assert_ok(wm_heap_check(heap, 0));
    unload();
}

static void files_get_a_fresh_handle_after_growth(void) {
    wm_heap *heap;
    load();
    assert_ok(wm_dropin_get_heap(&heap));
    bound[0][0] = NULL;
    assert_ok(wmi_dropin_ready());
    assert_null(bound[0][0]);
    assert_ok(wm_heap_grow(heap, 100 * MiB, 0));
    assert_ok(wmi_dropin_ready());
    assert_ptr_equal(bound[0][0], heap);
    unload();
}

static __global__ void take_100_mib(wm_heap_ref heap) {
    wm_free(heap, wm_malloc(heap, 100 * MiB));
}

static void only_a_heap_that_was_given_no_size_grows(void) {
    enum { NO_SIZE, BY_LIMIT, BY_VARIABLE, BY_LATER_LIMIT };
    for (int sized = NO_SIZE; sized <= BY_LATER_LIMIT; sized++) {
        wm_heap *heap;
        load();
        if (sized == BY_VARIABLE)
            setenv("WORKMEM_HEAP_SIZE", "64M", 1);
        if (sized == BY_LIMIT)
            assert_ok(wmi_dropin_set_limit(64 * MiB));
        assert_ok(wm_dropin_get_heap(&heap));
        if (sized == BY_LATER_LIMIT)
            assert_ok(wmi_dropin_set_limit(64 * MiB));
        assert_int_equal(capacity_of(heap), 64 * MiB);
        LAUNCH(take_100_mib, 1, 1, wm_heap_get_ref(heap));
        assert_fails(wm_heap_check(heap, 0), sized ? WM_ERROR_NO_MEMORY : WM_OK,
                     sized ? "try wm_heap_grow" : "");
        unload();
    }
}

static void the_statistics_tell_of_a_shortage_after_a_crash(void) {
    wm_heap *heap;
    load();
    assert_ok(wmi_dropin_set_limit(64 * MiB));
    assert_ok(wm_dropin_get_heap(&heap));
    LAUNCH(take_100_mib, 1, 3, wm_heap_get_ref(heap));
    assert_cuda(cudaDeviceSynchronize());
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    sim_fail_call(1);
    assert_fails(wm_heap_get_stats(heap, &stats, 0), WM_ERROR_CUDA,
                 "had run out of memory: at least 3 requests failed (300.0 MiB)");
    unload();
}

static void *ready_device_1(void *) {
    cudaSetDevice(1);
    wmi_dropin_ready();
    return NULL;
}

static void wait_for_a_launch_on_device_1(void) {
    pthread_t thread;
    while_binding = NULL;
    assert_int_equal(pthread_create(&thread, NULL, ready_device_1, NULL), 0);
    pthread_join(thread, NULL);
}

static void one_device_does_not_hold_up_another(void) {
    load();
    while_binding = wait_for_a_launch_on_device_1;
    assert_ok(wmi_dropin_ready());
    assert_true(bound[0][0] && bound[0][1] && bound[0][0] != bound[0][1]);
    unload();
}

static void start_by_a_launch(void) {
    wm_heap *heap;
    size_t limit;
    load();
    assert_survives(wmi_dropin_get_limit(&limit), "cudaDeviceGetLimit");
    assert_survives(wmi_dropin_ready(), "drop-in's heap");
    assert_survives(wmi_dropin_set_limit(32 * MiB), "cudaDeviceSetLimit");
    assert_survives(wmi_dropin_set_limit(40 * MiB), "cudaDeviceSetLimit");
    assert_survives(wm_dropin_get_heap(&heap), "wm_dropin_get_heap");
    assert_true(bound[0][0] == heap && bound[1][0] == heap);
    assert_int_equal(capacity_of(heap), 40 * MiB);
    assert_ends(wmi_dropin_before_reset(), "cudaDeviceReset");
    unload();
}

static void start_by_a_limit_with_no_growth(void) {
    load();
    sim_device_shape()->virtual_memory = false;
    assert_survives(wmi_dropin_set_limit(32 * MiB), "cudaDeviceSetLimit");
    assert_survives(wmi_dropin_set_limit(44 * MiB), "cudaDeviceSetLimit");
    assert_in_range(capacity_of(bound[0][0]), 40 * MiB, 44 * MiB);
    unload();
}

static void print_the_statistics(void) {
    load();
    assert_ok(wmi_dropin_ready());
    setenv("WORKMEM_STATS", "1", 1);
    assert_ends(wmi_dropin_before_reset(), "cudaDeviceReset");
    unsetenv("WORKMEM_STATS");
    unload();
}

static void it_survives_each_failure(void) {
    assert_true(with_each_fault(start_by_a_launch) >= 30);
    assert_true(with_each_fault(start_by_a_limit_with_no_growth) >= 30);
    assert_true(with_each_fault(print_the_statistics) >= 10);
}

TEST_MAIN(TEST_ONCE(each_device_gets_one_heap_for_all_files),
          TEST_ONCE(each_context_of_a_device_gets_its_own_heap),
          TEST_ONCE(the_built_in_heap_gets_the_limit_too),
          TEST_ONCE(a_file_is_bound_once_cuda_knows_it),
          TEST_ONCE(a_later_limit_replaces_only_a_heap_that_nothing_needs),
          TEST_ONCE(sizes_are_read_as_people_write_them),
          TEST_ONCE(the_smallest_heap_serves_many_sizes),
          TEST_ONCE(files_get_a_fresh_handle_after_growth),
          TEST_ONCE(only_a_heap_that_was_given_no_size_grows),
          TEST_ONCE(the_statistics_tell_of_a_shortage_after_a_crash),
          TEST_ONCE(one_device_does_not_hold_up_another), TEST_ONCE(it_survives_each_failure))
