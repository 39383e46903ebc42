/* What all the simulated calls share: one lock, errors, the shape, and the seeded
 * random numbers. */
#ifndef WORKMEM_SIM_RUNTIME_H
#define WORKMEM_SIM_RUNTIME_H

#include <sim.h>
#include <sim_hooks.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SIM_DEVICES = 2, SIM_MOST_SMS = 256, SIM_DEFAULT_SHARED = 48 << 10, SIM_GARBAGE = 0xa5 };

extern struct sim_state {
    sim_shape shape;
    sim_census census;
    unsigned long long steps; /* points at which the scheduler could have switched threads */
    uint64_t random;
    bool driver_stalled;
    unsigned grids; /* that have been given an id */
} sim;

extern _Thread_local int sim_current_device;

/* A number below `bound`, from the seed. */
static inline unsigned sim_below(unsigned bound) {
    sim.random = sim.random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((sim.random >> 32) * bound >> 32);
}

static inline size_t sim_round_up(size_t bytes, size_t step) {
    return (bytes + step - 1) / step * step;
}

/* calloc and realloc that abort on failure. Release with free. */
void *sim_allocate(size_t bytes);
void *sim_resize(void *old, size_t bytes);

/* Holds the lock to the end of the scope. Calls may nest. */
#define SIM_LOCK() __attribute__((cleanup(sim_unlock), unused)) const int sim_held = sim_lock()
int sim_lock(void);
void sim_unlock(const int *held);

/* Lets other host threads make their calls, in the middle of this one. */
void sim_admit_others(void);
/* The same, for a thread that waits for one of them. */
void sim_nap(void);

/* Opens a runtime call that can fail, with `error` if sim_fail_call has chosen it. */
#define SIM_CALL_OR(error)                                                                         \
    SIM_LOCK();                                                                                    \
    SIM_REQUIRE(!sim_chosen_to_fail(__func__), error)
#define SIM_CALL() SIM_CALL_OR(cudaErrorUnknown)
bool sim_chosen_to_fail(const char *call);

#define SIM_REQUIRE(condition, error)                                                              \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return sim_error(error);                                                               \
    } while (0)

#define SIM_TRY(attempt)                                                                           \
    do {                                                                                           \
        const cudaError_t sim_outcome = (attempt);                                                 \
        if (sim_outcome != cudaSuccess)                                                            \
            return sim_outcome;                                                                    \
    } while (0)

/* Keeps `error` for cudaGetLastError, and returns it. */
cudaError_t sim_error(cudaError_t error);

/* Takes `item` out of the singly linked list at `head`. */
#define SIM_UNLINK(head, item)                                                                     \
    do {                                                                                           \
        __typeof__(item) *link = &(head);                                                          \
        while (*link != (item))                                                                    \
            link = &(*link)->next;                                                                 \
        *link = (item)->next;                                                                      \
    } while (0)

void sim_reset_kernels(void);

#endif
