/* The OS thread that all kernels run on, so that a __shared__ variable keeps one address whichever
 * host thread drives them. It runs only while a host thread holds the lock and waits for it. */
#include "threads.h"
#include "tsan.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

/* Seconds of CPU time without one step that count as a hang. */
enum { WATCHDOG_SECONDS = 30 };

static sem_t go, stopped;
static uint64_t steps_wanted;
static pthread_t device_thread;
static bool started;

static void *serve(void *unused) {
    static char signal_stack[64 << 10]; /* so that a stack overflow can be reported */
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    SIM_TSAN(IgnoreWritesBegin);
    SIM_TSAN(IgnoreSyncBegin);
    for (;;) /* for as long as the process lives */
        if (sem_wait(&go) == 0) {
            sim_schedule(steps_wanted);
            sem_post(&stopped);
        }
    return unused;
}

static void forget_in_child(void) {
    started = false;
}

static void start(void) {
    sem_init(&go, 0, 0);
    sem_init(&stopped, 0, 0);
    if (pthread_create(&device_thread, NULL, serve, NULL) != 0)
        sim_abort("the host cannot start another thread");
    pthread_atfork(NULL, NULL, forget_in_child);
    started = true;
}

static time_t device_seconds(void) {
    clockid_t clock;
    struct timespec used;
    pthread_getcpuclockid(device_thread, &clock);
    clock_gettime(clock, &used);
    return used.tv_sec;
}

void sim_run_threads(uint64_t steps) {
    if (!started)
        start();
    uint64_t seen = UINT64_MAX;
    time_t seen_at = 0;
    steps_wanted = steps;
    sem_post(&go);
    /* Ends when the device thread stops, or else with the watchdog. */
    while (sem_timedwait(&stopped, &(struct timespec){.tv_sec = time(NULL) + 2}) != 0) {
        const uint64_t now = __atomic_load_n(&sim.steps, __ATOMIC_RELAXED);
        if (now != seen) {
            seen = now;
            seen_at = device_seconds();
        } else if (device_seconds() - seen_at > WATCHDOG_SECONDS) {
            sim_report_hang("endless spinning: a thread loops with no atomic, vote or sleep");
        }
    }
}
