/* Trouble for a heap or an arena that grows while kernels run. */
#ifndef WORKMEM_SUPPORT_GROWTH_H
#define WORKMEM_SUPPORT_GROWTH_H

#include "streams.h"

#include <workmem/detail/common/growth.cuh>

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* `if (!in_own_process(__func__)) return;` runs the test again in a new process, and goes on only
 * there. The simulator has no need of that unless `always`. */
static inline bool in_own_process(const char *test, bool always = false) {
#ifdef WM_SIMULATOR
    if (!always)
        return true;
#endif
    (void)always;
    if (getenv("WM_OWN_PROCESS"))
        return true;
    setenv("WM_OWN_PROCESS", "1", 1);
    const pid_t child = fork();
    if (child == 0)
        _exit(execl("/proc/self/exe", "own process", test, (char *)nullptr));
    unsetenv("WM_OWN_PROCESS");
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return false;
}

template <wmi_u32 ticks>
__global__ void delay() {
    for (const wmi_u32 start = wmi_ticks(); wmi_ticks() - start < ticks;)
        __nanosleep(1000);
}

/* Runs the kernels that `launch` puts on stream 0 while the host cannot answer. A GPU's host is
 * stopped for 3 s, so call it in_own_process, with kernels that have been loaded. */
template <class Launch>
static void while_the_host_is_silent(Launch launch) {
#ifdef WM_SIMULATOR
    sim_stall_driver(true);
    launch();
    assert_cuda(cudaDeviceSynchronize());
    sim_stall_driver(false);
#else
    LAUNCH(delay<300>, 1, 1);
    launch();
    const pid_t self = getpid(), child = fork();
    if (child == 0) {
        kill(self, SIGSTOP);
        sleep(3);
        _exit(kill(self, SIGCONT));
    }
    assert_int_equal(waitpid(child, nullptr, 0), child);
    assert_cuda(cudaStreamQuery(0)); /* They ended without it. */
#endif
}

/* Leaves about `bytes` of the card free. Release with cudaFree. */
static inline void *fill_the_card_but(size_t bytes) {
    size_t available, total;
    void *ballast;
    assert_cuda(cudaMemGetInfo(&available, &total));
    assert_cuda(cudaMalloc(&ballast, available - bytes));
    return ballast;
}

static inline size_t free_on_the_card(void) {
    size_t available, total;
    assert_cuda(cudaMemGetInfo(&available, &total));
    return available;
}

#endif
