/* What the drop-in does for the person who runs the program, through environment variables. */
#ifndef WORKMEM_SRC_DROPIN_ENVIRONMENT_H
#define WORKMEM_SRC_DROPIN_ENVIRONMENT_H

#include <workmem/heap.h>

/* WORKMEM_HEAP_SIZE in bytes; 0 if it is unset or empty. */
wm_status wmi_dropin_size_wanted(const char *call, size_t *bytes);
bool wmi_dropin_size_is_set(void);

/* Whether WORKMEM_STATS is set to anything but nothing or 0. */
bool wmi_dropin_stats_wanted(void);

/* Waits for the device, then prints the heap's statistics and failures to stderr. It needs the
 * heap's context entered, and an idle `stream`. */
wm_status wmi_dropin_print_stats(wm_heap *heap, int device, cudaStream_t stream);

/* Prints wm_last_error() to stderr if either variable is set, as an unchanged program cannot. */
void wmi_dropin_explain_failure(void);

#endif
