/* The address ranges that the simulated runtime knows of. All are host memory. */
#ifndef WORKMEM_SIM_MEMORY_H
#define WORKMEM_SIM_MEMORY_H

#include "runtime.h"

typedef enum sim_origin { FROM_MALLOC, FROM_SYMBOL, FROM_MAP, FROM_HOST } sim_origin;

typedef struct sim_region {
    struct sim_region *next;
    char *start;
    size_t bytes;
    sim_origin origin;
    enum cudaMemoryType type;
    int device;
    bool locked;                  /* mapped, with no access granted yet */
    struct sim_physical *backing; /* of a mapping */
} sim_region;

sim_region *sim_add_region(sim_region region);
void sim_remove_region(sim_region *region);
sim_region *sim_region_at(const void *pointer);

/* Counts memory against a device's size, unless it would not fit; sim_refund undoes it. */
bool sim_charge(int device, size_t bytes);
void sim_refund(int device, size_t bytes);

/* Addresses that fault when touched, or NULL. Release with munmap. */
char *sim_reserve_pages(size_t bytes);
/* Puts garbage at reserved addresses. It takes no host memory until it is written. */
void sim_map_garbage(char *start, size_t bytes, int protection);

#endif
