/* Findings about slow reads: of global and constant memory, and of arrays kept in registers. */
#ifndef WORKMEM_CLI_LOADS_H
#define WORKMEM_CLI_LOADS_H

#include "context.h"

/* `pointers` has a bit for each argument that is known to be one. */
void advise_read_only_path(const kernel_context *kernel, uint64_t pointers);

/* `shape` is the block's, or zeros if that is unknown. */
void report_divergent_reads(const kernel_context *kernel, const reached *within,
                            const unsigned shape[3]);

void report_select_chains(const kernel_context *kernel, const reached *within);

#endif
