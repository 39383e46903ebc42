/* The life of the thread that maps memory for running kernels. An arena stands for any client. */
#include "../support/driver.h"
#include "../support/growth.h"
#include "../support/space.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

struct text {
    char bytes[4096];
};

/* Empty if the file has gone. */
static text contents(const char *path) {
    text all = {};
    if (FILE *file = fopen(path, "r")) {
        all.bytes[fread(all.bytes, 1, sizeof all.bytes - 1, file)] = '\0';
        fclose(file);
    }
    return all;
}

/* Its id, or 0. There is never more than one. */
static pid_t service_thread(void) {
    glob_t tasks;
    pid_t found = 0;
    assert_int_equal(glob("/proc/self/task/*/comm", 0, nullptr, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        if (strcmp(contents(tasks.gl_pathv[i]).bytes, "workmem\n") == 0) {
            assert_int_equal(found, 0);
            found = atoi(tasks.gl_pathv[i] + strlen("/proc/self/task/"));
        }
    }
    globfree(&tasks);
    return found;
}

/* A thread names itself some time after it starts, and leaves /proc some time after it ends. */
static bool comes_to_be(bool running) {
    for (int turn = 0; turn < 10000 && (service_thread() != 0) != running; turn++)
        usleep(1000);
    return (service_thread() != 0) == running;
}

static __global__ void take(wm_arena_ref arena, size_t bytes) {
    if (char *memory = (char *)wm_arena_alloc(arena, bytes))
        memory[bytes - 1] = 1;
}

static wm_arena *new_arena(void) {
    wm_arena *arena;
    assert_ok(wm_arena_create_auto(&arena, nullptr));
    return arena;
}

static void assert_grows(wm_arena *arena, cudaStream_t stream = 0) {
    LAUNCH_ON(take, 1, 1, 0, stream, wm_arena_get_ref(arena), 100 * MiB);
    assert_ok(wm_arena_check(arena, stream));
}

static void one_thread_lives_while_it_has_clients(void) {
    wm_arena *fixed;
    wm_heap *growable;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 8 * MiB;
    assert_ok(wm_arena_create(&fixed, MiB, nullptr));
    assert_ok(wm_heap_create(&growable, 2 * MiB, &options));
    for (int life = 0; life < 2; life++) {
        assert_true(comes_to_be(false));
        wm_arena *first = new_arena(), *second = new_arena();
        assert_true(comes_to_be(true));
        assert_ok(wm_arena_destroy(first));
        assert_grows(second);
        assert_ok(wm_arena_destroy(second));
    }
    assert_true(comes_to_be(false));
    assert_ok(wm_arena_destroy(fixed));
    assert_ok(wm_heap_destroy(growable));
}

static void clients_come_and_go_in_many_threads(void) {
    pthread_t threads[4];
    const auto churn = [](void *unused) {
        for (int i = 0; i < 10; i++) {
            wm_arena *arena = new_arena();
            assert_grows(arena, cudaStreamPerThread);
            assert_ok(wm_arena_destroy(arena));
        }
        return unused;
    };
    for (pthread_t &thread : threads)
        assert_int_equal(pthread_create(&thread, nullptr, churn, nullptr), 0);
    for (const pthread_t thread : threads)
        pthread_join(thread, nullptr);
    assert_true(comes_to_be(false));
}

static long times_it_has_slept(void) {
    static const char label[] = "\nvoluntary_ctxt_switches:";
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/status", service_thread());
    const text status = contents(path);
    const char *line = strstr(status.bytes, label);
    return line ? atol(line + strlen(label)) : 0;
}

/* wm-bench gives the cost of that. Taking handles, as launches do, must not keep it awake. */
static void an_idle_thread_wakes_a_hundred_times_a_second(void) {
    wm_arena *arena = new_arena();
    assert_grows(arena);
    wm_arena_get_ref(arena);
    usleep(300000);
    timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    const long before = times_it_has_slept();
    for (int i = 0; i < 100; i++, usleep(5000))
        wm_arena_get_ref(arena);
    const long sleeps = times_it_has_slept() - before;
    clock_gettime(CLOCK_MONOTONIC, &end);
    assert_ok(wm_arena_destroy(arena));
    if (before == 0)
        test_skip("this system does not count a thread's sleeps");
    const long hundredths =
        (end.tv_sec - start.tv_sec) * 100 + (end.tv_nsec - start.tv_nsec) / 10000000;
    assert_in_range(sleeps, 1, hundredths + 30);
}

static void it_takes_no_signal(void) {
    static volatile sig_atomic_t taken;
    wm_arena *arena = new_arena();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    assert_false(sigismember(&blocked, SIGINT)); /* Its creator's mask is as it was. */
    assert_true(comes_to_be(true));
    for (const int number : {SIGINT, SIGUSR1, SIGALRM, SIGRTMIN}) {
        const auto before = signal(number, [](int) { taken = 1; });
        assert_int_equal(syscall(SYS_tgkill, getpid(), service_thread(), number), 0);
        assert_grows(arena);
        signal(number, before);
    }
    assert_false(taken);
    assert_ok(wm_arena_destroy(arena));
}

static void it_invalidates_no_capture(void) {
    cudaStream_t capturing = new_stream(), other = new_stream();
    char *byte = DEVICE_ARRAY(char, 1);
    assert_cuda(cudaGraphExecDestroy(captured(capturing, [&] {
        assert_cuda(cudaMemsetAsync(byte, 0, 1, capturing));
        wm_arena *arena = new_arena();
        assert_grows(arena, other);
        assert_ok(wm_arena_destroy(arena));
    })));
    assert_cuda(cudaStreamDestroy(capturing));
    assert_cuda(cudaStreamDestroy(other));
}

static void it_ends_at_exit(void) {
    if (!in_own_process(__func__, true))
        return;
    atexit([] { /* runs after the library's handler */
                if (!comes_to_be(false))
                    _exit(1);
    });
    static wm_arena *const arena = new_arena();
    assert_grows(arena);
    LAUNCH(take, 1, 32, wm_arena_get_ref(arena), 10 * MiB);
    exit(0);
}

static void a_forked_child_does_not_wait_for_it(void) {
    wm_arena *arena = new_arena();
    assert_true(comes_to_be(true));
    const pid_t child = fork();
    if (child == 0)
        exit(0);
    assert_int_equal(waitpid(child, nullptr, 0), child);
    assert_grows(arena);
    assert_ok(wm_arena_destroy(arena));
}

static void it_ends_at_dlclose(void) {
    char program[PATH_MAX], path[2 * PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", program));
    snprintf(path, sizeof path, "%s/../%s", dirname(program), SHARED_LIBRARY);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    assert_non_null(library);
    const auto create = (decltype(&wm_arena_create_auto))dlsym(library, "wm_arena_create_auto");
    static wm_arena *abandoned;
    assert_ok(create(&abandoned, nullptr));
    assert_true(comes_to_be(true));
    assert_int_equal(dlclose(library), 0);
    assert_true(comes_to_be(false));
}

/* Each kernel leaves a request outstanding, so the thread may be mapping during the reset. */
static void it_ends_with_its_context(void) {
    if (!in_own_process(__func__))
        return;
    for (int life = 0; life < 3; life++) {
#ifdef WM_SIMULATOR
        CUcontext own;
        DRIVER(CtxCreate, 3020, &own, 0, 0);
#endif
        wm_arena *arena = new_arena();
        LAUNCH(take, 1, 1, wm_arena_get_ref(arena), 16);
        LAUNCH(take, 1, 1, wm_arena_get_ref(arena), 4 * MiB - 16);
        assert_true(comes_to_be(true));
        assert_cuda(cudaDeviceSynchronize());
#ifdef WM_SIMULATOR
        DRIVER(CtxDestroy, 4000, own);
#else
        assert_cuda(cudaDeviceReset());
#endif
        assert_true(comes_to_be(false));
        wm_arena *next = new_arena();
        assert_grows(next);
        assert_fails(wm_arena_destroy(arena), WM_ERROR_CUDA, "context has been destroyed");
        assert_ok(wm_arena_destroy(next));
    }
}

TEST_MAIN(TEST_ONCE(one_thread_lives_while_it_has_clients),
          TEST_ONCE(clients_come_and_go_in_many_threads),
          TEST_ONCE(an_idle_thread_wakes_a_hundred_times_a_second), TEST_ONCE(it_takes_no_signal),
          TEST_ONCE(it_invalidates_no_capture), TEST_ONCE(it_ends_at_exit),
          TEST_ONCE(a_forked_child_does_not_wait_for_it), TEST_ONCE(it_ends_at_dlclose),
          TEST_ONCE(it_ends_with_its_context))
