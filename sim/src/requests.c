/* A kernel's requests to a host thread: stores to host memory that the thread answers by
 * overwriting them. The thread is a real one, but a seed still replays. A request is held back for
 * a seeded number of steps, and kernels then stand still until it has been answered. */
#include "threads.h"

#include <time.h>

enum { MOST_REQUESTS = 64, LONGEST_ANSWER_SECONDS = 60 };

typedef struct request {
    unsigned long long *word, value;
    uint64_t due;
    bool delivered; /* to a stalled driver */
} request;

static request requests[MOST_REQUESTS];
static size_t request_count;
static bool awaiting_answer;

unsigned long long sim_load_host(const unsigned long long *word) {
    sim_step();
    unsigned long long value = __atomic_load_n(word, __ATOMIC_SEQ_CST);
    for (const request *each = requests; each < requests + request_count; each++)
        if (each->word == word && !each->delivered) {
            value = each->value;
            sim_pause_by(each->due);
        }
    sim_step();
    return value;
}

void sim_ask_host(unsigned long long *word, unsigned long long value) {
    sim_step();
    for (const request *each = requests; each < requests + request_count; each++)
        if (each->word == word && !each->delivered)
            sim_abort("a kernel overwrote a request that the host had not answered");
    if (request_count == MOST_REQUESTS)
        sim_abort("more than %d requests to the host are outstanding", MOST_REQUESTS);
    const uint64_t due = sim.steps + (4U << sim_below(14));
    requests[request_count++] = (request){word, value, due, false};
    sim_pause_by(due);
    sim_step();
}

static void await_answer(request asked) {
    const time_t limit = time(NULL) + LONGEST_ANSWER_SECONDS;
    awaiting_answer = true;
    while (__atomic_load_n(asked.word, __ATOMIC_SEQ_CST) == asked.value) {
        if (time(NULL) > limit)
            sim_abort("no host thread answers a kernel's request");
        sim_nap();
    }
    awaiting_answer = false;
}

void sim_await_answers(void) {
    while (awaiting_answer) /* until the thread above has its answer, or aborts */
        sim_nap();
}

void sim_deliver_requests(bool all) {
    for (size_t i = request_count; i-- > 0;) {
        request *next = &requests[i];
        if (!next->delivered && (all || next->due <= sim.steps)) {
            __atomic_store_n(next->word, next->value, __ATOMIC_SEQ_CST);
            next->delivered = true;
        }
        if (next->delivered && !sim.driver_stalled) {
            const request asked = *next;
            *next = requests[--request_count];
            await_answer(asked);
        }
    }
}

void sim_stall_driver(bool stalled) {
    SIM_LOCK();
    sim_await_answers();
    sim.driver_stalled = stalled;
    sim_deliver_requests(false);
}
