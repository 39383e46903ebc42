#include "queue.h"

#include <time.h>

/* As with a GPU, a host that gets this far ahead has to wait. */
enum { MOST_QUEUED = 1024, LONG_RUN = 1 << 19 };

typedef struct job {
    struct job *next;
    sim_work work;
    sim_work_id id;
    int device;
    bool started, done;
    pthread_t caller; /* of a host function */
} job;

static job *jobs; /* oldest first */
static size_t job_count;
static sim_work_id last_id;

void sim_order_after(sim_work *work, sim_work_id earlier) {
    if (!earlier)
        return;
    work->after = sim_resize(work->after, (work->after_count + 1) * sizeof *work->after);
    work->after[work->after_count++] = earlier;
}

void sim_discard(const sim_work *work) {
    free(work->owned);
    free(work->after);
}

bool sim_is_done(sim_work_id id) {
    for (const job *each = jobs; each && each->id <= id; each = each->next)
        if (each->id == id)
            return false;
    return true;
}

static sim_work_id prerequisite_of(const job *each) {
    return each->work.kind == WORK_KERNEL ? each->work.launch.prerequisite : 0;
}

static bool has_triggered(sim_work_id id) {
    for (const job *each = jobs; each && each->id <= id; each = each->next)
        if (each->id == id)
            return each->work.kind == WORK_KERNEL && each->started &&
                   !sim_has_unstarted_blocks(&each->done);
    return true;
}

void sim_wait_for_prerequisite(void) {
    while (!sim_is_done(sim_self->warp->block->grid->launch.prerequisite))
        sim_sleep();
}

static bool is_free_to_start(job *waiting) {
    sim_work *work = &waiting->work;
    while (work->after_count > 0 && sim_is_done(work->after[work->after_count - 1]))
        work->after_count--;
    return work->after_count == 0;
}

static void *call_host_function(void *work) {
    ((sim_work *)work)->call.function(((sim_work *)work)->call.data);
    return NULL;
}

/* A host function has a thread of its own, as it may block until the host does something. Waiting
 * for it keeps the schedule repeatable whenever it does not. */
static void await_host_function(job *running, long milliseconds) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_nsec += milliseconds * 1000000;
    limit.tv_sec += limit.tv_nsec / 1000000000;
    limit.tv_nsec %= 1000000000;
    running->done = pthread_timedjoin_np(running->caller, NULL, &limit) == 0;
}

static void start(job *ready) {
    sim_work *work = &ready->work;
    ready->started = true;
    switch (work->kind) {
    case WORK_KERNEL:
        sim_start_grid(&work->launch, &ready->done);
        return;
    case WORK_HOST_CALL:
        if (pthread_create(&ready->caller, NULL, call_host_function, work) != 0)
            sim_abort("the host cannot start another thread");
        await_host_function(ready, 200);
        return;
    case WORK_COPY:
        memmove(work->range.to, work->range.from, work->range.bytes);
        break;
    case WORK_FILL:
        memset(work->range.to, work->range.byte, work->range.bytes);
        break;
    case WORK_RELEASE:
        work->call.function(work->call.data);
        break;
    case WORK_MARK:
        break;
    }
    ready->done = true;
}

static bool remove_done(void) {
    const size_t before = job_count;
    for (job **link = &jobs; *link;) {
        job *each = *link;
        if (!each->done || !sim_is_done(prerequisite_of(each))) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        job_count--;
        sim_discard(&each->work);
        free(each);
    }
    return job_count < before;
}

/* Starts some of the work that is free to start, and runs kernels for a while. */
static void advance(uint64_t most_steps) {
    bool held_back = false;
    sim_await_answers();
    for (job *each = jobs; each; each = each->next) {
        if (each->started) {
            if (each->work.kind == WORK_HOST_CALL)
                await_host_function(each, 1);
        } else if (is_free_to_start(each)) {
            if (has_triggered(prerequisite_of(each)) &&
                (each->work.kind == WORK_MARK || sim_below(2)))
                start(each);
            else
                held_back = true;
        }
    }
    if (!remove_done() && sim_grids_running()) {
        sim_run_threads(held_back ? 1U << sim_below(12) : most_steps);
        sim_deliver_requests(remove_done());
    }
    sim_admit_others();
}

sim_work_id sim_enqueue(sim_work work, int device) {
    job *fresh = sim_allocate(sizeof *fresh), **link = &jobs;
    *fresh = (job){.work = work, .id = ++last_id, .device = device};
    while (*link)
        link = &(*link)->next;
    *link = fresh;
    job_count++;
    return last_id;
}

/* The waits below end because the oldest job waits for nothing, and a kernel that hangs aborts. */

void sim_make_room(void) {
    while (job_count >= MOST_QUEUED)
        advance(LONG_RUN);
}

bool sim_poll(sim_work_id id) {
    if (!sim_is_done(id))
        advance(1U << sim_below(16));
    return sim_is_done(id);
}

void sim_wait(sim_work_id id) {
    while (!sim_is_done(id))
        advance(LONG_RUN);
}

static bool has_work(int device, sim_work_id up_to) {
    for (const job *each = jobs; each && each->id <= up_to; each = each->next)
        if (device == SIM_ALL_DEVICES || each->device == device)
            return true;
    return false;
}

void sim_wait_for_device(int device) {
    sim_await_answers();
    for (const sim_work_id up_to = last_id; has_work(device, up_to);)
        advance(LONG_RUN);
}
