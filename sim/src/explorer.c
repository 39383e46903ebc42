/* A depth-first search that replays each path from the start. A state is the watched memory and all
 * that each thread has read, as one hash, and a path ends at a state that was seen before.
 *
 * Only a word that two threads contend for is a place to switch. Which words those are is learnt on
 * the way, so the search starts again until a whole pass has learnt nothing. */
#include "fiber.h"
#include "runtime.h"

#include <sim_explorer.h>

#include <setjmp.h>

enum { MOST_WORDS = 1024, POLLS_TO_BLOCK = 2, MOST_POLLED = 32 };

typedef struct word {
    void *address;
    size_t bytes;
    uint64_t first_value;
    unsigned users, updaters;              /* a bit a thread, as are these: */
    unsigned shared_reads, shared_updates; /* whose accesses are places to switch in this pass */
} word;

typedef struct poll {
    const word *word;
    uint64_t value;
    unsigned times;
} poll;

typedef struct model_thread {
    jmp_buf *start;
    uint64_t history;
    const word *next; /* what it is about to access; NULL once it has finished */
    uint64_t value_before;
    bool next_is_shared;
    poll polls[MOST_POLLED]; /* what it has read since any of it changed, or it made a change */
    unsigned poll_count;
} model_thread;

typedef struct choice {
    unsigned char thread, untried;
} choice;

static struct {
    sim_model model;
    sim_findings findings;
    word words[MOST_WORDS], *used[MOST_WORDS];
    unsigned used_count;
    uint64_t *seen; /* an open hash set, in which 0 is a vacancy */
    size_t seen_count, seen_room;
    choice path[SIM_MODEL_STEPS];
    unsigned path_length;

    model_thread threads[SIM_MODEL_THREADS], *self; /* NULL on the home fiber */
    uint64_t memory;
    unsigned depth, accesses;
    bool stepping; /* all threads have started */
    bool finished; /* all have finished, with memory in a new state */
} search;

static fiber *fibers[SIM_MODEL_THREADS];

static uint64_t stir(uint64_t a, uint64_t b) {
    a = (a ^ a >> 31) * 0xbf58476d1ce4e5b9ULL + b;
    a = (a ^ a >> 29) * 0x94d049bb133111ebULL + 1;
    return a ^ a >> 32;
}

static uint64_t *place_in_seen(uint64_t state) {
    size_t at = state & (search.seen_room - 1);
    while (search.seen[at] && search.seen[at] != state) /* the set is at most half full */
        at = (at + 1) & (search.seen_room - 1);
    return &search.seen[at];
}

static bool is_new(uint64_t state) {
    if (2 * search.seen_count >= search.seen_room) {
        uint64_t *old = search.seen;
        const size_t old_room = search.seen_room;
        search.seen_room = old_room ? 4 * old_room : 1024;
        search.seen = sim_allocate(search.seen_room * sizeof *search.seen);
        for (size_t i = 0; i < old_room; i++)
            *place_in_seen(old[i]) = old[i];
        free(old);
    }
    uint64_t *place = place_in_seen(state | 1ULL << 63);
    if (*place)
        return false;
    *place = state | 1ULL << 63;
    search.seen_count++;
    return true;
}

static uint64_t value_of(const word *w) {
    return w->bytes == sizeof(uint64_t) ? *(uint64_t *)w->address : *(uint32_t *)w->address;
}

static word *word_at(const void *address, size_t bytes) {
    size_t at = (uintptr_t)address * 0x9e3779b97f4a7c15ULL >> 40;
    while (search.words[at %= MOST_WORDS].address && search.words[at].address != address)
        at++; /* the table is at most half full */
    word *w = &search.words[at];
    if (!w->address) {
        if (2 * search.used_count == MOST_WORDS)
            sim_abort("the model uses more than %u words", search.used_count);
        *w = (word){.address = (void *)address, .bytes = bytes};
        w->first_value = value_of(w);
        search.used[search.used_count++] = w;
    }
    return w;
}

static bool polls_have_changed(const model_thread *thread) {
    for (unsigned i = 0; i < thread->poll_count; i++)
        if (value_of(thread->polls[i].word) != thread->polls[i].value)
            return true;
    return false;
}

/* The poll of the word that the thread is at, or the end of the list. */
static poll *poll_of_next(model_thread *thread) {
    poll *p = thread->polls;
    while (p < thread->polls + thread->poll_count && p->word != thread->next)
        p++;
    return p;
}

static bool is_spinning(model_thread *thread) {
    const poll *p = poll_of_next(thread);
    return p < thread->polls + thread->poll_count && p->times >= POLLS_TO_BLOCK &&
           !polls_have_changed(thread);
}

/* Extends the path at a state that it has just reached, unless the path ends there. */
static bool extend_path(void) {
    unsigned alive = 0, eager = 0;
    uint64_t state = search.memory;
    for (unsigned i = 0; i < search.model.threads; i++) {
        alive |= (unsigned)(search.threads[i].next != NULL) << i;
        eager |= (unsigned)(search.threads[i].next && !is_spinning(&search.threads[i])) << i;
        state = stir(state, search.threads[i].next ? search.threads[i].history : 0);
    }
    if (!is_new(state))
        return false;
    search.findings.states++;
    search.finished = !alive;
    if (search.finished)
        return false;
    /* When all spin they take turns, as any of them may be in a loop that ends by itself. */
    unsigned first = search.depth && !eager ? search.path[search.depth - 1].thread + 1U : 0;
    while (!((eager ? eager : alive) >> (first %= SIM_MODEL_THREADS) & 1))
        first++;
    search.path[search.path_length++] = (choice){first, eager & ~(1U << first)};
    return true;
}

static void switch_to(model_thread *thread) {
    search.self = thread;
    fiber_switch(thread ? fibers[thread - search.threads] : fiber_home());
}

static void take_step(void) {
    const bool goes_on = search.stepping && (search.depth < search.path_length || extend_path());
    switch_to(goes_on ? &search.threads[search.path[search.depth++].thread] : NULL);
}

/* Returns when it is the caller's turn again, or starts the thread afresh for the next path. */
static void wait_for_turn(void) {
    jmp_buf *start = search.self->start;
    take_step();
    if (!search.stepping)
        _longjmp(*start, 1);
}

void sim_before_access(const void *address, size_t bytes, bool is_update) {
    model_thread *self = search.self;
    if (!self)
        return;
    word *w = word_at(address, bytes);
    const unsigned me = 1U << (self - search.threads);
    w->users |= me;
    w->updaters |= is_update ? me : 0;
    self->next = w;
    self->next_is_shared = ((is_update ? w->shared_updates : w->shared_reads) & me) != 0;
    if (++search.accesses > SIM_MODEL_STEPS) {
        search.findings.fault = "the threads do not finish";
        search.stepping = false;
    }
    if (self->next_is_shared || search.findings.fault)
        wait_for_turn();
    self->value_before = value_of(w);
}

static void note_poll(model_thread *self, uint64_t value) {
    if (self->poll_count == MOST_POLLED || polls_have_changed(self))
        self->poll_count = 0;
    poll *p = poll_of_next(self);
    if (p == self->polls + self->poll_count)
        self->polls[self->poll_count++] = (poll){self->next, value, 0};
    p->times++;
}

void sim_after_access(void) {
    model_thread *self = search.self;
    if (!self)
        return;
    const uint64_t before = self->value_before, after = value_of(self->next);
    const uint64_t name = (uintptr_t)self->next->address;
    self->history = stir(self->history, 0);
    if (after != before) {
        search.memory ^= stir(name, before) ^ stir(name, after);
        self->poll_count = 0;
    } else if (self->next_is_shared) {
        note_poll(self, before);
    }
}

void sim_model_sleep(void) {
    for (unsigned i = 0; search.self && i < search.self->poll_count; i++)
        search.self->polls[i].times = POLLS_TO_BLOCK;
}

unsigned sim_model_thread(void) {
    return search.self ? (unsigned)(search.self - search.threads) : 0;
}

void sim_use_answer(unsigned long long value) {
    if (search.self)
        search.self->history = stir(search.self->history, value);
}

static void thread_body(void) {
    jmp_buf start;
    (void)_setjmp(start);
    search.self->start = &start;
    search.model.run();
    search.self->next = NULL;
    wait_for_turn(); /* which does not return */
}

/* Follows the path as far as it is laid, and on to its end. Then puts memory back. */
static void follow_path(void) {
    search.memory = search.depth = search.accesses = 0;
    search.stepping = search.finished = false;
    for (unsigned i = 0; i < search.model.threads; i++) {
        search.threads[i].history = 1;
        search.threads[i].poll_count = 0;
        if (!fibers[i])
            fibers[i] = fiber_take(thread_body); /* for as long as the process lives */
        switch_to(&search.threads[i]);
    }
    search.stepping = !search.findings.fault;
    take_step();
    if (search.finished) {
        search.findings.endings++;
        search.findings.fault = search.model.judge();
    }
    for (unsigned i = 0; i < search.used_count; i++)
        memcpy(search.used[i]->address, &search.used[i]->first_value, search.used[i]->bytes);
}

/* Takes the last turning that is left, if any. */
static bool next_path(void) {
    while (search.path_length > 0 && !search.path[search.path_length - 1].untried)
        search.path_length--;
    if (search.path_length == 0)
        return false;
    choice *last = &search.path[search.path_length - 1];
    last->thread = __builtin_ctz(last->untried);
    last->untried &= last->untried - 1;
    return true;
}

/* The threads of `ours` for which `theirs` holds some other thread. */
static unsigned rivalled(unsigned ours, unsigned theirs) {
    return theirs & (theirs - 1) ? ours : theirs ? ours & ~theirs : 0;
}

static bool learn_what_is_shared(void) {
    bool learnt = false;
    for (unsigned i = 0; i < search.used_count; i++) {
        word *w = search.used[i];
        const unsigned reads = rivalled(w->users, w->updaters);
        const unsigned updates = rivalled(w->updaters, w->users);
        learnt |= reads != w->shared_reads || updates != w->shared_updates;
        w->shared_reads = reads;
        w->shared_updates = updates;
    }
    return learnt;
}

sim_findings sim_explore(sim_model model) {
    if (model.threads < 1 || model.threads > SIM_MODEL_THREADS)
        sim_abort("the model has %u threads, and must have 1 to %d", model.threads,
                  SIM_MODEL_THREADS);
    memset(&search, 0, sizeof search);
    search.model = model;
    do {                                     /* Each pass but the last adds to what is shared. */
        search.findings = (sim_findings){0}; /* A hang may have been a wait on a new word. */
        search.path_length = 0;
        do
            follow_path();
        while (!search.findings.fault && next_path());
        free(search.seen);
        search.seen = NULL;
        search.seen_count = search.seen_room = 0;
    } while (learn_what_is_shared());
    for (unsigned i = 0; i < search.path_length; i++)
        search.findings.schedule[i] = (char)('0' + search.path[i].thread);
    return search.findings;
}
