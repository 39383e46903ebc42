/* Running kernels: grids, their resident blocks, warps and threads.
 *
 * blocks.c starts and retires blocks, scheduler.c picks the thread to run, collectives.c parks and
 * wakes threads, and device_thread.c is the OS thread that all of them run on. */
#ifndef WORKMEM_SIM_THREADS_INTERNAL_H
#define WORKMEM_SIM_THREADS_INTERNAL_H

#include "fiber.h"
#include "runtime.h"

#include <setjmp.h>

typedef struct sim_launch {
    const void *kernel;
    const sim_signature *signature;
    void **arguments;
    dim3 grid, block;
    size_t dynamic_shared;
    int shared_footprint; /* what a block takes of its SM's shared memory */
    int device;
    bool may_be_cooperative; /* as on a GPU: it is, or an earlier launch on its stream was */
    bool clustered;
    unsigned grid_id;      /* as on a GPU, the same at each replay of an executable graph */
    bool programmatic;     /* it may start once all blocks of the stream's last kernel have, */
    uint64_t prerequisite; /* which is this piece of work */
} sim_launch;

/* How a launch is scheduled. Each draws its own, so that one seed tries several kinds. */
typedef struct sim_temper {
    unsigned quantum;  /* a thread runs up to this many steps before another is picked */
    unsigned window;   /* among this many warps, as a rule */
    unsigned split_in; /* one converged group in this many is split; 0 for none */
    unsigned stall_in; /* one pick in this many stalls a thread; 0 for none */
} sim_temper;

typedef struct sim_grid {
    struct sim_grid *next;
    sim_launch launch;
    sim_temper temper;
    unsigned number;
    uint64_t blocks, started, finished;
    uint64_t first_block; /* blocks start in a seeded order: from here, up or down, and around */
    bool descending;
    bool *done;
} sim_grid;

typedef struct sim_thread {
    fiber *fiber;  /* NULL until it first runs */
    jmp_buf *exit; /* back to where its kernel was called */
    struct sim_warp *warp;
    uint3 index;
    unsigned lane;
    sim_collective kind; /* from here on: what it waits in, and then its result */
    unsigned mask, source_lane;
    long long value;
} sim_thread;

/* A living lane is in exactly one of the four states, unless it is the stalled thread. */
typedef struct sim_warp {
    struct sim_block *block;
    unsigned alive;
    unsigned ready, gathering, collecting, at_barrier;
    unsigned steps_left; /* steps of ready lanes that the gathering ones will still wait for */
    unsigned place;      /* in the scheduler's list, while any lane is ready */
    sim_thread lanes[32];
} sim_warp;

typedef struct sim_block {
    struct sim_block *next;
    sim_grid *grid;
    uint3 index;
    int home_sm; /* the SM whose resources it holds */
    unsigned sm_number, first_warp_number;
    unsigned alive, warp_count;
    sim_votes arrived, released; /* at the barrier now, and at the last one */
    char *static_shared, *dynamic_shared;
    sim_warp warps[];
} sim_block;

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (unsigned left_ = (mask), lane; left_ && ((lane) = __builtin_ctz(left_), 1);               \
         left_ &= left_ - 1)

/* For the host. Sets *done once every thread of the launch has finished. */
void sim_start_grid(const sim_launch *launch, bool *done);
/* For the host. Runs threads until a grid finishes, or for about `steps`. */
void sim_run_threads(uint64_t steps);
bool sim_grids_running(void);
bool sim_has_unstarted_blocks(const bool *done); /* of the grid that was started with `done` */

/* blocks.c */
void sim_admit_blocks(void);
void sim_enter_block(sim_block *block);
bool sim_retire_block(sim_block *block); /* true if its grid is now done */
void sim_move_block(sim_block *block);
size_t sim_static_shared_bytes(void);
__attribute__((noreturn)) void sim_report_hang(const char *cause);

/* scheduler.c */
extern sim_thread *sim_self;
void sim_schedule(uint64_t steps);
void sim_pause_by(uint64_t step); /* ends the present sim_run_threads early */
void sim_wake(sim_warp *warp, unsigned lanes);
void sim_leave_ready(unsigned *state); /* moves the caller into one of its warp's other states */
void sim_await_wake(void);

/* requests.c */
/* For the host. Lets it see and answer the requests that are due, or all of them. */
void sim_deliver_requests(bool all);
/* For the host, before it runs kernels: another of its threads may be doing that. */
void sim_await_answers(void);

/* collectives.c */
void sim_release_gathered(sim_warp *warp);
void sim_excuse_exited(sim_warp *warp);

#endif
