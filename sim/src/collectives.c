/* Where threads wait for each other: __activemask, the *_sync calls and __syncthreads. */
#include "threads.h"

/* How long lanes wait at __activemask for others that are still running. */
enum { GATHER_STEPS = 512 };

/* Lanes that reached the same __activemask are converged, unless the seed splits them. */
void sim_release_gathered(sim_warp *warp) {
    const unsigned split_in = warp->block->grid->temper.split_in;
    sim_wake(warp, warp->gathering);
    while (warp->gathering) { /* each round releases at least the first lane */
        const unsigned first = __builtin_ctz(warp->gathering);
        unsigned group = 0;
        FOR_EACH_LANE (lane, warp->gathering)
            group |= (unsigned)(warp->lanes[lane].value == warp->lanes[first].value) << lane;
        if (split_in && sim_below(split_in) == 0)
            group &= (sim_below(4) ? sim_random() : 0) | 1U << first;
        FOR_EACH_LANE (lane, group)
            warp->lanes[lane].mask = group;
        warp->gathering &= ~group;
    }
}

__attribute__((noinline)) unsigned sim_active_mask(void) {
    sim_thread *self = sim_self;
    /* A place in the code is the caller's address and the depth of its stack. */
    const uintptr_t depth = (uintptr_t)self->fiber - (uintptr_t)__builtin_frame_address(0);
    self->value = (long long)((uintptr_t)__builtin_return_address(0) ^ depth << 44);
    self->warp->steps_left = GATHER_STEPS;
    sim_leave_ready(&self->warp->gathering);
    sim_await_wake();
    return self->mask;
}

static long long combine(sim_collective kind, long long a, long long b) {
    switch (kind) {
    case SIM_ADD:
        return a + b;
    case SIM_MIN:
        return a < b ? a : b;
    case SIM_MAX:
        return a > b ? a : b;
    case SIM_AND:
        return a & b;
    case SIM_XOR:
        return a ^ b;
    default:
        return a | b;
    }
}

static void shuffle(sim_thread *lanes, unsigned group) {
    long long values[32];
    memset(values, SIM_GARBAGE, sizeof values); /* what a lane outside the group gives */
    FOR_EACH_LANE (lane, group)
        values[lane] = lanes[lane].value;
    FOR_EACH_LANE (lane, group)
        lanes[lane].value = values[lanes[lane].source_lane];
}

static void match(sim_thread *lanes, unsigned group) {
    while (group) { /* each round settles at least the first lane */
        const long long value = lanes[__builtin_ctz(group)].value;
        unsigned equal = 0;
        FOR_EACH_LANE (lane, group)
            equal |= (unsigned)(lanes[lane].value == value) << lane;
        FOR_EACH_LANE (lane, equal)
            lanes[lane].value = equal;
        group &= ~equal;
    }
}

static void reduce(sim_thread *lanes, unsigned group, sim_collective kind) {
    long long total = lanes[__builtin_ctz(group)].value;
    FOR_EACH_LANE (lane, group & (group - 1))
        total = combine(kind, total, lanes[lane].value);
    FOR_EACH_LANE (lane, group)
        lanes[lane].value = total;
}

/* Completes the call that `member` waits in, if every living lane of its mask has made it too. */
static void try_to_complete(sim_warp *warp, const sim_thread *member) {
    const unsigned group = member->mask & warp->alive;
    if (group & ~warp->collecting)
        return;
    FOR_EACH_LANE (lane, group) {
        if (warp->lanes[lane].mask != member->mask)
            return; /* it is in an earlier call, or else this ends as a deadlock */
        if (warp->lanes[lane].kind != member->kind)
            sim_abort("lanes %u and %u meet in different *_sync calls with mask %08x", lane,
                      member->lane, member->mask);
    }
    if (member->kind == SIM_SHUFFLE)
        shuffle(warp->lanes, group);
    else if (member->kind == SIM_MATCH)
        match(warp->lanes, group);
    else if (member->kind != SIM_SYNC)
        reduce(warp->lanes, group, member->kind);
    warp->collecting &= ~group;
    sim_wake(warp, group);
}

long long sim_collect(sim_collective kind, unsigned mask, long long value, unsigned source_lane) {
    sim_thread *self = sim_self;
    sim_warp *warp = self->warp;
    if (!(mask >> self->lane & 1))
        sim_abort("lane %u made a *_sync call with mask %08x, which leaves it out", self->lane,
                  mask);
    self->kind = kind;
    self->mask = mask;
    self->value = value;
    self->source_lane = source_lane;
    warp->collecting |= 1U << self->lane;
    try_to_complete(warp, self);
    if (warp->collecting >> self->lane & 1)
        sim_leave_ready(NULL);
    sim_await_wake();
    return self->value;
}

static void try_to_open_barrier(sim_block *block) {
    if (block->arrived.threads == 0 || block->arrived.threads < block->alive)
        return;
    block->released = block->arrived;
    block->arrived = (sim_votes){0, 0};
    for (sim_warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        sim_wake(warp, warp->at_barrier);
        warp->at_barrier = 0;
    }
}

sim_votes sim_barrier(bool vote) {
    sim_block *block = sim_self->warp->block;
    block->arrived.threads++;
    block->arrived.votes += vote;
    sim_leave_ready(&sim_self->warp->at_barrier);
    try_to_open_barrier(block);
    sim_await_wake();
    return block->released;
}

/* Nobody waits for a thread that has exited. */
void sim_excuse_exited(sim_warp *warp) {
    FOR_EACH_LANE (lane, warp->collecting)
        if (warp->collecting >> lane & 1)
            try_to_complete(warp, &warp->lanes[lane]);
    try_to_open_barrier(warp->block);
}
