#include "service.h"

#include "bounds.h"
#include "error.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

/* Requests come in trains, so the thread spins after one. Then it sleeps for an eighth of the time
 * that it has been idle. Waking costs up to 65 us in a virtual machine, which sets the longest. */
enum { SPIN_NS = 300000, SLEEP_SHARE = 8, LONGEST_SLEEP_NS = 10000000, SECOND_NS = 1000000000 };

static struct {
    pthread_mutex_t life; /* guards the next three, and is taken first; never by the thread */
    pthread_t thread;
    bool joinable, ends_at_exit;

    pthread_mutex_t mutex; /* guards the next two; the thread holds it unless it is pausing */
    wmi_client *clients;
    bool running;

    pthread_cond_t wake;
    atomic_bool expecting;
} service;

static size_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (size_t)now.tv_sec * SECOND_NS + (size_t)now.tv_nsec;
}

static bool serve_clients(void) {
    bool busy = false;
    for (wmi_client **link = &service.clients; *link;) {
        if (wmi_context_is_destroyed(&(*link)->context)) {
            *link = (*link)->next;
        } else {
            busy |= (*link)->serve(*link);
            link = &(*link)->next;
        }
    }
    return busy;
}

static void pause_since(size_t busy_at) {
    const size_t now = now_ns(), idle = now - busy_at;
    if (idle < SPIN_NS) {
        pthread_mutex_unlock(&service.mutex);
        sched_yield();
        pthread_mutex_lock(&service.mutex);
        return;
    }
    const size_t until = now + wmi_least(idle / SLEEP_SHARE, LONGEST_SLEEP_NS);
    pthread_cond_timedwait(&service.wake, &service.mutex,
                           &(struct timespec){until / SECOND_NS, until % SECOND_NS});
}

static void *run(void *unused) {
    prctl(PR_SET_NAME, "workmem");
    /* In the default mode, its allocations could invalidate other threads' captures. */
    wmi_cu.ThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED});
    pthread_mutex_lock(&service.mutex);
    for (size_t busy_at = now_ns(); service.clients;) {
        if (serve_clients() || atomic_exchange(&service.expecting, false))
            busy_at = now_ns();
        pause_since(busy_at);
    }
    service.running = false;
    pthread_mutex_unlock(&service.mutex);
    return unused;
}

/* Also in a forked child, which has no thread, and may have inherited the locks as held. */
static void initialise(void) {
    memset(&service, 0, sizeof service);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&service.wake, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&service.life, NULL);
    pthread_mutex_init(&service.mutex, NULL);
}

static void initialise_first(void) {
    initialise();
    pthread_atfork(NULL, NULL, initialise);
}

static void lock_both(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise_first);
    pthread_mutex_lock(&service.life);
    pthread_mutex_lock(&service.mutex);
}

/* A thread with no clients is ending, and is waited for. */
static void unlock_both(void) {
    const bool ending = service.joinable && !service.clients;
    pthread_cond_signal(&service.wake);
    pthread_mutex_unlock(&service.mutex);
    if (ending) {
        pthread_join(service.thread, NULL);
        service.joinable = false;
    }
    pthread_mutex_unlock(&service.life);
}

static void end_at_exit(void) {
    lock_both();
    service.clients = NULL;
    service.ends_at_exit = false;
    unlock_both();
}

static wm_status start(const char *call) {
    if (service.joinable) /* It ended by itself, with the last context. */
        pthread_join(service.thread, NULL);
    service.joinable = false;
    /* Registered after CUDA's own handlers, it runs before them. dlclose runs it too. */
    if (!service.ends_at_exit && atexit(end_at_exit) != 0)
        return wmi_host_is_full(call);
    service.ends_at_exit = true;

    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers); /* for the new thread to inherit */
    const int error = pthread_create(&service.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (error)
        return wmi_fail(WM_ERROR_NO_MEMORY, "%s: starting the thread that maps memory: %s", call,
                        strerror(error));
    service.joinable = service.running = true;
    return WM_OK;
}

wm_status wmi_service_add(const char *call, wmi_client *client) {
    lock_both();
    const wm_status status = service.running ? WM_OK : start(call);
    if (status == WM_OK) {
        client->next = service.clients;
        service.clients = client;
        service.expecting = true;
    }
    unlock_both();
    return status;
}

void wmi_service_remove(wmi_client *client) {
    lock_both();
    wmi_client **link = &service.clients;
    while (*link && *link != client)
        link = &(*link)->next;
    if (*link)
        *link = client->next;
    unlock_both();
}

/* Without the mutex the signal can be missed, which costs one sleep. */
void wmi_service_expect(void) {
    service.expecting = true;
    pthread_cond_signal(&service.wake);
}
