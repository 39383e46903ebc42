/* How many blocks fit on an SM, and how many threads on a card. */
#ifndef WORKMEM_CLI_OCCUPANCY_H
#define WORKMEM_CLI_OCCUPANCY_H

#include "../text.h"

typedef struct {
    unsigned sm;                         /* 90 */
    unsigned threads_per_sm, shared_kib; /* 0 for an architecture that we do not know */
    unsigned sms;                        /* 0 if unknown */
    const char *name;                    /* of a card with that many SMs, or NULL */
} gpu_model;

/* `sms` of 0 picks a well-known card of the architecture. */
gpu_model gpu_model_of(unsigned sm, unsigned sms);

/* An estimate of what the driver sets aside for `local_bytes` a thread; 0 if the card
 * is unknown. */
uint64_t local_reservation(const gpu_model *device, uint32_t local_bytes);

typedef struct {
    unsigned block, registers, static_shared, dynamic_shared, barriers;
    bool breaks_bounds;     /* of __launch_bounds__ or __block_size__ */
    unsigned largest_block; /* that may be suggested in place of `block`; 0 for none */
} launch_needs;

enum { LIMITER_KINDS = 6 };

/* The least change that raises occupancy: savings, or else another size of block. */
typedef struct {
    unsigned blocks_per_sm; /* that it gives; 0 if there is no such change */
    double percent;
    unsigned block, fewer_registers, fewer_shared_bytes;
} occupancy_step;

typedef struct {
    bool known;
    unsigned block, blocks_per_sm;
    double percent;
    const char *limited_by[LIMITER_KINDS + 1]; /* ends in NULL */
    occupancy_step next;
} occupancy;

/* Unknown for an unknown architecture, or if the command was built without a toolkit. */
occupancy occupancy_of(const gpu_model *device, const launch_needs *needs);

/* "registers and shared memory" */
const char *limiters_text(const occupancy *residency);

/* "4 registers fewer gives 5 blocks an SM (62%)", or NULL. */
const char *next_step_text(const occupancy *residency);

#endif
