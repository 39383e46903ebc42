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
    unsigned max_block; /* from __launch_bounds__, or 0 */
} launch_needs;

enum { LIMITER_KINDS = 6 };

typedef struct {
    bool known;
    unsigned block, blocks_per_sm;
    double percent;
    const char *limited_by[LIMITER_KINDS + 1]; /* ends in NULL */
} occupancy;

/* Unknown for an unknown architecture, or if the command was built without a toolkit. */
occupancy occupancy_of(const gpu_model *device, const launch_needs *needs);

/* "registers and shared memory" */
const char *limiters_text(const occupancy *residency);

#endif
