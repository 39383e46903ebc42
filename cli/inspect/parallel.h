/* Runs independent jobs on every core, and shows their progress on a terminal. */
#ifndef WORKMEM_CLI_PARALLEL_H
#define WORKMEM_CLI_PARALLEL_H

#include "../text.h"

/* The most jobs that run at once. It starts as the number of cores that this process may use. */
unsigned parallel_limit(void);
void parallel_set_limit(unsigned jobs);

/* Calls work(job, shared) for each of `jobs`, starting them in order, and waits for them all.
 * `activity` heads the progress line: "Compiling". */
void parallel_run(const char *activity, const GPtrArray *jobs, GFunc work, void *shared);

#endif
