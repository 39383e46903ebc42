#include "parallel.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* In microseconds: work that ends sooner than QUIET shows no progress. */
enum { QUIET = 500000, REFRESH = 200000 };

static unsigned limit;

unsigned parallel_limit(void) {
    cpu_set_t allowed;
    if (!limit)
        limit = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                                    : g_get_num_processors();
    return limit;
}

void parallel_set_limit(unsigned jobs) {
    limit = jobs;
}

typedef struct {
    GFunc work;
    void *shared;
    GAsyncQueue *finished;
} batch;

static void run_one(void *job, void *data) {
    const batch *running = data;
    running->work(job, running->shared);
    g_async_queue_push(running->finished, job);
}

void parallel_run(const char *activity, const GPtrArray *jobs, GFunc work, void *shared) {
    g_autoptr(GAsyncQueue) finished = g_async_queue_new();
    batch running = {work, shared, finished};
    GThreadPool *pool = g_thread_pool_new(run_one, &running, (int)parallel_limit(), FALSE, NULL);
    for (unsigned i = 0; i < jobs->len; i++)
        g_thread_pool_push(pool, jobs->pdata[i], NULL);

    const bool on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    const int64_t start = g_get_monotonic_time();
    int width = 0; /* of the progress line, which only grows */
    /* Ends because every job pushes itself to `finished`. */
    for (unsigned done = 0; done < jobs->len;) {
        done += g_async_queue_timeout_pop(finished, REFRESH) != NULL;
        const int64_t elapsed = g_get_monotonic_time() - start;
        if (on_terminal && elapsed > QUIET)
            width = fprintf(stderr, "\r%s: %u of %u, %d s", activity, done, jobs->len,
                            (int)(elapsed / G_USEC_PER_SEC));
    }
    if (width > 0)
        fprintf(stderr, "\r%*s\r", width - 1, "");
    g_thread_pool_free(pool, FALSE, TRUE);
}
