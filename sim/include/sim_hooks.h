/* Where the device built-ins meet the scheduler. Only a simulated thread may call these. */
#ifndef WORKMEM_SIM_HOOKS_H
#define WORKMEM_SIM_HOOKS_H

#include "vector_types.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Those of the running thread. */
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

typedef enum sim_collective {
    SIM_SYNC,
    SIM_SHUFFLE,
    SIM_MATCH,
    SIM_BALLOT,
    SIM_ADD,
    SIM_MIN,
    SIM_MAX,
    SIM_AND,
    SIM_OR,
    SIM_XOR
} sim_collective;

typedef struct sim_votes {
    unsigned threads, votes;
} sim_votes;

void sim_step(void);  /* another thread may run here */
void sim_sleep(void); /* another thread should run here */
unsigned sim_active_mask(void);
long long sim_collect(sim_collective kind, unsigned mask, long long value, unsigned source_lane);
sim_votes sim_barrier(bool vote);
unsigned long long sim_load_host(const unsigned long long *word);
void sim_ask_host(unsigned long long *word, unsigned long long value);

unsigned sim_grid_number(void);
unsigned sim_lane(void);
unsigned sim_sm_number(void);
unsigned sim_warp_number(void);
unsigned sim_random(void);
long long sim_clock(void);
char *sim_dynamic_shared(void);
unsigned sim_dynamic_shared_bytes(void);
bool sim_is_shared(const void *pointer);
bool sim_is_local(const void *pointer);
bool sim_may_be_cooperative(void);
bool sim_has_clusters(void);
unsigned sim_grid_id(void);
void sim_wait_for_prerequisite(void);
__attribute__((noreturn)) void sim_exit_thread(void);

/* Prints the cause and the seed, and aborts. The host may call it too. */
__attribute__((noreturn, format(printf, 1, 2))) void sim_abort(const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
