/* Picks the thread to run. A thread runs until it waits, finishes or uses up its quantum. One that
 * waits or finishes hands over within its warp, which keeps warps together and the caches warm; at
 * the end of a quantum any ready thread may be next, so none starves. */
#include "threads.h"

sim_thread *sim_self;

static sim_warp **runnable; /* the warps with a ready lane */
static unsigned runnable_count, runnable_room;
static unsigned quantum_left;
static uint64_t pause_at, last_exit_at, next_block_change_at;
static sim_thread *stalled;
static uint64_t stalled_until;

static void put(sim_warp *warp, unsigned place) {
    runnable[place] = warp;
    warp->place = place;
}

void sim_wake(sim_warp *warp, unsigned lanes) {
    if (lanes && !warp->ready) {
        if (runnable_count == runnable_room) {
            runnable_room = 2 * runnable_room + 64;
            runnable = sim_resize(runnable, runnable_room * sizeof(sim_warp *));
        }
        put(warp, runnable_count++);
    }
    warp->ready |= lanes;
}

void sim_leave_ready(unsigned *state) {
    sim_warp *warp = sim_self->warp;
    const unsigned self = 1U << sim_self->lane;
    if (state)
        *state |= self;
    if (warp->ready == self && warp->gathering) /* nobody else can join them */
        sim_release_gathered(warp);
    if (state == &warp->gathering && !(warp->gathering & self))
        return;
    warp->ready &= ~self;
    if (!warp->ready)
        put(runnable[--runnable_count], warp->place);
}

static void end_stall(void) {
    sim_wake(stalled->warp, 1U << stalled->lane);
    stalled = NULL;
}

static sim_thread *pick_lane(sim_warp *warp) {
    const unsigned from_start = warp->ready & ~0U << sim_below(32);
    return &warp->lanes[__builtin_ctz(from_start ? from_start : warp->ready)];
}

static sim_thread *pick_anywhere(void) {
    if (stalled && (runnable_count == 0 || sim.steps >= stalled_until))
        end_stall();
    if (runnable_count == 0)
        sim_report_hang("deadlock: every thread waits for another");
    const sim_temper *temper = &runnable[0]->block->grid->temper;
    const unsigned window = temper->window < runnable_count ? temper->window : runnable_count;
    const unsigned place = sim_below(window);
    if (window < runnable_count && sim_below(128) < temper->quantum) { /* every 64 steps or so */
        sim_warp *outsider = runnable[sim_below(runnable_count)];
        put(runnable[place], outsider->place);
        put(outsider, place);
    }
    quantum_left = 1 + sim_below(runnable[place]->block->grid->temper.quantum);
    return pick_lane(runnable[place]);
}

static void thread_body(void);

static void switch_to(sim_thread *next) {
    if (!sim_self || next->warp->block != sim_self->warp->block) {
        sim_enter_block(next->warp->block);
        /* Changing block copies all static shared memory, so the more there is, the rarer. */
        next_block_change_at = sim.steps + sim_static_shared_bytes() / 4096 * 8;
    }
    if (!next->fiber)
        next->fiber = fiber_take(thread_body);
    sim_self = next;
    threadIdx = next->index;
    fiber_switch(next->fiber);
}

static void pause_threads(void) {
    sim_self = NULL;
    fiber_switch(fiber_home());
}

static void preempt(void) {
    sim_warp *warp = sim_self->warp;
    if (sim.steps - last_exit_at > sim.shape.spin_limit)
        sim_report_hang("endless spinning: threads keep running and none finishes");
    if (sim.steps >= pause_at) {
        pause_threads();
        return;
    }
    if (sim.steps < next_block_change_at) {
        quantum_left = 1 + sim_below(warp->block->grid->temper.quantum);
        switch_to(pick_lane(warp));
        return;
    }
    if (sim_below(256) == 0)
        sim_move_block(warp->block);
    const unsigned stall_in = warp->block->grid->temper.stall_in;
    if (!stalled && stall_in && sim_below(stall_in) == 0) {
        stalled = sim_self;
        stalled_until = sim.steps + (16U << sim_below(13));
        sim_leave_ready(NULL);
    }
    switch_to(pick_anywhere());
}

void sim_step(void) {
    if (!sim_self)
        sim_abort("the host called a device function");
    sim_warp *warp = sim_self->warp;
    sim.steps++;
    if (warp->gathering && --warp->steps_left == 0)
        sim_release_gathered(warp);
    if (--quantum_left == 0)
        preempt();
}

void sim_sleep(void) {
    quantum_left = 1;
    sim_step();
}

void sim_await_wake(void) {
    sim_warp *warp = sim_self->warp;
    if (warp->ready >> sim_self->lane & 1) {
        sim_step();
        return;
    }
    sim.steps++;
    switch_to(warp->ready ? pick_lane(warp) : pick_anywhere());
}

/* Returns when this fiber has been given another thread to run. */
static void finish_thread(void) {
    sim_warp *warp = sim_self->warp;
    sim_block *block = warp->block;
    last_exit_at = ++sim.steps;
    warp->alive &= ~(1U << sim_self->lane);
    block->alive--;
    sim_excuse_exited(warp);
    sim_leave_ready(NULL);
    fiber_give_back(sim_self->fiber);
    if (block->alive > 0) {
        switch_to(warp->ready && sim_below(16) ? pick_lane(warp) : pick_anywhere());
        return;
    }
    sim_self = NULL;
    if (sim_retire_block(block) || sim.steps >= pause_at) {
        pause_threads();
        return;
    }
    sim_admit_blocks();
    switch_to(pick_anywhere());
}

static void thread_body(void) {
    for (;;) { /* for as long as the process lives */
        const sim_launch *launch = &sim_self->warp->block->grid->launch;
        jmp_buf exit;
        sim_self->exit = &exit;
        if (_setjmp(exit) == 0)
            launch->signature->call(launch->kernel, launch->arguments);
        finish_thread();
    }
}

void sim_exit_thread(void) {
    _longjmp(*sim_self->exit, 1);
}

bool sim_may_be_cooperative(void) {
    return sim_self->warp->block->grid->launch.may_be_cooperative;
}

bool sim_has_clusters(void) {
    return sim_self->warp->block->grid->launch.clustered;
}

unsigned sim_grid_id(void) {
    return sim_self->warp->block->grid->launch.grid_id;
}

void sim_schedule(uint64_t steps) {
    pause_at = sim.steps + steps;
    sim_admit_blocks();
    switch_to(pick_anywhere());
}

void sim_pause_by(uint64_t step) {
    if (step < pause_at)
        pause_at = step;
}

unsigned sim_grid_number(void) {
    return sim_self->warp->block->grid->number;
}

unsigned sim_lane(void) {
    return sim_self->lane;
}

unsigned sim_random(void) {
    return sim_below(UINT_MAX);
}

long long sim_clock(void) {
    return (long long)sim.steps * 16;
}
